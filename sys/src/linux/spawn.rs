//! The cheapest way to start a worker.

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::sync::atomic::{AtomicI32, Ordering};

use nix::errno::Errno;
use nix::sched::{CloneFlags, clone};
use nix::sys::signal::SigSet;
use nix::time::clock_gettime;

use super::machine::SINCE_BOOT;
use super::table::entry;
use crate::types::Process;

pub const NEW_SESSION: i32 = libc::POSIX_SPAWN_SETSID as i32;

/// Starts a session leader, for a process that has one thread, handles no signal and ignores none but SIGPIPE.
///
/// `posix_spawn` cannot know that, and makes some seventy system calls for each start to be sure.
pub fn spawn_bare(
    (program, argv, env): (&CString, &[CString], &[CString]),
    stdio: [BorrowedFd<'_>; 3],
    cgroup: Option<BorrowedFd<'_>>,
) -> Option<io::Result<Process>> {
    let pointers = |words: &[CString]| {
        words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect::<Vec<_>>()
    };
    let (argv_pointers, env_pointers) = (pointers(argv), pointers(env));
    let (stdio, unblocked, failure) = (stdio.map(|fd| fd.as_raw_fd()), SigSet::empty(), AtomicI32::new(0));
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
    let cloned = unsafe { clone(Box::new(child), &mut stack, flags, Some(libc::SIGCHLD)) };
    Some(cloned.map_err(io::Error::from).and_then(|child| {
        let pid = child.as_raw().unsigned_abs();
        match failure.load(Ordering::SeqCst) {
            // Its start time is the tick in which it was made. Only if that is in doubt is /proc asked.
            0 if clock_ticks() == before => Ok(Process { pid, start: before }),
            0 => Ok(entry(pid).map_or(Process { pid, start: before }, |entry| entry.process)),
            errno => {
                while nix::sys::wait::waitpid(child, None) == Err(Errno::EINTR) {}
                Err(io::Error::from_raw_os_error(errno))
            }
        }
    }))
}

fn clock_ticks() -> u64 {
    let since_boot = clock_gettime(SINCE_BOOT).map(std::time::Duration::from).unwrap_or_default();
    (since_boot.as_nanos() * u128::from(rustix::param::clock_ticks_per_second()) / 1_000_000_000) as u64
}
