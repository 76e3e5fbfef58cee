//! Locks as proof of life. The kernel frees one when its holder dies, and these kinds can be asked
//! about without being taken, so that looking never gets in the holder's way.

use std::fs::File;
use std::io;
use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, fcntl};

fn whole_file() -> libc::flock {
    libc::flock { l_type: libc::F_WRLCK as _, l_whence: libc::SEEK_SET as _, l_start: 0, l_len: 0, l_pid: 0 }
}

/// Locks `file` for this process alone, unless another has it. The process loses the lock if it
/// closes any descriptor of the file.
pub fn lock_for_self(file: &File) -> io::Result<bool> {
    taken(fcntl(file, FcntlArg::F_SETLK(&whole_file())))
}

/// Locks one byte of `file` until this descriptor is closed, unless another has it. One file can so
/// stand for any number of locks, and none needs cleaning up.
pub fn lock_byte(file: &File, byte: i64) -> io::Result<bool> {
    taken(fcntl(file, FcntlArg::F_OFD_SETLK(&libc::flock { l_start: byte, l_len: 1, ..whole_file() })))
}

/// Frees the bytes locked through this descriptor, for every process that has inherited it.
pub fn unlock_bytes(file: &File) {
    let _ = fcntl(file, FcntlArg::F_OFD_SETLK(&libc::flock { l_type: libc::F_UNLCK as _, ..whole_file() }));
}

fn taken(attempt: nix::Result<i32>) -> io::Result<bool> {
    match attempt {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// The process that has locked `file` for itself.
pub fn locker(file: &File) -> io::Result<Option<u32>> {
    let mut lock = whole_file();
    fcntl(file, FcntlArg::F_GETLK(&mut lock))?;
    Ok((i32::from(lock.l_type) != libc::F_UNLCK).then_some(lock.l_pid.unsigned_abs()))
}

/// Locks `file` for whoever holds this descriptor, so that a child inherits the lock with no gap.
pub fn lock_for_heir(file: &File) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&whole_file())).map(drop)?)
}

/// Whether anyone holds a lock on `file`.
pub fn is_held(file: &File) -> io::Result<bool> {
    Ok(locker(file)?.is_some())
}

/// A lock that some process holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockKind {
    pub exclusive: bool,
    pub bytes: RangeInclusive<u64>,
}

/// The locks that `pid` holds on any of `files`, each with its file's index. None of them is opened, which
/// would cost SQLite its locks. /proc/locks would not do: it names who took a lock, and not who inherited it.
pub fn locks_of(pid: u32, files: &[PathBuf]) -> Vec<(usize, LockKind)> {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let mut locks = Vec::new();
    for fd in std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
        // The name is compared first, since looking at any other file could hang on a dead mount.
        let Ok(target) = fd.path().read_link() else { continue };
        let is_it = |file: &PathBuf| {
            file.file_name() == target.file_name()
                && identity(file).is_some_and(|it| Some(it) == identity(&fd.path()))
        };
        let Some(nth) = files.iter().position(is_it) else { continue };
        let info = std::fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", fd.file_name().display()));
        locks.extend(info.unwrap_or_default().lines().filter_map(parse_lock).map(|lock| (nth, lock)));
    }
    locks
}

/// A line such as `lock: 1: POSIX ADVISORY WRITE 359 00:13:11691 120 120`.
fn parse_lock(line: &str) -> Option<LockKind> {
    let words: Vec<&str> = line.strip_prefix("lock:")?.split_ascii_whitespace().collect();
    let [_, _, _, mode, _, _, first, last] = words[..] else { return None };
    let last = if last == "EOF" { u64::MAX } else { last.parse().ok()? };
    Some(LockKind { exclusive: mode == "WRITE", bytes: first.parse().ok()?..=last })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(50))]

        #[test]
        fn lock_is_read_back_as_the_kernel_lists_it(byte in 0..i64::MAX) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let files = ["/absent".into(), file.path().to_owned()];
            prop_assert_eq!(locks_of(std::process::id(), &files), []);
            prop_assert!(lock_byte(file.as_file(), byte).unwrap());
            let lock = LockKind { exclusive: true, bytes: byte as u64..=byte as u64 };
            prop_assert_eq!(locks_of(std::process::id(), &files), [(1, lock)]);
        }
    }
}
