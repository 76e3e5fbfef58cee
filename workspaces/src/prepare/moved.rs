//! Finding a task's worktree again after its repository has been moved or renamed.

use std::path::Path;

use crate::git::working_tree::git_folder_of;
use crate::git::{Git, submodules, worktrees};
use crate::{Preparation, WorktreeInfo};

/// If the worktree at `dir` was made in what is now `repository`, tells git and the manifest so.
pub fn follow(preparation: &Preparation, dir: &Path, repository: &Path) -> Result<(), String> {
    let Some(mut manifest) = preparation.manifest() else { return Ok(()) };
    let has_moved =
        |info: &&mut WorktreeInfo| info.repository != repository && has_moved_to(info, dir, repository);
    let Some(info) = manifest.worktree.as_mut().filter(has_moved) else { return Ok(()) };
    let failed = |why| format!("cannot follow the repository to its new place: {why}");
    if dir.exists() {
        let repaired = Git::at(repository).with_path(dir).run(&["worktree", "repair"]);
        repaired.and_then(|_| submodules::reconnect(dir)).map_err(failed)?;
    }
    info.repository = repository.to_owned();
    manifest.write(&preparation.manifest).map_err(|_| failed("its record cannot be written".into()))
}

/// Whether `repository` is the one in which the worktree at `dir` was made, under another path.
pub fn has_moved_to(info: &WorktreeInfo, dir: &Path, repository: &Path) -> bool {
    !worktrees::entries_for(&git_folder_of(repository), dir).is_empty()
        || !(info.repository.exists() || dir.exists())
}
