//! Naming what the machine has run out of, when that is why a worker cannot be started.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::RwLock;

use crate::free_space;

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

/// The shortage that `error` tells of, if it tells of one.
pub fn shortage_in(error: &io::Error) -> Option<&'static str> {
    match error.raw_os_error()? {
        libc::EMFILE | libc::ENFILE => Some(DESCRIPTORS),
        libc::EAGAIN => Some(PROCESSES),
        libc::ENOMEM => Some(MEMORY),
        libc::ENOSPC | libc::EDQUOT => Some(SPACE_OR_INODES),
        _ => None,
    }
}

/// What this process lacks, or the disk of one of `folders`.
pub fn shortage_near(folders: &[&Path]) -> Option<&'static str> {
    folders.iter().find_map(|folder| on_disk(folder)).or_else(in_this_process)
}

fn on_disk(folder: &Path) -> Option<&'static str> {
    let room = free_space(folder)?;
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
    shortage_in(&descriptors.and(threads).err()?)
}
