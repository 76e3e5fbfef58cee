//! A `.git` that is a file, and names the git folder.

use std::fs;
use std::path::{Path, PathBuf};

/// The git folder that the `.git` file in `top` names. For git, any further space is part of the path.
pub(crate) fn linked_git_folder(top: &Path) -> Option<PathBuf> {
    Some(top.join(
        fs::read_to_string(top.join(".git")).ok()?.strip_prefix("gitdir: ")?.trim_end_matches(['\n', '\r']),
    ))
}
