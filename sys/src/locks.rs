//! Locks as proof of life. The kernel frees one when its holder dies, and these kinds can be asked
//! about without being taken, so that looking never gets in the holder's way.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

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
    taken(set_for_descriptor(file, &libc::flock { l_start: byte, l_len: 1, ..whole_file() }))
}

/// Frees the bytes locked through this descriptor, for every process that has inherited it.
pub fn unlock_bytes(file: &File) {
    let _ = set_for_descriptor(file, &libc::flock { l_type: libc::F_UNLCK as _, ..whole_file() });
}

/// Such a lock belongs to the open file, and not to the process. Both systems have it, but nix offers it only on Linux.
fn set_for_descriptor(file: &File, lock: &libc::flock) -> nix::Result<i32> {
    // SAFETY: the command takes a `flock`, which it only reads.
    Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, std::ptr::from_ref(lock)) })
}

fn taken(attempt: nix::Result<i32>) -> io::Result<bool> {
    match attempt {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// The process that has locked `file` for itself.
pub fn lock_owner(file: &File) -> io::Result<Option<u32>> {
    let mut lock = whole_file();
    fcntl(file, FcntlArg::F_GETLK(&mut lock))?;
    Ok((lock.l_type != libc::F_UNLCK as libc::c_short).then_some(lock.l_pid.unsigned_abs()))
}

/// Locks `file` for whoever holds this descriptor, so that a child inherits the lock with no gap.
pub fn lock_inheritably(file: &File) -> io::Result<()> {
    Ok(set_for_descriptor(file, &whole_file()).map(drop)?)
}
