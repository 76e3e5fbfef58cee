//! Starting a program in a session of its own, with nothing inherited by accident.

use std::ffi::{CString, OsStr};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;
use nix::unistd::{AccessFlags, access};

/// What to start.
pub struct Spawn<'a, S> {
    pub program: &'a Path,
    pub argv: &'a [S],
    /// Each as `NAME=value`.
    pub env: &'a [S],
    pub stdio: [BorrowedFd<'a>; 3],
}

/// Starts a session leader with default signal handling, and returns its pid.
///
/// `std::process::Command` would fall back to `fork` to do as much, which is slower.
pub fn spawn<S: AsRef<OsStr>>(what: &Spawn<'_, S>) -> io::Result<u32> {
    let c_strings = |words: &[S]| {
        words.iter().map(|word| CString::new(word.as_ref().as_encoded_bytes())).collect::<Result<Vec<_>, _>>()
    };
    let mut actions = PosixSpawnFileActions::init()?;
    for (target, source) in (0..).zip(what.stdio) {
        actions.add_dup2(source.as_raw_fd(), target)?;
    }
    let mut attributes = PosixSpawnAttr::init()?;
    let new_session = PosixSpawnFlags::from_bits_retain(libc::POSIX_SPAWN_SETSID.into());
    attributes.set_flags(
        new_session | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK,
    )?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_sigdefault(&every_signal())?;
    let pid =
        posix_spawn(what.program, &actions, &attributes, &c_strings(what.argv)?, &c_strings(what.env)?)?;
    Ok(pid.as_raw().unsigned_abs())
}

/// `sigfillset` leaves out the two signals that glibc reserves, and `posix_spawn` would then set them to be ignored.
fn every_signal() -> SigSet {
    let mut set = std::mem::MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: a `sigset_t` is an array of integers, so it is valid with every bit set.
    unsafe {
        set.as_mut_ptr().write_bytes(0xff, 1);
        SigSet::from_sigset_t_unchecked(set.assume_init())
    }
}

/// The file that a shell with this `PATH` would run for `name`.
pub fn find_program(name: &str, path: &str) -> Option<PathBuf> {
    let runnable = |file: &PathBuf| access(file, AccessFlags::X_OK).is_ok() && file.is_file();
    if name.contains('/') {
        return Some(PathBuf::from(name)).filter(runnable);
    }
    path.split(':').map(|folder| Path::new(".").join(folder).join(name)).find(runnable)
}
