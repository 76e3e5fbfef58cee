//! What the processes on either side of a sandbox's wall need of the kernel.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{SigSet, Signal};
use rustix::mount::{MountFlags, mount_remount};
use rustix::process::{WaitOptions, wait};

/// Has the kernel send this process `signal` when its parent dies.
pub fn on_parents_death(signal: Signal) -> io::Result<()> {
    Ok(nix::sys::prctl::set_pdeathsig(signal)?)
}

/// Has this process's parent look at its children, though none has exited.
pub fn wake_parent() {
    let _ = nix::sys::signal::kill(nix::unistd::getppid(), Signal::SIGCHLD);
}

/// Root owns `/dev/null` and its like, and needs no capability to change their modes for the whole machine. So `command` gets
/// them on a mount of its own that is read-only, through which they can still be written to.
pub fn protect_devices(command: &mut Command) {
    let remount = || {
        // A root that may not do this is in a container, and those are not the machine's own.
        if unshare(CloneFlags::CLONE_NEWNS).is_ok() {
            let _ = mount_remount(c"/dev", MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID, c"");
        }
        Ok(())
    };
    // SAFETY: these are two system calls, which allocate nothing and so are safe between `fork` and `exec`.
    unsafe { command.pre_exec(remount) };
}

pub fn unblock_all_signals() -> io::Result<()> {
    Ok(SigSet::empty().thread_set_mask()?)
}

/// Waits for any child to exit. It is `None` once there is no child left.
pub fn wait_for_a_child() -> Option<(u32, ExitStatus)> {
    let any = WaitOptions::from_bits_retain(libc::__WALL.cast_unsigned());
    let (pid, status) = rustix::io::retry_on_intr(|| wait(any)).ok()??;
    Some((pid.as_raw_pid().unsigned_abs(), ExitStatus::from_raw(status.as_raw())))
}

/// Reaps the children that have exited, and returns whether any is left.
pub fn has_children() -> bool {
    loop {
        match super::subreaper::reap_any() {
            Ok(Some(_)) => {}
            outcome => return outcome.is_ok(),
        }
    }
}

/// The living child of the process `parent`, which must be a child of this one.
pub fn grandchild(parent: u32) -> Option<crate::Process> {
    let is_its_child =
        |process: &crate::Process| process.parent_and_session().is_some_and(|(its, _)| its == parent);
    super::subreaper::descendants(true).into_iter().find(is_its_child)
}
