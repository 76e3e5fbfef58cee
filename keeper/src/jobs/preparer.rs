//! The preparer: this program again, started by a keeper in its worker's place. It makes the workspace,
//! runs `setup`, and then becomes the worker. So git and `setup` are in the run's process tree, and are
//! logged, timed and stopped with it. It also commits a result, and gets a worktree ready for `verify`.

use std::collections::BTreeMap;

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::PathBuf;
use std::process::{Command, ExitCode, Stdio};

use board::{Exit, Fault, File, Status};
use serde::{Deserialize, Serialize};

use super::by_products::ByProducts;
use super::{Preparation, Purpose, Work, commit, git_locks, moved};
use crate::agent::Invocation;
use crate::files::Baseline;
use crate::git::{self, Git};
use crate::keeper::channel::Channel;
use crate::keeper::start;
use crate::keeper::wire::Launch;
use crate::os;
use crate::shortage::{self, machine_fault};

/// The first argument that makes this program a preparer.
pub const ARGUMENT: &str = "prepare-workspace";

/// These frame the output of `setup` in the run's log.
const SETUP_BEGINS: &str = "drover: setup begins";
const SETUP_IS_DONE: &str = "drover: setup is done";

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
pub(crate) fn channel_for(launch: &Launch) -> Result<Option<Channel>, Status> {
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
pub(crate) fn complete(channel: &Channel, launch: &Launch, mut exit: Exit) -> Exit {
    if [SETUP_BEGINS, SETUP_IS_DONE].contains(&exit.complaint.as_str()) {
        exit.complaint.clear();
    }
    exit.status = match channel.answer().filter(|_| matches!(exit.status, Status::Code(_))) {
        None => exit.status,
        Some(Failure::Workspace(Status::Unstartable { fault, error })) => {
            Status::Unstartable { fault, error: logs::Secrets::new(launch.secrets.clone()).mask(&error) }
        }
        Some(Failure::Workspace(status)) => status,
        // It ran on the task's own files, so another task may well fare better.
        Some(Failure::Setup(how)) => {
            let colon = if exit.complaint.is_empty() { "" } else { ": " };
            Status::Unstartable { fault: Fault::Task, error: format!("setup {how}{colon}{}", exit.complaint) }
        }
        Some(Failure::NoProgram) => start::not_found(launch),
        Some(Failure::Exec(errno)) => start::refused(launch, io::Error::from_raw_os_error(errno)),
    };
    exit
}

/// Runs as a preparer. It returns if the worker could not be started, or if there is none to start.
pub fn run() -> io::Result<ExitCode> {
    let (channel, job) = Channel::from_stdin::<Job>()?;
    git::serve_run(&job.git_env, &job.secrets);
    let failure = match job.prepare() {
        Ok(()) if job.argv.is_empty() => return Ok(ExitCode::SUCCESS),
        Ok(()) => job.become_worker(),
        Err(failure) => failure,
    };
    channel.send(&failure).map(|()| ExitCode::FAILURE)
}

impl Job {
    fn prepare(&self) -> Result<(), Failure> {
        let dir = &self.dir;
        let of_the_task = |error| Failure::Workspace(shortage::or_blame(Fault::Task, &[dir], error));
        let enter = || start::enter(dir, self.dir_fault).map_err(Failure::Workspace);
        let Some(preparation) = &self.preparation else { return enter().map(|()| self.note_baseline()) };
        let by_products = ByProducts::of(preparation);
        match &preparation.purpose {
            Purpose::Work(work) => {
                let mut deed = match &work.worktree {
                    Some(worktree) => worktree.make(preparation, dir),
                    None => preparation.make_scratch(dir),
                }
                .map_err(Failure::Workspace)?;
                enter()?;
                let recorded = Some(&by_products).filter(|_| work.worktree.is_some());
                recorded.iter().try_for_each(|files| files.undo_checks(dir)).map_err(of_the_task)?;
                if let Some(setup) = work.setup.as_ref().filter(|_| !deed.set_up.contains(&work.profile)) {
                    recorded
                        .iter()
                        .try_for_each(|files| files.begin_recording(dir, false))
                        .map_err(of_the_task)?;
                    set_up(setup, work)?;
                    recorded.iter().try_for_each(|files| files.end_recording(dir)).map_err(of_the_task)?;
                    deed.set_up.insert(work.profile.clone());
                    deed.write(&preparation.deed).map_err(Failure::Workspace)?;
                }
                self.note_baseline();
                Ok(())
            }
            Purpose::Commit { message, repository } => {
                enter()?;
                repository
                    .iter()
                    .try_for_each(|now| moved::follow(preparation, dir, now))
                    .map_err(of_the_task)?;
                let unknown = || format!("drover's record of the worktree {} is gone", dir.display());
                let cut = preparation.cut().ok_or_else(unknown).map_err(of_the_task)?;
                // The result waits for a repository that is being moved.
                let is_away =
                    |error| Failure::Workspace(Status::Unstartable { fault: Fault::Workspace, error });
                Git::at(&cut.repository).open().map_err(is_away)?;
                git_locks::clear(&Git::at(dir).open().map_err(of_the_task)?, dir, &cut.branch);
                commit::commit(dir, &cut, &by_products, message, &self.secrets).map_err(of_the_task)
            }
            Purpose::Verify => {
                enter().and_then(|()| by_products.begin_recording(dir, true).map_err(of_the_task))
            }
        }
    }

    fn note_baseline(&self) {
        self.baseline.iter().for_each(|(files, path)| Baseline::take(&self.dir, files).save(path));
    }

    /// The program is looked for only now, since `setup` may have made it.
    fn become_worker(&self) -> Failure {
        let search = std::env::var("PATH").unwrap_or_default();
        let Some((name, arguments)) = self.argv.split_first() else { return Failure::NoProgram };
        let Some(program) = os::find_program(name, &search) else { return Failure::NoProgram };
        let extras = match self.agent.as_ref().map(|agent| agent.ready(&self.dir)).transpose() {
            Ok(extras) => extras.unwrap_or_default(),
            Err(status) => return Failure::Workspace(status),
        };
        let stdin = match start::open_stdin(self.stdin.as_deref()) {
            Ok(stdin) => stdin,
            Err(status) => return Failure::Workspace(status),
        };
        let mut worker = Command::new(program);
        let error =
            worker.arg0(name).args(arguments).args(extras.arguments).envs(extras.env).stdin(stdin).exec();
        Failure::Exec(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}

fn set_up(script: &str, work: &Work) -> Result<(), Failure> {
    let _ = writeln!(io::stderr(), "{SETUP_BEGINS}");
    // The brief on stdin is the worker's, and so is the stdout that becomes its summary.
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script]).envs(&work.setup_env).stdin(Stdio::null()).stdout(io::stderr());
    let status = shell.status().map_err(|error| Failure::Workspace(machine_fault("start setup", error)))?;
    match (status.code(), status.signal()) {
        (Some(0), _) => {
            let _ = writeln!(io::stderr(), "{SETUP_IS_DONE}");
            Ok(())
        }
        (Some(code), _) => {
            let how = format!("failed with exit code {code}");
            match shortage::or_blame(Fault::Task, &[".".as_ref()], format!("setup {how}")) {
                short @ Status::Unstartable { fault: Fault::Machine, .. } => Err(Failure::Workspace(short)),
                _ => Err(Failure::Setup(how)),
            }
        }
        (None, signal) => Err(Failure::Setup(format!("was killed by signal {}", signal.unwrap_or(0)))),
    }
}
