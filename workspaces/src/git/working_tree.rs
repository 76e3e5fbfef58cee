//! Which repository a folder belongs to, and what is staged there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use board::{Code, Error, File, Result};

use super::command::{MOST_MINUTES, error_text, paths_in};
use super::link::linked_git_folder;

/// The files that are staged for the next commit, in the checkout that this process is in.
pub fn staged_files() -> Result<Vec<File>> {
    let here = std::env::current_dir().map_err(|error| Error::io("tell which folder this is", error))?;
    let checkout = WorkingTree::around(&here).ok_or_else(|| {
        Code::InvalidInput.error("--staged needs a git repository, and this folder is not in one")
    })?;
    // The environment is kept: in a hook, it names the index that is being committed.
    let mut git = Command::new("git");
    git.args(["diff", "--cached", "--name-only", "-z"]);
    git.args(["--no-renames", "--no-relative", "--ignore-submodules=none"]);
    let listed = sys::capture(git.stdin(Stdio::null()), Some(MOST_MINUTES))
        .map_err(|error| Error::io("run `git`", error))?;
    if !listed.status.success() {
        return Code::Io.fail(format!("what is staged is unknown: {}", error_text(&listed)));
    }
    Ok(paths_in(&listed.stdout).map(|path| checkout.file(path)).collect())
}

/// If `top` is a linked worktree, the git folder that it shares with the others.
fn shared_git_folder(top: &Path) -> Option<PathBuf> {
    let own = linked_git_folder(top)?;
    own.join(fs::read_to_string(own.join("commondir")).ok()?.trim()).canonicalize().ok()
}

/// The git folder that all the worktrees of `repository` share, found without starting git.
pub fn git_folder_of(repository: &Path) -> PathBuf {
    let inside = Some(repository.join(".git")).filter(|folder| folder.is_dir());
    let linked = || shared_git_folder(repository).or_else(|| linked_git_folder(repository));
    inside.or_else(linked).unwrap_or_else(|| repository.to_owned())
}

/// One working tree of a git repository.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct WorkingTree {
    pub top: PathBuf,
    /// The top of the main checkout, which stands for the repository.
    pub root: PathBuf,
}

impl WorkingTree {
    /// Reads git's own files, since starting git for each of a thousand paths would be slow.
    pub fn around(path: &Path) -> Option<Self> {
        let top = path.ancestors().find(|folder| folder.join(".git").exists())?.to_owned();
        // A submodule is a repository of its own.
        let main = shared_git_folder(&top).and_then(|shared| {
            if shared.ends_with(".git") { shared.parent().map(Path::to_owned) } else { Some(shared) }
        });
        Some(Self { root: main.unwrap_or_else(|| top.clone()), top })
    }

    pub fn file(&self, below_top: &Path) -> File {
        File::InRepository { root: self.root.display().to_string(), path: below_top.display().to_string() }
    }
}
