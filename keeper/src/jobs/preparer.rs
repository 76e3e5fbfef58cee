//! The preparer: this program again, started by a keeper in its worker's place. It makes the workspace,
//! runs `setup`, and then becomes the worker. So git and `setup` are in the run's process tree, and are
//! logged, timed and stopped with it. It also commits a result, and gets a worktree ready for `verify`.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use board::{Exit, Fault, Status};
use logs::Secrets;
use workspaces::{Baseline, CountSecrets, PrepareError, SETUP_BEGINS, SETUP_IS_DONE};

use super::channel::Channel;
use crate::program;
use crate::protocol::Launch;

/// The first argument that makes this program a preparer.
pub const ARGUMENT: &str = "prepare-workspace";

/// For the keeper, in the worker's folder: `exit`, with what the preparer has to add.
pub fn complete(channel: &Channel, launch: &Launch, mut exit: Exit) -> Exit {
    if [SETUP_BEGINS, SETUP_IS_DONE].contains(&exit.complaint.as_str()) {
        exit.complaint.clear();
    }
    exit.status = match channel.answer().filter(|_| matches!(exit.status, Status::Code(_))) {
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
    let failure = match prepare(&launch) {
        Ok(()) if launch.argv.is_empty() => return Ok(ExitCode::SUCCESS),
        Ok(()) => PrepareError::Status(become_worker(&launch).unwrap_or_else(|status| status)),
        Err(failure) => failure,
    };
    channel.send(&failure).map(|()| ExitCode::FAILURE)
}

fn prepare(launch: &Launch) -> Result<(), PrepareError> {
    let secrets = Secrets::worth_searching_for(&launch.secrets);
    let count = secrets.map(|secrets| move |text: &[u8]| secrets.find(text).len());
    let count = count.as_ref().map(|count| count as CountSecrets<'_>);
    match &launch.preparation {
        Some(preparation) => preparation.carry_out(&launch.dir, launch.dir_fault, count)?,
        None => workspaces::enter(&launch.dir, launch.dir_fault)?,
    }
    if launch.wants_baseline() {
        Baseline::take(&launch.dir, &launch.files).save(&launch.baseline);
    }
    Ok(())
}

/// It returns only if that fails. The program is looked for only now, since `setup` may have made it.
fn become_worker(launch: &Launch) -> Result<Status, Status> {
    let (file, extras) = program::find(launch)?;
    let mut worker = Command::new(file);
    worker.arg0(&launch.argv[0]).args(&launch.argv[1..]).args(extras.arguments).envs(extras.env);
    Ok(program::refused(launch, worker.stdin(program::open_stdin(launch)?).exec()))
}
