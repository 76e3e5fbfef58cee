//! A checkout of one commit, in which nothing is kept: a reviewer's, or that of a merge queue's check.

use std::fs;
use std::path::Path;

use crate::git::working_tree::git_folder_of;
use crate::git::{Git, submodules, worktree_lock, worktrees};
use crate::removal::contents;

/// Makes `dir` anew, so that nothing of an earlier use is left in it.
pub fn make(repository: &Path, dir: &Path, commit: &str, is_confined: bool) -> Result<(), String> {
    let shared = Git::at(repository).open()?;
    remove(dir)?;
    sys::create_parent(dir).map_err(|error| format!("cannot create {}: {error}", dir.display()))?;
    let lock = worktree_lock(&shared)?;
    lock.lock().map_err(|error| format!("cannot lock the repository: {error}"))?;
    worktrees::forget(&shared, dir);
    worktrees::add(repository, dir, &shared, lock, &["--detach", commit], is_confined)?;
    submodules::check_out(dir, &shared)
}

pub fn remove(dir: &Path) -> Result<(), String> {
    if dir.symlink_metadata().is_err() {
        return Ok(());
    }
    let shared = git_folder_of(dir);
    // This also refuses a folder in which something is mounted.
    contents::unlock(dir).map_err(|refusal| refusal.reason)?;
    let lock = worktree_lock(&shared).ok().filter(|lock| lock.lock().is_ok());
    worktrees::forget(&shared, dir);
    drop(lock);
    fs::remove_dir_all(dir).map_err(|error| format!("cannot remove {}: {error}", dir.display()))
}
