//! Making a workspace ready for a worker, a commit or `verify`, and tidying it afterwards.

use std::io::{self, Write};

use std::path::Path;
use std::process::{Command, Stdio};

use board::{Checkout, Fault, Status};

use super::moved;
use super::rework::Reworking;
use crate::commit::by_products::ByProducts;
use crate::commit::{result, sharing};
use crate::confined::{RunConfined, owed_checkout_hook};
use crate::diff::{Against, Diff, Subject};
use crate::git::{Git, guards, remote, stale_locks};
use crate::{
    Commit, CountSecrets, Folder, Manifest, Preparation, Purpose, Work, WorktreeInfo, disposable,
    machine_fault, or_blame, sync_files, unstartable,
};

/// These frame the output of `setup` in the run's log.
pub const SETUP_BEGINS: &str = "drover: setup begins";
pub const SETUP_IS_DONE: &str = "drover: setup is done";

/// Moves this process to the worker's folder. If it cannot, the blame is `fault`'s.
pub fn enter(dir: &Path, fault: Fault) -> Result<(), Status> {
    let refused = |error| unstartable(fault, format!("cannot work in {}: {error}", dir.display()));
    std::env::set_current_dir(dir).map_err(refused)
}

/// Why the worker was never reached.
#[derive(serde::Serialize, serde::Deserialize)]
pub enum PrepareError {
    Status(Status),
    /// How `setup` ended, in words.
    Setup(String),
}

impl From<Status> for PrepareError {
    fn from(status: Status) -> Self {
        Self::Status(status)
    }
}

impl Preparation {
    /// Does it, and leaves this process in `dir`. If that folder cannot be entered, the blame is `dir_fault`'s.
    pub fn carry_out(
        &self,
        dir: &Path,
        dir_fault: Fault,
        count_secrets: Option<CountSecrets<'_>>,
        confined: Option<RunConfined<'_>>,
    ) -> Result<(), PrepareError> {
        if !self.is_confined {
            guards::unmark(dir);
        }
        match &self.purpose {
            Purpose::Work(work) => self.prepare_work(work, dir, dir_fault, confined),
            Purpose::Commit(commit) => {
                enter(dir, dir_fault)?;
                Ok(self.commit(commit, dir, count_secrets, confined)?)
            }
            Purpose::Verify => {
                enter(dir, dir_fault)?;
                Ok(ByProducts::of(self).begin_recording(dir, true).map_err(task_fault(dir))?)
            }
        }
    }

    fn prepare_work(
        &self,
        work: &Work,
        dir: &Path,
        dir_fault: Fault,
        confined: Option<RunConfined<'_>>,
    ) -> Result<(), PrepareError> {
        let mut manifest = match &work.folder {
            Folder::Scratch => self.make_scratch(dir)?,
            Folder::Worktree(plan) => plan.make(self, dir)?,
            Folder::Disposable { repository, revision, branch, remote } => {
                self.make_disposable(dir, repository, revision, branch, remote.as_deref())?
            }
        };
        manifest.expect_writes(&self.manifest)?;
        enter(dir, dir_fault)?;
        if let Some(run) = confined.filter(|_| self.has_worktree())
            && let Some(hook) = owed_checkout_hook(dir).map_err(task_fault(dir))?
        {
            let status = run(&Vec::from_iter(hook.iter().map(String::as_str)))?;
            if status != Status::Code(0) {
                return Err(task_fault(dir)("the post-checkout hook failed".into()).into());
            }
        }
        let Folder::Worktree(plan) = &work.folder else {
            return self.set_up_once(work, dir, &mut manifest, confined);
        };
        ByProducts::of(self).undo_checks(dir).map_err(task_fault(dir))?;
        Reworking { preparation: self, plan, dir, manifest: &mut manifest }.begin()?;
        self.set_up_once(work, dir, &mut manifest, confined)?;
        if (Reworking { preparation: self, plan, dir, manifest: &mut manifest }).finish()? {
            // The target may have brought new dependencies. If `setup` is what the two break together, mending that is the
            // worker's job, so it starts all the same.
            manifest.set_up.remove(&work.profile);
            match self.set_up_once(work, dir, &mut manifest, confined) {
                Err(PrepareError::Setup(how)) => {
                    _ = writeln!(io::stderr(), "drover: with the target merged in, setup {how}")
                }
                outcome => outcome?,
            }
            ByProducts::of(self).end_recording(dir).map_err(task_fault(dir))?;
        }
        Ok(())
    }

    fn set_up_once(
        &self,
        work: &Work,
        dir: &Path,
        manifest: &mut Manifest,
        confined: Option<RunConfined<'_>>,
    ) -> Result<(), PrepareError> {
        let Some(setup) = work.setup.as_ref().filter(|_| !manifest.set_up.contains(&work.profile)) else {
            return Ok(());
        };
        let recorded = matches!(work.folder, Folder::Worktree(_)).then(|| ByProducts::of(self));
        recorded
            .as_ref()
            .map_or(Ok(()), |files| files.begin_recording(dir, false))
            .map_err(task_fault(dir))?;
        set_up(setup, work, confined)?;
        recorded.map_or(Ok(()), |files| files.end_recording(dir)).map_err(task_fault(dir))?;
        manifest.set_up.insert(work.profile.clone());
        Ok(manifest.write(&self.manifest)?)
    }

