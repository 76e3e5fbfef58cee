//! Clearing the lock files that a killed git left where only drover's own git, or a task's, was at work.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Git;

/// A git that packs the repository's references locks each for a moment, whoever it belongs to.
const LONGEST_HELD: Duration = Duration::from_secs(1);

/// Only for when no process of the task is left. `shared` is the repository's git folder, and the worktree at `dir`
/// need not exist yet. A lock that cannot be removed is left for git to name.
pub fn clear(shared: &Path, dir: &Path, branch: &str) {
    let of_branch = |folder| shared.join(format!("{folder}/{branch}.lock"));
    let mut locks = vec![of_branch("refs/heads"), of_branch("logs/refs/heads")];
    // A worker may have pointed its `.git` anywhere, and the locks of other checkouts are not ours.
    let own = Git::at(dir).own_folder().ok().filter(|own| own.parent() == Some(&shared.join("worktrees")));
    own.iter().for_each(|own| find_locks(own, &mut locks));
    remove_abandoned(locks, Some(dir));
}

/// Removes those of `locks` that do not change for a while, unless some git is at work in `dir`.
pub fn remove_abandoned(locks: Vec<PathBuf>, dir: Option<&Path>) {
    let identity =
        |lock: &Path| lock.symlink_metadata().ok().map(|found| (found.ino(), found.modified().ok()));
    let locks: Vec<_> = locks.into_iter().filter_map(|lock| Some((identity(&lock)?, lock))).collect();
    let Some(newest) = locks.iter().filter_map(|((_, written), _)| *written).max() else { return };
    std::thread::sleep(LONGEST_HELD.saturating_sub(newest.elapsed().unwrap_or_default()));
    // A person may be at work there, with a commit's message open in an editor.
    let has_git =
        |dir: PathBuf| sys::other_processes().any(|it| it.name().starts_with("git") && it.works_in(&dir));
    if dir.is_some_and(|dir| dir.canonicalize().is_ok_and(has_git)) {
        return;
    }
    for (_, lock) in locks.iter().filter(|(seen, lock)| identity(lock) == Some(*seen)) {
        let _ = fs::remove_file(lock);
    }
}

/// This takes in the git folders of submodules.
fn find_locks(folder: &Path, locks: &mut Vec<PathBuf>) {
    for path in sys::paths_in(folder) {
        match path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            true if !path.ends_with("objects") => find_locks(&path, locks),
            false if path.extension().is_some_and(|kind| kind == "lock") => locks.push(path),
            true | false => {}
        }
    }
}
