//! Making a workspace ready for a worker, a commit or `verify`, and tidying it afterwards.

use std::io::{self, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use board::{Checkout, Fault, Status};

use super::moved;
use crate::commit::by_products::ByProducts;
use crate::commit::result;
use crate::git::{Git, stale_locks};
use crate::{CountSecrets, Preparation, Purpose, Work, machine_fault, or_blame, unstartable};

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
    ) -> Result<(), PrepareError> {
        let (task_fault, by_products) = (|error| or_blame(Fault::Task, &[dir], error), ByProducts::of(self));
        match &self.purpose {
            Purpose::Work(work) => {
                let mut manifest = match &work.worktree {
                    Some(worktree) => worktree.make(self, dir)?,
                    None => self.make_scratch(dir)?,
                };
                enter(dir, dir_fault)?;
                let recorded = work.worktree.as_ref().map(|_| &by_products);
                recorded.map_or(Ok(()), |files| files.undo_checks(dir)).map_err(task_fault)?;
                if let Some(setup) = work.setup.as_ref().filter(|_| !manifest.set_up.contains(&work.profile))
                {
                    recorded.map_or(Ok(()), |files| files.begin_recording(dir, false)).map_err(task_fault)?;
                    set_up(setup, work)?;
                    recorded.map_or(Ok(()), |files| files.end_recording(dir)).map_err(task_fault)?;
                    manifest.set_up.insert(work.profile.clone());
                    manifest.write(&self.manifest)?;
                }
            }
            Purpose::Commit { message, repository } => {
                enter(dir, dir_fault)?;
                repository.iter().try_for_each(|now| moved::follow(self, dir, now)).map_err(task_fault)?;
                let unknown = || format!("drover's record of the worktree {} is gone", dir.display());
                let info = self.worktree_info().ok_or_else(unknown).map_err(task_fault)?;
                // The result waits for a repository that is being moved.
                Git::at(&info.repository).open().map_err(|error| unstartable(Fault::Workspace, error))?;
                stale_locks::clear(&Git::at(dir).open().map_err(task_fault)?, dir, &info.branch);
                result::commit(dir, &info, &by_products, message, count_secrets).map_err(task_fault)?;
            }
            Purpose::Verify => {
                enter(dir, dir_fault)?;
                by_products.begin_recording(dir, true).map_err(task_fault)?;
            }
        }
        Ok(())
    }

    /// For when the launch's processes are gone: tells `found` where the worktree stands, if one was made. Then it
    /// tidies up after a git that was killed, which could hang.
    pub fn inspect(&self, dir: &Path, found: impl FnOnce(Checkout)) -> Result<(), String> {
        let (Some(info), git) = (self.worktree_info(), Git::at(dir)) else { return Ok(()) };
        let (commit, branch) = git.head()?;
        found(Checkout { branch, commit, base: info.base, base_commit: info.base_commit });
        stale_locks::clear(&git.open()?, dir, &info.branch);
        ByProducts::of(self).end_recording(dir)
    }
}

fn set_up(script: &str, work: &Work) -> Result<(), PrepareError> {
    let _ = writeln!(io::stderr(), "{SETUP_BEGINS}");
    // The brief on stdin is the worker's, and so is the stdout that becomes its summary.
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).envs(&work.setup_env).stdin(Stdio::null()).stdout(io::stderr());
    let status = shell.status().map_err(|error| machine_fault("start setup", error))?;
    let how = match (status.code(), status.signal()) {
        (Some(0), _) => return writeln!(io::stderr(), "{SETUP_IS_DONE}").or(Ok(())),
        (Some(code), _) => format!("failed with exit code {code}"),
        (None, signal) => {
            return Err(PrepareError::Setup(format!("was killed by signal {}", signal.unwrap_or(0))));
        }
    };
    Err(match sys::shortage_near(&[".".as_ref()]) {
        Some(shortage) => unstartable(Fault::Machine, format!("{shortage}: setup {how}")).into(),
        None => PrepareError::Setup(how),
    })
}
