//! The preparer: this program again, started by a keeper in its worker's place. It makes the workspace,
//! runs `setup`, and then becomes the worker. So git and `setup` are in the run's process tree, and are
//! logged, timed and stopped with it. It also commits a result, and gets a worktree ready for `verify`.
//!
//! A confined worker gets a sandbox instead, and the preparer stays outside that until it has gone.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use board::{Exit, Fault, Status};
use logs::Secrets;
use workspaces::confined::{RunConfined, WorkspaceKind};
use workspaces::{Baseline, CountSecrets, PrepareError, SETUP_BEGINS, SETUP_IS_DONE};

use super::channel::Channel;
use super::confined;
use crate::program::{self, Program};
use crate::protocol::Launch;

/// The first argument that makes this program a preparer.
pub const ARGUMENT: &str = "prepare-workspace";

/// For the keeper, in the worker's folder: `exit`, with what the preparer has to add.
pub fn complete(channel: &Channel, launch: &Launch, mut exit: Exit) -> Exit {
    if [SETUP_BEGINS, SETUP_IS_DONE].contains(&exit.complaint.as_str()) {
        exit.complaint.clear();
    }
    exit.denied = confined::denied(channel).into();
    exit.status = match channel.answers().pop().filter(|_| matches!(exit.status, Status::Code(_))) {
        None => exit.status,
        Some(PrepareError::Status(Status::Unstartable { fault, error })) => {
            Status::Unstartable { fault, error: Secrets::new(launch.secrets.clone()).mask(&error) }
        }
        Some(PrepareError::Status(status)) => status,
        // It ran on the task's own files, so another task may well fare better.
        Some(PrepareError::Setup(how)) => {
            let colon = if exit.complaint.is_empty() { "" } else { ": " };
            Status::Unstartable { fault: Fault::Task, error: format!("setup {how}{colon}{}", exit.complaint) }
        }
    };
    exit
}

/// Runs as a preparer. It returns if the worker could not be started, or if there is none to start.
pub fn run() -> io::Result<ExitCode> {
    let (channel, launch) = Channel::from_stdin()?;
    let channel = Arc::new(channel);
    let role = launch.confinement.as_ref().and_then(|it| it.role.clone());
    let outcome = prepare(&launch, &channel).and_then(|()| match role {
        _ if launch.argv.is_empty() => Ok(Status::Code(0)),
        Some(role) => Ok(confined::run_worker(&launch, role, &channel)?),
        None => Ok(become_worker(&launch)?),
    });
    match outcome {
        Ok(Status::Code(code)) => Ok(ExitCode::from(code as u8)),
        Ok(status) => channel.send(&PrepareError::Status(status)).map(|()| ExitCode::FAILURE),
        Err(failure) => channel.send(&failure).map(|()| ExitCode::FAILURE),
    }
}

fn prepare(launch: &Launch, channel: &Arc<Channel>) -> Result<(), PrepareError> {
    launch.settle_workspace().map_err(|why| workspaces::or_blame(Fault::Machine, &[&launch.dir], why))?;
    let run_step = |argv: &[&str]| confined::run_step(launch, argv, channel);
    let run_step = launch.confinement.as_ref().map(|_| &run_step as RunConfined<'_>);
    let secrets = Secrets::worth_searching_for(&launch.secrets);
    let count = secrets.map(|secrets| move |text: &[u8]| secrets.find(text).len());
    let count = count.as_ref().map(|count| count as CountSecrets<'_>);
    match &launch.preparation {
        Some(preparation) => preparation.carry_out(&launch.dir, launch.dir_fault, count, run_step)?,
        None => workspaces::enter(&launch.dir, launch.dir_fault)?,
    }
    if launch.wants_baseline() {
        let has_safe_git =
            launch.confinement.as_ref().is_none_or(|it| matches!(it.kind, WorkspaceKind::Worktree { .. }));
        if has_safe_git {
            Baseline::take(&launch.dir, &launch.files)
        } else {
            Baseline::of_files(&launch.files)
        }
        .save(&launch.baseline);
    }
    Ok(())
}

/// It returns only if that fails. The program is looked for only now, since `setup` may have made it.
fn become_worker(launch: &Launch) -> Result<Status, Status> {
    let mut program = Program::find(launch)?;
    let mut worker = Command::new(program.executable());
    worker.arg0(&program.argv[0]).args(&program.argv[1..]).stdin(program.open_stdin()?);
    Ok(program::refused(launch, worker.envs(launch.variables()).envs(program.more_env).exec()))
}
