//! Starting a program in a session of its own, with nothing inherited by accident.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;
use nix::unistd::{AccessFlags, access};

use crate::types::Process;
use crate::{os, portable};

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
    let mut actions = PosixSpawnFileActions::init()?;
    for (target, source) in (0..).zip(what.stdio) {
        actions.add_dup2(source.as_raw_fd(), target)?;
    }
    let mut attributes = PosixSpawnAttr::init()?;
    let new_session = PosixSpawnFlags::from_bits_retain(os::NEW_SESSION);
    attributes.set_flags(
        new_session | PosixSpawnFlags::POSIX_SPAWN_SETSIGDEF | PosixSpawnFlags::POSIX_SPAWN_SETSIGMASK,
    )?;
    attributes.set_sigmask(&SigSet::empty())?;
    attributes.set_sigdefault(&every_signal())?;
    let pid =
        posix_spawn(what.program, &actions, &attributes, &c_strings(what.argv)?, &c_strings(what.env)?)?;
    Ok(pid.as_raw().unsigned_abs())
}

/// As `spawn`, and cheaper where that can be done. The caller must have one thread, handle no signal, and ignore none but
/// SIGPIPE, unless it takes the portable ways. The child joins the `cgroup` whose list of processes is given.
pub(crate) fn spawn_leader<S: AsRef<OsStr>>(
    what: &Spawn<'_, S>,
    cgroup: Option<BorrowedFd<'_>>,
) -> io::Result<Process> {
    let program = CString::new(what.program.as_os_str().as_encoded_bytes())?;
    let (argv, env) = (c_strings(what.argv)?, c_strings(what.env)?);
    let bare = (!portable::is_forced_portable())
        .then(|| os::spawn_bare((&program, &argv, &env), what.stdio, cgroup));
    bare.flatten().unwrap_or_else(|| spawn(what).map(Process::of_child))
}

impl Process {
    /// A child that has not been reaped. macOS tells nothing of one that has exited already, and then it started no earlier
    /// than its parent.
    pub fn of_child(pid: u32) -> Self {
        let as_old_as_this =
            || Self { pid, start: Self::with_pid(std::process::id()).map_or(0, |own| own.start) };
        Self::with_pid(pid).unwrap_or_else(as_old_as_this)
    }
}

fn c_strings<S: AsRef<OsStr>>(words: &[S]) -> io::Result<Vec<CString>> {
    Ok(words.iter().map(|word| CString::new(word.as_ref().as_encoded_bytes())).collect::<Result<_, _>>()?)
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
    if name.contains('/') {
        return runnable(name.into());
    }
    path.split(':').map(|folder| Path::new(".").join(folder).join(name)).find_map(runnable)
}

/// `file`, if this user can execute it.
pub fn runnable(file: PathBuf) -> Option<PathBuf> {
    (access(&file, AccessFlags::X_OK).is_ok() && file.is_file()).then_some(file)
}

/// This process's environment, for a `Spawn`.
pub fn own_environment() -> impl Iterator<Item = OsString> {
    std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref()))
}
