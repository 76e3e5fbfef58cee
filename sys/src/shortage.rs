//! Naming what the machine has run out of, when that is why a worker cannot be started.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::RwLock;

use board::{Fault, Status};

use crate::os;

const DESCRIPTORS: &str =
    "there are no file descriptors left; raise `ulimit -n`, or LimitNOFILE under systemd";
const PROCESSES: &str = "no more processes may be started; raise `ulimit -u`, or TasksMax under systemd";
const MEMORY: &str = "there is no memory left";
const INODES: &str = "the disk has no inodes left (see `df -i`); delete some files";
const SPACE: &str = "the disk is full; free some space";
const SPACE_OR_INODES: &str = "the disk is full, or has no inodes left (see `df -h` and `df -i`)";

/// With less than this, git or a shell will soon fail.
const FEWEST_DESCRIPTORS: usize = 8;
const FEWEST_PROCESSES: usize = 3;
const FEWEST_INODES: u64 = 8;
const FEWEST_BYTES: u64 = 256 << 10;

/// A failure that any task on this machine would meet.
pub(crate) fn machine_fault(doing: &str, error: io::Error) -> Status {
    let why = named_by(&error).map_or_else(|| error.to_string(), str::to_owned);
    Status::Unstartable { fault: Fault::Machine, error: format!("cannot {doing}: {why}") }
}

/// The shortage that `error` tells of, if it tells of one.
pub(crate) fn named_by(error: &io::Error) -> Option<&'static str> {
    match error.raw_os_error()? {
        libc::EMFILE | libc::ENFILE => Some(DESCRIPTORS),
        libc::EAGAIN => Some(PROCESSES),
        libc::ENOMEM => Some(MEMORY),
        libc::ENOSPC | libc::EDQUOT => Some(SPACE_OR_INODES),
        _ => None,
    }
}

/// The status of a worker for which a program failed in one of `folders`. A program gives only words, so the machine
/// itself is asked whether it lacks something. If not, the blame is `fault`'s.
pub(crate) fn or_blame(fault: Fault, folders: &[&Path], error: String) -> Status {
    match folders.iter().find_map(|folder| on_disk(folder)).or_else(in_this_process) {
        Some(shortage) => {
            Status::Unstartable { fault: Fault::Machine, error: format!("{shortage}: {error}") }
        }
        None => Status::Unstartable { fault, error },
    }
}

fn on_disk(folder: &Path) -> Option<&'static str> {
    let room = os::room(folder)?;
    let no_inodes = room.files.is_some_and(|files| files < FEWEST_INODES);
    no_inodes.then_some(INODES).or((room.bytes < FEWEST_BYTES).then_some(SPACE))
}

fn in_this_process() -> Option<&'static str> {
    let descriptors: io::Result<Vec<File>> =
        (0..FEWEST_DESCRIPTORS).map(|_| File::open("/dev/null")).collect();
    // A thread counts against the same limits as a process. The lock keeps them all alive at once.
    let gate = RwLock::new(());
    let threads = std::thread::scope(|scope| {
        let _closed = gate.write();
        (0..FEWEST_PROCESSES)
            .try_for_each(|_| std::thread::Builder::new().spawn_scoped(scope, || drop(gate.read())).map(drop))
    });
    named_by(&descriptors.and(threads).err()?)
}
