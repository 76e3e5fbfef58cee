//! What the processes on either side of a sandbox's wall need of the kernel.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::Signal;
use rustix::mount::{MountFlags, mount_remount};

/// Has the kernel send this process `signal` when its parent dies.
pub fn on_parents_death(signal: Signal) -> io::Result<()> {
    Ok(nix::sys::prctl::set_pdeathsig(signal)?)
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
