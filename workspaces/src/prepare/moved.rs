//! Finding a task's worktree again after its repository has been moved or renamed.

use std::fs;
use std::path::Path;

use crate::git::command::Git;
use crate::git::submodules;
use crate::git::working_tree::git_folder_of;
use crate::manifest::WorktreeInfo;
use crate::plan::Preparation;

/// If the worktree at `dir` was made in what is now `repository`, tells git and the deed so.
pub fn follow(preparation: &Preparation, dir: &Path, repository: &Path) -> Result<(), String> {
    let Some(mut deed) = preparation.deed() else { return Ok(()) };
    let has_moved =
        |cut: &&mut WorktreeInfo| cut.repository != repository && has_moved_to(cut, dir, repository);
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
pub fn has_moved_to(cut: &WorktreeInfo, dir: &Path, repository: &Path) -> bool {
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
