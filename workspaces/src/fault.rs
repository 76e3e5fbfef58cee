//! Who is to blame when a worker cannot be started: the machine, if it has run out of something.

use std::io;
use std::path::Path;

use board::{Fault, Status};
use sys::shortage_in;

pub fn unstartable(fault: Fault, error: impl Into<String>) -> Status {
    Status::Unstartable { fault, error: error.into() }
}

/// A failure that any task on this machine would meet.
pub fn machine_fault(doing: &str, error: io::Error) -> Status {
    let why = shortage_in(&error).map_or_else(|| error.to_string(), str::to_owned);
    unstartable(Fault::Machine, format!("cannot {doing}: {why}"))
}

/// The status of a worker for which a program failed in one of `folders`. A program gives only words, so the machine
/// itself is asked whether it lacks something. If not, the blame is `fault`'s.
pub fn or_blame(fault: Fault, folders: &[&Path], error: String) -> Status {
    match sys::shortage_near(folders) {
        Some(shortage) => unstartable(Fault::Machine, format!("{shortage}: {error}")),
        None => unstartable(fault, error),
    }
}

/// Makes a folder that a worker needs, unless it is there.
pub fn make_folder(path: &Path) -> Result<(), Status> {
    if path.is_dir() {
        return Ok(());
    }
    sys::create_private_dir(path).map_err(|error| machine_fault(&format!("create {}", path.display()), error))
}

/// How a process ended, in the board's terms.
pub fn status_of(exit: std::process::ExitStatus) -> Status {
    use std::os::unix::process::ExitStatusExt;
    exit.code().map_or(Status::Signal(exit.signal().unwrap_or_default()), Status::Code)
}

/// Git never syncs the files that it checks out, so a loss of power could empty them, and that would look like a change.
pub(crate) fn sync_files(dir: &Path) -> Result<(), Status> {
    sys::sync_file_system(dir).map_err(|error| machine_fault("put the worktree's files on the disk", error))
}
