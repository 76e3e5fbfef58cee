//! Finding a worker's program, and saying plainly why when it cannot be started.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use board::{Status, text};
use sys::Errno;
use workspaces::machine_fault;

use crate::agent::invocation::{DriverJob, Extras, Invocation};
use crate::protocol::Launch;

/// All that a worker is started with, but for its launch's variables.
pub(crate) struct Program {
    /// The worker's own.
    pub file: PathBuf,
    /// `argv` and `stdin` are for this program as an agent's driver, which runs the file.
    pub is_driven: bool,
    pub argv: Vec<String>,
    pub more_env: Vec<(String, String)>,
    pub stdin: Option<File>,
}

impl Program {
    /// Looks for it from this process's folder.
    pub fn find(launch: &Launch) -> Result<Self, Status> {
        let file = look_up(launch, program_name(launch))?;
        let Extras { arguments, env } =
            launch.agent.as_ref().map(|agent| agent.ready(&launch.dir)).transpose()?.unwrap_or_default();
        let argv = launch.argv.iter().cloned().chain(arguments).collect();
        let stdin = launch.stdin.as_deref().map(take_brief).transpose();
        let stdin = stdin.map_err(|error| machine_fault("open the brief", error))?;
        let program = Self { file, is_driven: false, argv, more_env: env, stdin };
        match launch.agent.as_deref().filter(|invocation| invocation.agent.needs_a_driver()) {
            Some(invocation) => {
                program.driven(invocation).map_err(|error| machine_fault("pass on the brief", error))
            }
            None => Ok(program),
        }
    }

    fn driven(self, invocation: &Invocation) -> io::Result<Self> {
        let brief = self.stdin.map(io::read_to_string).transpose()?.unwrap_or_default();
        let job =
            DriverJob { invocation: invocation.clone(), program: self.file.clone(), argv: self.argv, brief };
        let stdin = Some(sys::file_in_memory(&serde_json::to_vec(&job)?)?);
        Ok(Self { is_driven: true, argv: vec!["drover".into(), DriverJob::ARGUMENT.into()], stdin, ..self })
    }

    /// What the kernel is to start, outside a sandbox.
    pub fn executable(&self) -> &Path {
        if self.is_driven { sys::this_program() } else { &self.file }
    }

    /// Its brief, or nothing for a worker that has none.
    pub fn open_stdin(&mut self) -> Result<File, Status> {
        self.stdin
            .take()
            .map_or_else(|| File::open("/dev/null"), Ok)
            .map_err(|error| machine_fault("open /dev/null", error))
    }
}

/// The open file is all that is needed of it.
fn take_brief(path: &Path) -> io::Result<File> {
    File::open(path).inspect(|_| drop(fs::remove_file(path)))
}

fn program_name(launch: &Launch) -> &str {
    launch.argv.first().map_or("", String::as_str)
}

/// The status of a worker whose program the kernel would not start.
pub fn refused(launch: &Launch, error: io::Error) -> Status {
    if sys::shortage_in(&error).is_some() {
        return machine_fault("start a process", error);
    }
    unstartable(launch, program_name(launch), &why_refused(&error))
}

pub fn why_refused(error: &io::Error) -> String {
    match error.raw_os_error().map(Errno::from_raw) {
        Some(Errno::ENOENT) => {
            "the interpreter on its #! line does not exist, or that line ends in a carriage return".into()
        }
        Some(Errno::ENOEXEC) => {
            "it is not a program for this machine; a script needs a first line such as #!/bin/sh".into()
        }
        Some(_) | None => error.to_string(),
    }
}

/// `sh` exits with 126 or 127 when it cannot run a command. If that command is the very program of
/// the profile's script, the profile is broken and the task is not to blame.
pub(crate) fn reinterpret(launch: &Launch, status: Status) -> Status {
    let name = launch.script_program.as_ref().filter(|_| matches!(status, Status::Code(126 | 127)));
    name.and_then(|name| look_up(launch, name).err()).unwrap_or(status)
}

fn look_up(launch: &Launch, name: &str) -> Result<PathBuf, Status> {
    let search = launch.env.iter().find_map(|variable| variable.strip_prefix("PATH=")).unwrap_or_default();
    // The first folder is drover's own.
    let why = || why_not_found(name, search.split_once(':').unwrap_or_default().1, &launch.dir);
    sys::find_program(name, search).ok_or_else(|| unstartable(launch, name, &why()))
}

/// Why a process in `dir`, whose `PATH` is `search`, has no program `name`.
pub fn why_not_found(name: &str, search: &str, dir: &Path) -> String {
    let path = dir.join(name);
    if let Some(file) = not_executable(name, search, dir).filter(|_| !name.contains('/')) {
        format!("{} is not executable; `chmod +x` would mend that", file.display())
    } else if !name.contains('/') {
        format!("no such program on its PATH ({})", text::clip(search, 400))
    } else if path.is_dir() {
        "it is a folder".into()
    } else if path.exists() {
        "it is not executable; `chmod +x` would mend that".into()
    } else if Path::new(name).is_relative() {
        format!("no such file in {}", dir.display())
    } else {
        "no such file".into()
    }
}

/// The file that `name` would start, if it could be executed. It is asked only once no program has been found.
pub fn not_executable(name: &str, search: &str, dir: &Path) -> Option<PathBuf> {
    let mut folders = if name.contains('/') { "" } else { search }.split(':');
    let file = folders.find_map(|folder| Some(dir.join(folder).join(name)).filter(|file| file.is_file()))?;
    Some(file.components().collect())
}

fn unstartable(launch: &Launch, name: &str, why: &str) -> Status {
    workspaces::unstartable(launch.program_fault, format!("cannot start `{}`: {why}", text::line(name, 400)))
}
