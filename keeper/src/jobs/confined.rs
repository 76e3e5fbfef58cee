//! A preparer's commands in a sandbox, and what it tells its keeper while one runs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use board::{Fault, Status};
use sandbox::{Job, Notice, Role};
use serde::{Deserialize, Serialize};
use workspaces::{Purpose, machine_fault, unstartable};

use super::channel::Channel;
use crate::program::{self, Program};
use crate::protocol::Launch;

#[derive(Serialize, Deserialize)]
enum News {
    Denied(String),
    WorkerExited(Status),
}

/// For the keeper: the hosts that have been refused so far.
pub fn denied(channel: &Channel) -> Vec<String> {
    let mut hosts: Vec<String> = channel
        .answers()
        .into_iter()
        .filter_map(|news| if let News::Denied(host) = news { Some(host) } else { None })
        .collect();
    hosts.truncate(board::limits::DENIALS.most);
    hosts
}

/// For the keeper: how the worker ended, if its sandbox lasts for what it left running.
pub fn worker_status(channel: &Channel) -> Option<Status> {
    channel
        .answers()
        .into_iter()
        .find_map(|news| if let News::WorkerExited(status) = news { Some(status) } else { None })
}

/// Runs the launch's own command, to the end of all that it starts.
pub(super) fn run_worker(launch: &Launch, role: Role, channel: &Arc<Channel>) -> Result<Status, Status> {
    // A signal that is waiting must not take the place of the worker's own status, so these stay blocked.
    sys::block_signals(&sandbox::STOP_SIGNALS).map_err(|error| machine_fault("block signals", error))?;
    let Program { file, is_driven, argv, more_env, stdin } = Program::find(launch)?;
    let (more_env, stdin) = (more_env.into_iter().collect(), stdin.map_or_else(no_input, Ok)?);
    let command = Confined { role, program: &file, is_driven, argv, more_env, stdin };
    Ok(command.run(launch, channel)?.unwrap_or_else(|error| program::refused(launch, error)))
}

/// Runs `setup` or a hook.
pub(super) fn run_step(launch: &Launch, argv: &[&str], channel: &Arc<Channel>) -> Result<Status, Status> {
    let more_env = match launch.preparation.as_ref().map(|preparation| &preparation.purpose) {
        Some(Purpose::Work(work)) => work.setup_env.clone(),
        Some(Purpose::Commit(_) | Purpose::Verify) | None => BTreeMap::new(),
    };
    let words = argv.iter().map(|&word| word.to_owned()).collect();
    let command = Confined {
        role: Role::Step,
        program: argv[0].as_ref(),
        is_driven: false,
        argv: words,
        more_env,
        stdin: no_input()?,
    };
    command.run(launch, channel)?.map_err(|error| {
        unstartable(Fault::Task, format!("cannot start `{}` in the sandbox: {error}", argv[0]))
    })
}

/// The machine's own `/dev/null` would come with its mount, through which root could change it.
fn no_input() -> Result<File, Status> {
    sys::file_in_memory(&[]).map_err(|error| machine_fault("make a file in memory", error))
}

struct Confined<'a> {
    role: Role,
    program: &'a Path,
    is_driven: bool,
    argv: Vec<String>,
    more_env: BTreeMap<String, String>,
    stdin: File,
}

impl Confined<'_> {
    fn run(self, launch: &Launch, channel: &Arc<Channel>) -> Result<io::Result<Status>, Status> {
        let confinement = launch.confinement.as_ref().ok_or(Status::NeverStarted)?;
        let (stdout, stderr, channel) = (io::stdout(), io::stderr(), channel.clone());
        // The worker's stdout becomes its summary.
        let output = if self.role == Role::Step { stderr.as_fd() } else { stdout.as_fd() };
        let job = Job {
            role: self.role,
            dir: &launch.dir,
            kind: launch
                .preparation
                .as_ref()
                .map_or(confinement.kind.clone(), workspaces::Preparation::workspace_kind),
            program: self.program,
            is_driven: self.is_driven,
            argv: self.argv,
            env: launch.variables().into_iter().chain(self.more_env).collect(),
            stdio: [self.stdin.as_fd(), output, stderr.as_fd()],
        };
        sandbox::run(&confinement.plan, job, move |notice| {
            let _ = channel.send(&match notice {
                Notice::Denied(host) => News::Denied(host),
                Notice::Exited(status) => News::WorkerExited(status),
            });
            sys::wake_parent();
        })
    }
}
