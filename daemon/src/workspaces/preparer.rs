//! The preparer: this program again, started by a keeper in its worker's place. It makes the workspace,
//! runs `setup`, and then becomes the worker. So git and `setup` are in the run's process tree, and are
//! logged, timed and stopped with it.
//!
//! The keeper leaves it an errand in a file. If the worker is never reached, the same file says why.

use std::fs;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use board::{Exit, Fault, File, Status};
use serde::{Deserialize, Serialize};

use super::Preparation;
use crate::agent::Invocation;
use crate::files::Baseline;
use crate::keeper::start;
use crate::keeper::start::machine_fault;
use crate::keeper::wire::Launch;
use crate::os;

/// The first argument that makes this program a preparer.
pub const ARGUMENT: &str = "prepare-workspace";
/// The extension of the errand's file, which lies beside the deed.
pub(super) const ERRAND: &str = "errand";

/// These frame the output of `setup` in the run's log.
const SETUP_BEGINS: &str = "drover: setup begins";
const SETUP_IS_DONE: &str = "drover: setup is done";

#[derive(Serialize, Deserialize)]
struct Errand {
    preparation: Preparation,
    dir: PathBuf,
    argv: Vec<String>,
    agent: Option<Box<Invocation>>,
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

impl Preparation {
    /// For the keeper: leaves the errand, and returns the preparer's arguments.
    pub fn send(&self, launch: &Launch) -> Result<Vec<String>, Status> {
        let errand = Errand {
            preparation: self.clone(),
            dir: launch.dir.clone(),
            argv: launch.argv.clone(),
            agent: launch.agent.clone(),
            baseline: launch.wants_baseline().then(|| (launch.files.clone(), launch.baseline.clone())),
        };
        let path = self.deed.with_extension(ERRAND);
        put(&path, &errand).map_err(|error| machine_fault("prepare the workspace", error))?;
        Ok(vec!["drover".into(), ARGUMENT.into(), path.to_string_lossy().into_owned()])
    }

    /// For the keeper, in the worker's folder: `exit`, with what the preparer and the worktree have to add.
    pub fn complete(&self, launch: &Launch, mut exit: Exit) -> Exit {
        if [SETUP_BEGINS, SETUP_IS_DONE].contains(&exit.complaint.as_str()) {
            exit.complaint.clear();
        }
        let failure = take(&self.deed.with_extension(ERRAND)).ok();
        exit.status = match failure.filter(|_| matches!(exit.status, Status::Code(_))) {
            None => exit.status,
            Some(Failure::Workspace(Status::Unstartable { fault, error })) => {
                Status::Unstartable { fault, error: logs::Secrets::new(launch.secrets.clone()).mask(&error) }
            }
            Some(Failure::Workspace(status)) => status,
            // It ran on the task's own files, so another task may well fare better.
            Some(Failure::Setup(how)) => {
                let colon = if exit.complaint.is_empty() { "" } else { ": " };
                Status::Unstartable {
                    fault: Fault::Task,
                    error: format!("setup {how}{colon}{}", exit.complaint),
                }
            }
            Some(Failure::NoProgram) => start::not_found(launch),
            Some(Failure::Exec(errno)) => start::refused(launch, io::Error::from_raw_os_error(errno)),
        };
        Exit { checkout: self.checkout(&launch.dir, &launch.env).map(Box::new), ..exit }
    }
}

/// Runs as a preparer. It returns only if the worker could not be started.
pub fn run(path: &Path) -> io::Result<()> {
    if path.extension().is_none_or(|kind| kind != ERRAND) {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let errand: Errand = take(path)?;
    put(path, &errand.prepare().err().unwrap_or_else(|| errand.become_worker()))
}

impl Errand {
    fn prepare(&self) -> Result<(), Failure> {
        let Self { preparation, dir, .. } = self;
        let mut deed = match &preparation.worktree {
            Some(worktree) => worktree.make(preparation, dir),
            None => preparation.make_scratch(dir),
        }
        .map_err(Failure::Workspace)?;
        let cannot = |doing: &str, error| Failure::Workspace(machine_fault(doing, error));
        std::env::set_current_dir(dir)
            .map_err(|error| cannot(&format!("work in {}", dir.display()), error))?;
        if let Some(setup) =
            preparation.setup.as_ref().filter(|_| !deed.set_up.contains(&preparation.profile))
        {
            let _ = writeln!(io::stderr(), "{SETUP_BEGINS}");
            // The brief on stdin is the worker's, and so is the stdout that becomes its summary.
            let status = Command::new("/bin/sh")
                .args(["-c", setup])
                .stdin(Stdio::null())
                .stdout(io::stderr())
                .status();
            let status = status.map_err(|error| cannot("start setup", error))?;
            match (status.code(), status.signal()) {
                (Some(0), _) => drop(writeln!(io::stderr(), "{SETUP_IS_DONE}")),
                (Some(code), _) => return Err(Failure::Setup(format!("failed with exit code {code}"))),
                (None, signal) => {
                    return Err(Failure::Setup(format!("was killed by signal {}", signal.unwrap_or(0))));
                }
            }
            deed.set_up.insert(preparation.profile.clone());
            deed.write(&preparation.deed).map_err(Failure::Workspace)?;
        }
        self.baseline.iter().for_each(|(files, path)| Baseline::take(dir, files).save(path));
        Ok(())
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
        let error =
            Command::new(program).arg0(name).args(arguments).args(extras.arguments).envs(extras.env).exec();
        Failure::Exec(error.raw_os_error().unwrap_or(libc::EINVAL))
    }
}

fn put(path: &Path, content: &impl Serialize) -> io::Result<()> {
    logs::write_private(path, &serde_json::to_vec(content)?)
}

fn take<T: serde::de::DeserializeOwned>(path: &Path) -> io::Result<T> {
    let content = fs::read(path)?;
    fs::remove_file(path)?;
    Ok(serde_json::from_slice(&content)?)
}
