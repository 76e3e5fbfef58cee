//! Making a task's worktree, from wherever an earlier attempt left off.

use std::fs;
use std::path::Path;

use board::{Fault, Status};

use super::{moved, prerequisites};
use crate::commit::by_products::ByProducts;
use crate::git::bases::{BaseError, Resolved};
use crate::git::{Git, local_files, remote, stale_locks, submodules, worktree_lock, worktrees};
use crate::{Manifest, Preparation, WorktreeInfo, WorktreePlan, machine_fault, or_blame, sync_files};

/// Whether git finished checking `dir` out, and it has changed since. Git writes the index last. Any doubt is a yes.
fn was_worked_in(dir: &Path) -> bool {
    let git = Git::at(dir);
    // Submodules are checked out afterwards, and may be half made.
    let changes =
        || git.run(&["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=all"]);
    git.has_own_file("index") != Ok(false) && changes() != Ok(String::new())
}

impl WorktreePlan {
    fn blame<'a>(&'a self, fault: Fault, dir: &'a Path) -> impl Fn(String) -> Status + 'a {
        move |error| or_blame(fault, &[dir, &self.repository], error)
    }

    /// Who is to blame if a fetch fails. That other tasks start meanwhile, with no fetch, does not make it this one's fault.
    pub(super) fn remote_fault(&self) -> Fault {
        if self.repository_fault == Fault::Workspace && self.bases.remote.is_some() {
            Fault::Machine
        } else {
            self.repository_fault
        }
    }

    /// Sees to it that `dir` is the task's worktree. The files of one that exists are left exactly as they are.
    pub fn make(&self, preparation: &Preparation, dir: &Path) -> Result<Manifest, Status> {
        let (git, task_fault) = (Git::at(&self.repository), self.blame(Fault::Task, dir));
        let shared = git.open().map_err(self.blame(self.repository_fault, dir))?;
        let is_its_worktree = || Git::at(dir).open().is_ok_and(|its| its == shared);
        moved::follow(preparation, dir, &self.repository).map_err(&task_fault)?;
        let manifest = preparation.manifest();
        stale_locks::clear(&shared, dir, &self.branch);
        let earlier = manifest.as_ref().and_then(|manifest| manifest.worktree.clone());
        if earlier.as_ref().is_some_and(WorktreeInfo::lost_power) && is_its_worktree() {
            local_files::mend(Git::at(dir)).map_err(&task_fault)?;
        }
        let half_made = earlier.as_ref().is_some_and(|info| !info.whole);
        let info = match earlier {
            // Git can finish a worktree and still fail, in a hook. A person may have worked there since.
            Some(info) if half_made && is_its_worktree() && was_worked_in(dir) => info,
            _ if dir.symlink_metadata().is_ok() && !half_made => {
                let (place, repository) = (dir.display(), self.repository.display());
                let why = format!(
                    "{place} is in the way, and is not this task's worktree of {repository}; move it away"
                );
                let mut manifest = manifest.filter(|_| is_its_worktree()).ok_or_else(|| task_fault(why))?;
                // Its profile has gained `land` since it was made.
                if let Some(info) = manifest.worktree.as_mut().filter(|info| {
                    self.bases.lands
                        && info.target.as_ref().is_none_or(|target| target.remote != self.bases.remote)
                }) {
                    info.target = self.resolve_bases(dir)?.target;
                    manifest.write(&preparation.manifest)?;
                }
                return Ok(manifest);
            }
            earlier => self.add(preparation, dir, &shared, earlier)?,
        };
        submodules::check_out(dir, &shared).map_err(self.blame(self.base_fault, dir))?;
        sync_files(dir)?;
        preparation.write_manifest(Some(WorktreeInfo {
            whole: true,
            unsynced_in: Some(sys::boot_id()),
            ..info
        }))
    }

