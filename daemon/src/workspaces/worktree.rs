//! Making a task's worktree, from wherever an earlier attempt left off.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use board::{Fault, Status};
use serde::{Deserialize, Serialize};

use super::Preparation;
use super::deed::{Cut, Deed};
use crate::git::{Git, turnstile};
use crate::keeper::start::machine_fault;

/// The worktree that a task is to have.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub repository: PathBuf,
    pub repository_fault: Fault,
    pub branch: String,
    /// As it was given.
    pub base: String,
    /// Git's name for it. A task that left no commit has none.
    pub revision: Option<String>,
    pub base_fault: Fault,
}

fn blame(fault: Fault) -> impl Fn(String) -> Status {
    move |error| Status::Unstartable { fault, error }
}

/// Whether git finished checking `dir` out, and it has changed since. Git writes the index last.
fn was_worked_in(dir: &Path) -> bool {
    let git = Git::at(dir);
    git.has_own_file("index") == Ok(true) && git.changes().is_ok_and(|changes| !changes.is_empty())
}

impl Plan {
    /// Sees to it that `dir` is the task's worktree. One that exists is left exactly as it is.
    pub fn make(&self, preparation: &Preparation, dir: &Path) -> Result<Deed, Status> {
        let (git, broken) = (Git::at(&self.repository), blame(self.repository_fault));
        let shared = git.open().map_err(&broken)?;
        let deed = preparation.deed();
        let earlier = deed.as_ref().and_then(|deed| deed.worktree.clone());
        let half_made = earlier.as_ref().is_some_and(|cut| !cut.whole);
        let is_its_worktree = || Git::at(dir).open().is_ok_and(|its| its == shared);
        // Git can finish a worktree and still fail, in a hook. A person may have worked there since.
        if let Some(cut) = earlier.clone().filter(|_| half_made && is_its_worktree() && was_worked_in(dir)) {
            let deed = Deed { worktree: Some(Cut { whole: true, ..cut }), ..Deed::new(&preparation.task) };
            return deed.write(&preparation.deed).map(|()| deed);
        }
        if dir.symlink_metadata().is_ok() && !half_made {
            return deed.filter(|_| is_its_worktree()).ok_or_else(|| {
                blame(Fault::Task)(format!(
                    "{} is in the way, and is not this task's worktree of {}; move it away",
                    dir.display(),
                    self.repository.display()
                ))
            });
        }

        let turn = turnstile(&shared).map_err(&broken)?;
        turn.lock().map_err(|error| machine_fault("lock the repository", error))?;
        let earlier = earlier.filter(|cut| Git::at(&cut.repository).open().is_ok_and(|its| its == shared));
        if half_made && dir.symlink_metadata().is_ok() {
            fs::remove_dir_all(dir).map_err(|error| machine_fault("remove a half-made worktree", error))?;
        }
        if earlier.is_some() {
            // Git still lists a worktree whose folder has gone, and has it locked if it was never finished.
            let _ = git.run(
                &[&["worktree", "remove", "--force", "--force"].map(OsStr::new)[..], &[dir.as_os_str()]]
                    .concat(),
            );
        }
        let (cut, has_work) = match (
            git.commit(&format!("refs/heads/{}", self.branch)).map_err(blame(Fault::Task))?,
            earlier,
        ) {
            (Some(tip), Some(cut)) if tip != cut.base_commit => (Cut { whole: false, ..cut }, true),
            (Some(_), None) => {
                return Err(blame(Fault::Task)(format!(
                    "{} has a branch {} already, which was not made for this task; rename or delete it",
                    self.repository.display(),
                    self.branch
                )));
            }
            (Some(_) | None, _) => (self.cut(git).map_err(blame(self.base_fault))?, false),
        };
        let deed =
            |whole| Deed { worktree: Some(Cut { whole, ..cut.clone() }), ..Deed::new(&preparation.task) };
        deed(false).write(&preparation.deed)?;
        if !has_work {
            git.run(&["branch", "--force", "--no-track", &self.branch, &cut.base_commit])
                .map_err(|why| broken(format!("cannot make the branch {}: {why}", self.branch)))?;
        }
        dir.parent()
            .map_or(Ok(()), logs::create_private_dir)
            .map_err(|error| machine_fault("create work/", error))?;
        let add =
            ["worktree".as_ref(), "add".as_ref(), "--quiet".as_ref(), dir.as_os_str(), self.branch.as_ref()];
        // The repository has just taken a branch, so what fails now is most likely what is checked out.
        let fault = if has_work { Fault::Task } else { self.base_fault };
        git.run(&add)
            .map_err(|why| blame(fault)(format!("cannot make a worktree for {}: {why}", self.branch)))?;
        deed(true).write(&preparation.deed).map(|()| deed(true))
    }

    fn cut(&self, git: Git<'_>) -> Result<Cut, String> {
        let base_commit = match &self.revision {
            Some(revision) if *revision == self.base => git.require_commit(revision)?,
            Some(revision) => git.commit(revision)?.ok_or_else(|| {
                format!(
                    "its base, {}, stands for {revision}, which is not in {}",
                    self.base,
                    self.repository.display()
                )
            })?,
            None => {
                return Err(format!("its base, {}, never had a worktree, so it left no commit", self.base));
            }
        };
        // `HEAD` would tell a later reader nothing.
        let parked_on = (self.base == "HEAD").then(|| git.head().ok()?.1).flatten();
        Ok(Cut {
            repository: self.repository.clone(),
            branch: self.branch.clone(),
            base: parked_on.unwrap_or_else(|| self.base.clone()),
            base_commit,
            whole: false,
        })
    }
}
