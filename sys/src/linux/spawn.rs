//! Starting a program in a session of its own, with nothing inherited by accident.

use std::ffi::{CString, OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use nix::sched::{CloneFlags, clone};
use nix::spawn::{PosixSpawnAttr, PosixSpawnFileActions, PosixSpawnFlags, posix_spawn};
use nix::sys::signal::SigSet;
use nix::unistd::{AccessFlags, access};

use super::machine::time_since_boot;
use super::process::{Process, reap};

/// This very program, even after its file has been replaced or deleted.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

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

/// As `spawn`, for a process that has one thread, handles no signal and ignores none but SIGPIPE.
///
/// `posix_spawn` cannot know that, and makes some seventy system calls for each start to be sure.
pub fn spawn_bare<S: AsRef<OsStr>>(
    what: &Spawn<'_, S>,
    cgroup: Option<BorrowedFd<'_>>,
) -> io::Result<Process> {
    let pointers = |words: &[CString]| {
        words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect::<Vec<_>>()
    };
    let program = CString::new(what.program.as_os_str().as_encoded_bytes())?;
    let (argv, env) = (c_strings(what.argv)?, c_strings(what.env)?);
    let (argv_pointers, env_pointers) = (pointers(&argv), pointers(&env));
    let (stdio, unblocked, failure) =
        (what.stdio.map(|fd| fd.as_raw_fd()), SigSet::empty(), AtomicI32::new(0));
    let child = || {
        // SAFETY: these are bare system calls, on strings and null-ended arrays that outlive them.
        unsafe {
            if libc::setsid() >= 0
                && cgroup.is_none_or(|procs| libc::write(procs.as_raw_fd(), c"0".as_ptr().cast(), 1) == 1)
                && (0..).zip(stdio).all(|(target, source)| libc::dup2(source, target) >= 0)
            {
                libc::signal(libc::SIGPIPE, libc::SIG_DFL);
                libc::sigprocmask(libc::SIG_SETMASK, unblocked.as_ref(), std::ptr::null_mut());
                libc::execve(program.as_ptr(), argv_pointers.as_ptr(), env_pointers.as_ptr());
            }
        }
        failure.store(Errno::last_raw(), Ordering::SeqCst);
        127
    };
    let (mut stack, before) = ([0; 16 * 1024], clock_ticks());
    let flags = CloneFlags::CLONE_VM | CloneFlags::CLONE_VFORK;
    // SAFETY: the child borrows this memory only while its one thread is suspended, which is until the
    // child has called `execve` or returned. It allocates nothing, cannot panic, and needs little stack.
    let pid =
        unsafe { clone(Box::new(child), &mut stack, flags, Some(libc::SIGCHLD)) }?.as_raw().unsigned_abs();
    match failure.load(Ordering::SeqCst) {
        // Its start time is the tick in which it was made. Only if that is in doubt is /proc asked.
        0 if clock_ticks() == before => Ok(Process { pid, start: before }),
        0 => Ok(Process::with_pid(pid).unwrap_or(Process { pid, start: before })),
        errno => {
            reap(pid);
            Err(io::Error::from_raw_os_error(errno))
        }
    }
}

fn clock_ticks() -> u64 {
    (time_since_boot().as_nanos() * u128::from(rustix::param::clock_ticks_per_second()) / 1_000_000_000)
        as u64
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