    /// Has git make the worktree, in the place of any `earlier` one that is half made or has been deleted.
    fn add(
        &self,
        preparation: &Preparation,
        dir: &Path,
        shared: &Path,
        earlier: Option<WorktreeInfo>,
    ) -> Result<WorktreeInfo, Status> {
        let (git, task_fault) = (Git::at(&self.repository), self.blame(Fault::Task, dir));
        let earlier = earlier.filter(|info| Git::at(&info.repository).open().is_ok_and(|its| its == shared));
        let (branch, repository) = (&self.branch, self.repository.display());
        let tip = git.commit(&format!("refs/heads/{branch}")).map_err(&task_fault)?;
        let reworked = self.reworked(dir)?;
        let has_reworked =
            |tip: &str| reworked.as_ref().is_some_and(|(commit, _)| git.is_ancestor(commit, tip) == Ok(true));
        // The commit at which to make the branch, unless that has work on it.
        let (start, info) = match (tip, earlier, reworked.clone()) {
            (Some(tip), Some(info), _) if tip != info.base_commit => {
                (None, WorktreeInfo { reworks: None, ..info })
            }
            (Some(tip), None, Some((_, info))) if has_reworked(&tip) => (None, info),
            (Some(_), None, _) => {
                return Err(task_fault(format!(
                    "{repository} has a branch {branch} already, which was not made for this task; rename it with `git branch -m`"
                )));
            }
            (_, _, Some((commit, info))) => (Some(commit), info),
            (_, _, None) => self.first_commit(dir).map(|info| (Some(info.base_commit.clone()), info))?,
        };
        let lock = worktree_lock(shared).map_err(self.blame(self.repository_fault, dir))?;
        lock.lock().map_err(|error| machine_fault("lock the repository", error))?;
        if dir.symlink_metadata().is_ok() {
            fs::remove_dir_all(dir).map_err(|error| machine_fault("remove a half-made worktree", error))?;
        }
        worktrees::forget(shared, dir);
        preparation.write_manifest(Some(WorktreeInfo {
            whole: false,
            unsynced_in: Some(sys::boot_id()),
            ..info.clone()
        }))?;
        ByProducts::of(preparation).forget();
        if let Some(Err(why)) =
            start.as_ref().map(|start| git.run(&["branch", "--force", "--no-track", branch, start]))
        {
            let fault = if takes_branches(git, &info) { Fault::Task } else { self.repository_fault };
            return Err(self.blame(fault, dir)(format!("cannot make the branch {branch}: {why}")));
        }
        sys::create_parent(dir).map_err(|error| machine_fault("create work/", error))?;
        // The repository has just taken a branch, so what fails now is most likely what is checked out.
        let fault = if start.as_ref() == Some(&info.base_commit) && info.merged.is_empty() {
            self.base_fault
        } else {
            Fault::Task
        };
        let failed = |why| self.blame(fault, dir)(format!("cannot make a worktree for {branch}: {why}"));
        worktrees::add(&self.repository, dir, shared, lock, &[branch], preparation.is_confined)
            .map(|()| info)
            .map_err(failed)
    }

    fn resolve_bases(&self, dir: &Path) -> Result<Resolved, Status> {
        self.bases.resolve(Git::at(&self.repository), true).map_err(|error| match error {
            BaseError::Task(why) => self.blame(Fault::Task, dir)(why),
            BaseError::Profile(why) => self.blame(self.repository_fault, dir)(why),
            BaseError::Remote(why) => self.blame(self.remote_fault(), dir)(why),
        })
    }

    /// `revision`, from the remote's copy of `branch` if need be.
    pub(super) fn find(&self, dir: &Path, revision: &str, branch: &str) -> Result<Option<String>, Status> {
        let found = remote::find(Git::at(&self.repository), self.bases.remote.as_deref(), revision, branch);
        found.map_err(self.blame(self.remote_fault(), dir))
    }

    /// The commit of the result that was sent back, if there is one and it can be had, and how its worktree was made.
    pub(super) fn reworked(&self, dir: &Path) -> Result<Option<(String, WorktreeInfo)>, Status> {
        let Some(checkout) = self.rework.as_ref().map(|rework| &rework.checkout) else { return Ok(None) };
        let info = WorktreeInfo {
            target: checkout.target.clone(),
            merged: checkout.merged.clone(),
            built_on: checkout.built_on.clone(),
            ..WorktreeInfo::new(&self.repository, &self.branch, &checkout.base, &checkout.base_commit)
        };
        Ok(self.find(dir, &checkout.commit, &self.branch)?.map(|commit| (commit, info)))
    }

    /// How a worktree is made that starts from its base, with its prerequisites' commits.
    fn first_commit(&self, dir: &Path) -> Result<WorktreeInfo, Status> {
        let new = |base: &str, commit: &str| WorktreeInfo::new(&self.repository, &self.branch, base, commit);
        let Some(base) = &self.base_task else {
            let Resolved { base, commit, target } = self.resolve_bases(dir)?;
            let find = |revision: &str, branch: &str| self.find(dir, revision, branch);
            let start = WorktreeInfo { target, built_on: vec![commit.clone()], ..new(&base, &commit) };
            return prerequisites::merge(self, start, find);
        };
        let missing = |why: String| self.blame(Fault::Task, dir)(format!("its base, {base}, {why}"));
        let author = self
            .prerequisites
            .first()
            .ok_or_else(|| missing("never had a worktree, so it left no commit".into()))?;
        let absent = || {
            missing(format!("stands for {}, which is not in {}", author.revision, self.repository.display()))
        };
        let commit = self.find(dir, &author.revision, &author.branch)?.ok_or_else(absent)?;
        let target = match self.resolve_bases(dir) {
            Err(status) if self.bases.lands => return Err(status),
            resolved => resolved.ok().and_then(|resolved| resolved.target),
        };
        let built_on = author.checkout.iter().flat_map(|checkout| checkout.built_on.clone()).collect();
        Ok(WorktreeInfo { target, built_on, ..new(base, &commit) })
    }
}

/// Whether the repository would take another task's branch. None is made.
fn takes_branches(git: Git<'_>, info: &WorktreeInfo) -> bool {
    let branch = format!("refs/heads/drover/trial-{}", std::process::id());
    let trial = format!("start\ncreate {branch} {}\nprepare\nabort\n", info.base_commit);
    git.bytes(&["update-ref", "--stdin"], trial.as_bytes()).is_ok()
}