    fn make_disposable(
        &self,
        dir: &Path,
        repository: &Path,
        revision: &str,
        branch: &str,
        remote: Option<&str>,
    ) -> Result<Manifest, Status> {
        if dir.symlink_metadata().is_ok() && !self.is_disposable() {
            return Err(unstartable(
                Fault::Task,
                format!("{} is in the way, and drover did not make it; move it away", dir.display()),
            ));
        }
        let found = remote::find(Git::at(repository), remote, revision, branch)
            .map_err(|why| or_blame(Fault::Workspace, &[dir], why))?;
        let commit = found.ok_or_else(|| {
            unstartable(Fault::Task, format!("{revision} is not in {}", repository.display()))
        })?;
        let manifest = Manifest { disposable: true, ..Manifest::new(&self.task) };
        manifest.write(&self.manifest)?;
        disposable::make(repository, dir, &commit, self.is_confined)
            .map_err(|why| task_fault(dir)(format!("cannot make a checkout for the review: {why}")))?;
        Ok(manifest)
    }

    fn is_disposable(&self) -> bool {
        self.manifest().is_some_and(|manifest| manifest.disposable)
    }

    fn commit(
        &self,
        plan: &Commit,
        dir: &Path,
        secrets: Option<CountSecrets<'_>>,
        confined: Option<RunConfined<'_>>,
    ) -> Result<(), Status> {
        let (git, task_fault) = (Git::at(dir), task_fault(dir));
        plan.repository.iter().try_for_each(|now| moved::follow(self, dir, now)).map_err(&task_fault)?;
        let unknown = || task_fault(format!("drover's record of the worktree {} is gone", dir.display()));
        let (mut manifest, info) = self.manifest().zip(self.worktree_info()).ok_or_else(unknown)?;
        if info.lost_power() {
            return Err(task_fault("the machine went down before its files were on the disk".into()));
        }
        // The result waits for a repository that is being moved.
        Git::at(&info.repository).open().map_err(|error| unstartable(Fault::Workspace, error))?;
        stale_locks::clear(&git.open().map_err(&task_fault)?, dir, &info.branch);
        let unconfinable = std::cell::Cell::new(None);
        let noting = confined.map(|run| {
            let unconfinable = &unconfinable;
            move |argv: &[&str]| run(argv).inspect_err(|status| unconfinable.set(Some(status.clone())))
        });
        let committed = result::commit(
            dir,
            &info,
            &ByProducts::of(self),
            &plan.message,
            secrets,
            noting.as_ref().map(|run| run as RunConfined<'_>),
        );
        committed.map_err(|why| unconfinable.take().unwrap_or_else(|| task_fault(why)))?;
        sync_files(&info.repository)?;
        let (head, _) = git.head().map_err(&task_fault)?;
        if head != info.base_commit || !info.merged.is_empty() {
            plan.rounds.keep(&info.repository, &plan.run.to_string(), &head).map_err(&task_fault)?;
        }
        let Some((remote, earlier)) = &plan.push else { return Ok(()) };
        manifest.worktree = Some(WorktreeInfo { pushed_to: Some(remote.clone()), ..info.clone() });
        manifest.write(&self.manifest)?;
        sharing::push(
            if self.is_confined { &info.repository } else { dir },
            &info,
            &head,
            remote,
            earlier,
            secrets,
        )
    }

    /// Puts on the disk what the launch wrote in its worktree. If that fails, the manifest goes on saying that it may not be there.
    pub fn sync(&self, dir: &Path) {
        let _ = self.manifest().map(|mut manifest| manifest.sync_writes(&self.manifest, dir));
    }

    /// For when the launch's processes are gone: tells `found` where the worktree stands, if one was made. Then it
    /// tidies up after a git that was killed, which could hang. A reviewer's checkout is removed.
    pub fn inspect(&self, dir: &Path, mut found: impl FnMut(Checkout)) -> Result<(), String> {
        if self.is_disposable() {
            return disposable::remove(dir).map(|()| Manifest::remove(&self.manifest));
        }
        let (Some(info), git) = (self.worktree_info(), Git::at(dir)) else { return Ok(()) };
        let (commit, branch) = git.head()?;
        let checkout = Checkout { branch, commit, ..info.checkout() };
        found(checkout.clone());
        stale_locks::clear(&git.open()?, dir, &info.branch);
        ByProducts::of(self).end_recording(dir)?;
        if let Purpose::Commit(Commit { list_files: Some(landed), .. }) = &self.purpose {
            let diff = Diff {
                repository: info.repository,
                subject: Subject::Commit(checkout.commit.clone()),
                against: Against::target_of(&checkout, landed.clone()),
            };
            found(Checkout { changed_files: Some(diff.files()?), ..checkout });
        }
        Ok(())
    }
}

fn task_fault(dir: &Path) -> impl Fn(String) -> Status {
    move |error| or_blame(Fault::Task, &[dir], error)
}

fn set_up(script: &str, work: &Work, confined: Option<RunConfined<'_>>) -> Result<(), PrepareError> {
    let _ = writeln!(io::stderr(), "{SETUP_BEGINS}");
    let status = match confined {
        Some(run) => run(&["/bin/sh", "-c", script])?,
        None => {
            // The brief on stdin is the worker's, and so is the stdout that becomes its summary.
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", script]).envs(&work.setup_env).stdin(Stdio::null()).stdout(io::stderr());
            crate::status_of(shell.status().map_err(|error| machine_fault("start setup", error))?)
        }
    };
    let how = match status {
        Status::Code(0) => return writeln!(io::stderr(), "{SETUP_IS_DONE}").or(Ok(())),
        Status::Code(code) => format!("failed with exit code {code}"),
        Status::Signal(signal) => return Err(PrepareError::Setup(format!("was killed by signal {signal}"))),
        Status::Lost(_) | Status::NeverStarted | Status::Unstartable { .. } => return Err(status.into()),
    };
    Err(match sys::shortage_near(&[".".as_ref()]) {
        Some(shortage) => unstartable(Fault::Machine, format!("{shortage}: setup {how}")).into(),
        None => PrepareError::Setup(how),
    })
}
