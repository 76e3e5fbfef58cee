//! Finding a task's worktree again after its repository has been moved or renamed.

use std::fs;
use std::path::Path;

use super::deed::{Cut, Deed};
use super::gc::names;
use super::{Preparation, submodules};
use crate::Home;
use crate::files::git_folder_of;
use crate::git::Git;

/// The name of the workspace that was made for `branch` of the task with the key `task`, in what is now `repository`.
/// `stem` is how that name starts. This starts no git, since the daemon's loop calls it.
pub(super) fn earlier_name(
    home: &Home,
    stem: &str,
    task: &str,
    branch: &str,
    repository: &Path,
) -> Option<String> {
    let deeds = names(&Deed::folder(home));
    let candidates =
        deeds.iter().filter(|file| file.starts_with(stem)).filter_map(|file| file.strip_suffix(".deed"));
    candidates.map(str::to_owned).find(|name| {
        let cut = Deed::read(&Deed::path(home, name))
            .filter(|deed| deed.task == task)
            .and_then(|deed| deed.worktree);
        cut.is_some_and(|cut| cut.branch == branch && has_moved_to(&cut, &home.workspace(name), repository))
    })
}

/// If the worktree at `dir` was made in what is now `repository`, tells git and the deed so.
pub(super) fn follow(preparation: &Preparation, dir: &Path, repository: &Path) -> Result<(), String> {
    let Some(mut deed) = preparation.deed() else { return Ok(()) };
    let has_moved = |cut: &&mut Cut| cut.repository != repository && has_moved_to(cut, dir, repository);
    let Some(cut) = deed.worktree.as_mut().filter(has_moved) else { return Ok(()) };
    let failed = |why| format!("cannot follow the repository to its new place: {why}");
    if dir.exists() {
        let repair = ["worktree".as_ref(), "repair".as_ref(), dir.as_os_str()];
        Git::at(repository).run(&repair).and_then(|_| submodules::reconnect(dir)).map_err(failed)?;
    }
    cut.repository = repository.to_owned();
    deed.write(&preparation.deed).map_err(|_| failed("its record cannot be written".into()))
}

/// Whether `repository` is the one in which the worktree at `dir` was made, under another path.
fn has_moved_to(cut: &Cut, dir: &Path, repository: &Path) -> bool {
    lists(repository, dir) || !(cut.repository.exists() || dir.exists())
}

/// Whether git has `dir` among the worktrees of `repository`.
fn lists(repository: &Path, dir: &Path) -> bool {
    let Some(link) =
        dir.parent().and_then(|work| Some(work.canonicalize().ok()?.join(dir.file_name()?).join(".git")))
    else {
        return false;
    };
    let mut worktrees =
        fs::read_dir(git_folder_of(repository).join("worktrees")).into_iter().flatten().flatten();
    worktrees.any(|own| {
        fs::read_to_string(own.path().join("gitdir"))
            .is_ok_and(|named| Path::new(named.trim_end_matches('\n')) == link)
    })
}
