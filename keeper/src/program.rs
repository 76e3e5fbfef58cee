//! Starting a worker's process, and saying plainly why when that fails.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::{Path, PathBuf};

use board::{Fault, Status, text};

use super::channel::Channel;
use super::token_file::TokenFile;
use super::wire::Launch;
use crate::os::{self, Process};
use crate::shortage::{self, machine_fault};
use crate::workspaces::preparer;

/// Starts the worker, or the `preparer` that is to become it. The keeper stays in the worker's folder until it ends.
pub(super) fn start(
    launch: &Launch,
    preparer: Option<&Channel>,
    token_file: &mut TokenFile,
    [stdout, stderr]: [BorrowedFd<'_>; 2],
) -> Result<Process, Status> {
    token_file
        .publish(&launch.token, &launch.token_file)
        .map_err(|error| machine_fault("write the token's file", error))?;
    if let Some(channel) = preparer {
        let env: Vec<&str> = launch.env.iter().chain([&launch.mark]).map(String::as_str).collect();
        return os::spawn_from_keeper(&os::Spawn {
            program: os::THIS_PROGRAM.as_ref(),
            argv: &["drover", preparer::ARGUMENT],
            env: &env,
            stdio: [channel.as_fd(), stdout, stderr],
        })
        .map_err(|error| refused(launch, error));
    }
    let stdin = open_stdin(launch.stdin.as_deref())?;
    enter(&launch.dir, launch.dir_fault)?;
    let program =
        os::find_program(program_name(launch), search_path(launch)).ok_or_else(|| not_found(launch))?;
    let agent = launch.agent.as_ref();
    let extras = agent.map(|agent| agent.ready(&launch.dir)).transpose()?.unwrap_or_default();
    let set: Vec<String> = extras.env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let kept =
        |variable: &&String| extras.env.iter().all(|(name, _)| variable.split('=').next() != Some(name));
    let env: Vec<&String> = launch.env.iter().filter(kept).chain(&set).chain([&launch.mark]).collect();
    let argv: Vec<&String> = launch.argv.iter().chain(&extras.arguments).collect();
    os::spawn_from_keeper(&os::Spawn {
        program: &program,
        argv: &argv,
        env: &env,
        stdio: [stdin.as_fd(), stdout, stderr],
    })
    .map_err(|error| refused(launch, error))
}

/// Opens the brief, or nothing for a worker that has none. The open file is all that is needed of it.
pub(crate) fn open_stdin(brief: Option<&Path>) -> Result<File, Status> {
    let stdin = File::open(brief.unwrap_or(Path::new("/dev/null")));
    brief.iter().for_each(|brief| drop(fs::remove_file(brief)));
    stdin.map_err(|error| machine_fault("open the brief", error))
}

/// Moves this process to the worker's folder. If it cannot, the blame is `fault`'s.
pub(crate) fn enter(dir: &Path, fault: Fault) -> Result<(), Status> {
    std::env::set_current_dir(dir).map_err(|error| Status::Unstartable {
        fault,
        error: format!("cannot work in {}: {error}", dir.display()),
    })
}

fn program_name(launch: &Launch) -> &str {
    launch.argv.first().map_or("", String::as_str)
}

fn unstartable(launch: &Launch, why: &str) -> Status {
    Status::Unstartable { fault: launch.program_fault, error: cannot_start(program_name(launch), why) }
}

/// The status of a worker whose program is not there.
pub(crate) fn not_found(launch: &Launch) -> Status {
    unstartable(launch, &why_not_in(program_name(launch), launch))
}

/// The status of a worker whose program the kernel would not start.
pub(crate) fn refused(launch: &Launch, error: io::Error) -> Status {
    match error.raw_os_error() {
        Some(libc::ENOENT) => unstartable(
            launch,
            "the interpreter on its #! line does not exist, or that line ends in a carriage return",
        ),
        Some(libc::ENOEXEC) => unstartable(
            launch,
            "it is not a program for this machine; a script needs a first line such as #!/bin/sh",
        ),
        Some(_) if shortage::named_by(&error).is_some() => machine_fault("start a process", error),
        Some(_) | None => unstartable(launch, &error.to_string()),
    }
}

/// `sh` exits with 126 or 127 when it cannot run a command. If that command is the very program of
/// the profile's script, the profile is broken and the task is not to blame.
pub(super) fn reinterpret(launch: &Launch, status: Status) -> Status {
    match (&status, &launch.script_program) {
        (Status::Code(126 | 127), Some(name)) if os::find_program(name, search_path(launch)).is_none() => {
            Status::Unstartable {
                fault: launch.program_fault,
                error: cannot_start(name, &why_not_in(name, launch)),
            }
        }
        _ => status,
    }
}

/// The worker's folder must be free to be deleted or unmounted, and a worker that never started has left its brief.
pub(super) fn clear_up(launch: &Launch) {
    launch.stdin.iter().for_each(|brief| drop(fs::remove_file(brief)));
    let _ = std::env::set_current_dir("/");
}

fn search_path(launch: &Launch) -> &str {
    launch.env.iter().find_map(|variable| variable.strip_prefix("PATH=")).unwrap_or_default()
}

fn cannot_start(name: &str, why: &str) -> String {
    format!("cannot start `{}`: {why}", text::line(name, 400))
}

fn why_not_in(name: &str, launch: &Launch) -> String {
    // The first folder is drover's own.
    why_not_found(name, search_path(launch).split_once(':').unwrap_or_default().1, &launch.dir)
}

/// Why a process in `dir`, whose `PATH` is `search`, has no program `name`.
pub(crate) fn why_not_found(name: &str, search: &str, dir: &Path) -> String {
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
pub(crate) fn not_executable(name: &str, search: &str, dir: &Path) -> Option<PathBuf> {
    let mut folders = if name.contains('/') { "" } else { search }.split(':');
    let file = folders.find_map(|folder| Some(dir.join(folder).join(name)).filter(|file| file.is_file()))?;
    Some(file.components().collect())
}
