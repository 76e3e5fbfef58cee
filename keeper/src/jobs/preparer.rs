//! The preparer: this program again, started by a keeper in its worker's place. It makes the workspace,
//! runs `setup`, and then becomes the worker. So git and `setup` are in the run's process tree, and are
//! logged, timed and stopped with it. It also commits a result, and gets a worktree ready for `verify`.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use board::{Exit, Fault, File, Status};
use logs::Secrets;
use serde::{Deserialize, Serialize};
use workspaces::{Baseline, CountSecrets, Preparation, SETUP_BEGINS, SETUP_IS_DONE, git, machine_fault};

use super::channel::Channel;
use crate::agent::invocation::Invocation;
use crate::program;
use crate::protocol::Launch;

/// The first argument that makes this program a preparer.
pub const ARGUMENT: &str = "prepare-workspace";

/// A shorter value is a placeholder, and would be found in ordinary words.
const SHORTEST_SECRET: usize = 6;

#[derive(Serialize, Deserialize)]
struct Job {
    preparation: Option<Preparation>,
    dir: PathBuf,
    dir_fault: Fault,
    argv: Vec<String>,
    stdin: Option<PathBuf>,
    agent: Option<Box<Invocation>>,
    git_env: BTreeMap<String, String>,
    secrets: Vec<String>,
    /// The files whose state is to be noted once the workspace is ready, and where.
    baseline: Option<(Vec<File>, PathBuf)>,
}

/// Why the worker was never reached.
#[derive(Serialize, Deserialize)]
enum Failure {
    Workspace(Status),
    /// How it ended, in words.
    Setup(String),
    NoProgram,
    Exec(i32),
}

/// For the keeper: the preparer's job, if `launch` needs one.
pub fn channel_for(launch: &Launch) -> Result<Option<Channel>, Status> {
    if launch.preparation.is_none() && !launch.wants_baseline() {
        return Ok(None);
    }
    let job = Job {
        preparation: launch.preparation.clone(),
        dir: launch.dir.clone(),
        dir_fault: launch.dir_fault,
        argv: launch.argv.clone(),
        stdin: launch.stdin.clone(),
        agent: launch.agent.clone(),
        git_env: launch.git_env.clone(),
        secrets: launch.secrets.clone(),
        baseline: launch.wants_baseline().then(|| (launch.files.clone(), launch.baseline.clone())),
    };
    Channel::with_job(&job).map(Some).map_err(|error| machine_fault("prepare the workspace", error))
}

/// For the keeper, in the worker's folder: `exit`, with what the preparer has to add.
pub fn complete(channel: &Channel, launch: &Launch, mut exit: Exit) -> Exit {
    if [SETUP_BEGINS, SETUP_IS_DONE].contains(&exit.complaint.as_str()) {
        exit.complaint.clear();
    }
    exit.status = match channel.answer().filter(|_| matches!(exit.status, Status::Code(_))) {
        None => exit.status,
        Some(Failure::Workspace(Status::Unstartable { fault, error })) => {
            Status::Unstartable { fault, error: Secrets::new(launch.secrets.clone()).mask(&error) }
        }
        Some(Failure::Workspace(status)) => status,
        // It ran on the task's own files, so another task may well fare better.
        Some(Failure::Setup(how)) => {
            let colon = if exit.complaint.is_empty() { "" } else { ": " };
            Status::Unstartable { fault: Fault::Task, error: format!("setup {how}{colon}{}", exit.complaint) }
        }
        Some(Failure::NoProgram) => program::not_found(launch),
        Some(Failure::Exec(errno)) => program::refused(launch, io::Error::from_raw_os_error(errno)),
    };
    exit
}

/// Runs as a preparer. It returns if the worker could not be started, or if there is none to start.
pub fn run() -> io::Result<ExitCode> {
    let (channel, job) = Channel::from_stdin::<Job>()?;
    let secrets = Secrets::new(job.secrets.clone());
    git::join_run(&job.git_env, move |text| secrets.mask(text));
    let failure = match job.prepare() {
        Ok(()) if job.argv.is_empty() => return Ok(ExitCode::SUCCESS),
        Ok(()) => job.become_worker(),
        Err(failure) => failure,
    };
    channel.send(&failure).map(|()| ExitCode::FAILURE)
}

impl Job {
    fn prepare(&self) -> Result<(), Failure> {
        let is_long = |value: &&String| value.trim().len() >= SHORTEST_SECRET;
        let secrets = Secrets::new(self.secrets.iter().filter(is_long).cloned().collect());
        let count = |text: &[u8]| secrets.count(text);
        let count = self.secrets.iter().find(is_long).map(|_| &count as CountSecrets<'_>);
        match &self.preparation {
            Some(preparation) => preparation.carry_out(&self.dir, self.dir_fault, count),
            None => workspaces::enter(&self.dir, self.dir_fault).map_err(workspaces::Failure::Workspace),
        }
        .map_err(|failure| match failure {
            workspaces::Failure::Workspace(status) => Failure::Workspace(status),
            workspaces::Failure::Setup(how) => Failure::Setup(how),
        })?;
        self.baseline.iter().for_each(|(files, path)| Baseline::take(&self.dir, files).save(path));
        Ok(())
    }

    /// The program is looked for only now, since `setup` may have made it.
    fn become_worker(&self) -> Failure {
        let search = std::env::var("PATH").unwrap_or_default();
        let Some((name, arguments)) = self.argv.split_first() else { return Failure::NoProgram };
        let Some(program) = sys::find_program(name, &search) else { return Failure::NoProgram };
        let extras = match self.agent.as_ref().map(|agent| agent.ready(&self.dir)).transpose() {
            Ok(extras) => extras.unwrap_or_default(),
            Err(status) => return Failure::Workspace(status),
        };
        let stdin = match program::open_stdin(self.stdin.as_deref()) {
            Ok(stdin) => stdin,
            Err(status) => return Failure::Workspace(status),
        };
        let mut worker = Command::new(program);
        let error =
            worker.arg0(name).args(arguments).args(extras.arguments).envs(extras.env).stdin(stdin).exec();
        Failure::Exec(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}
