//! This process's children: waiting for them, and keeping hold of the orphans below it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::signal::{SigSet, Signal};
use rustix::process::{Pid, WaitOptions, wait};

use crate::types::Process;
use crate::{os, portable};

/// Once this process answers for the orphans below it: whether the kernel makes it their parent.
static IS_A_SUBREAPER: OnceLock<bool> = OnceLock::new();

/// From now on, a [`ProcessTree`](crate::ProcessTree) keeps the processes whose parents have exited. `name` is for `ps`.
pub fn answer_for_orphans(name: &std::ffi::CStr) {
    os::set_name(name);
    IS_A_SUBREAPER.get_or_init(|| !portable::is_forced_portable() && os::become_subreaper());
}

/// Whether orphans have to be searched for, and no signal tells when one exits.
pub(crate) fn has_to_search() -> bool {
    IS_A_SUBREAPER.get() == Some(&false)
}

/// Waits for a child of this process to exit, and reaps it.
pub fn reap(pid: u32) {
    let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return };
    while matches!(rustix::process::waitpid(Some(pid), WaitOptions::empty()), Err(rustix::io::Errno::INTR)) {}
}

/// What some processes have used.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub cpu: Duration,
    /// In bytes.
    pub peak_memory: u64,
}

/// Reaps one child if any has exited, and fails if there are no children. The usage covers the children that it waited
/// for, and the memory is the most that any one of them held.
pub(crate) fn reap_any() -> Result<Option<(u32, ExitStatus, Usage)>, Errno> {
    // Neither nix nor rustix has `wait4`.
    // SAFETY: an `rusage` is integers, so it is valid when zeroed, and both pointers are to locals.
    let (pid, status, used) = unsafe {
        let (mut status, mut used) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(-1, &raw mut status, libc::WNOHANG | os::ANY_CHILD, &raw mut used), status, used)
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage = Usage {
        cpu: time(used.ru_utime) + time(used.ru_stime),
        peak_memory: used.ru_maxrss as u64 * os::MAXRSS_UNIT,
    };
    if pid == -1 && Errno::last() == Errno::ECHILD {
        return Err(Errno::ECHILD);
    }
    let has_exited = pid > 0 && (libc::WIFEXITED(status) || libc::WIFSIGNALED(status));
    Ok(has_exited.then(|| (pid.unsigned_abs(), ExitStatus::from_raw(status), usage)))
}

/// Has this process's parent look at its children, though none has exited.
pub fn wake_parent() {
    let _ = nix::sys::signal::kill(nix::unistd::getppid(), Signal::SIGCHLD);
}

/// Has `command` start with no signal blocked, and lead a process group, so that its `kill 0` reaches nothing else. With
/// `own_session` it also loses the caller's terminal, into which it could type.
pub fn start_afresh(command: &mut std::process::Command, own_session: bool) {
    let afresh = move || {
        if own_session { rustix::process::setsid().map(drop) } else { rustix::process::setpgid(None, None) }?;
        unblock_all_signals()
    };
    // SAFETY: these are two system calls, which allocate nothing and so are safe between `fork` and `exec`.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, afresh) };
}

pub fn unblock_all_signals() -> io::Result<()> {
    Ok(SigSet::empty().thread_set_mask()?)
}

/// Waits for any child to exit. It is `None` once there is no child left.
pub fn wait_for_a_child() -> Option<(u32, ExitStatus)> {
    let any = WaitOptions::from_bits_retain(os::ANY_CHILD.cast_unsigned());
    let (pid, status) = rustix::io::retry_on_intr(|| wait(any)).ok()??;
    Some((pid.as_raw_pid().unsigned_abs(), ExitStatus::from_raw(status.as_raw())))
}

/// Reaps the children that have exited, and returns whether any is left.
pub fn has_children() -> bool {
    loop {
        match reap_any() {
            Ok(Some(_)) => {}
            outcome => return outcome.is_ok(),
        }
    }
}

/// The living child of the process `parent`, which must be a child of this one.
pub fn grandchild(parent: u32) -> Option<Process> {
    let is_its_child = |process: &Process| process.parent_and_session().is_some_and(|(its, _)| its == parent);
    os::descendants(true).into_iter().find(is_its_child)
}
