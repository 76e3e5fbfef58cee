//! Keeping hold of descendants. A subreaper becomes the parent of every orphan below it, so none can slip away.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, io};

use nix::errno::Errno;
use procfs_core::process::Stat;

use super::process::{Process, is_dead, other_stats, read_stat};
use crate::paths_in;

/// Makes this process the parent of every orphan below it, under the name that `ps` is to show.
pub fn become_subreaper(name: &std::ffi::CStr) -> io::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(nix::sys::prctl::set_name(name)?)
}

/// This process's living children, or with `deep` all its descendants, parents first.
pub fn descendants(deep: bool) -> Vec<Process> {
    // Some kernels lack the `children` files, and there the whole table must be read.
    let table: Option<Vec<Stat>> =
        (!Path::new("/proc/thread-self/children").exists()).then(|| other_stats().collect());
    let listed = |parent: u32| -> Vec<Stat> {
        let threads = paths_in(format!("/proc/{parent}/task").as_ref());
        let lists: String =
            threads.filter_map(|thread| fs::read_to_string(thread.join("children")).ok()).collect();
        lists.split_ascii_whitespace().filter_map(|pid| read_stat(pid.parse().ok()?)).collect()
    };
    let children = |parent: u32| -> Vec<Process> {
        // A pid that was reused since it was listed has another parent.
        let parents = [parent, std::process::id()].map(u32::cast_signed);
        let is_child = |stat: &&Stat| parents.contains(&stat.ppid) && !is_dead(stat);
        table.clone().unwrap_or_else(|| listed(parent)).iter().filter(is_child).map(Process::of).collect()
    };
    let mut found = children(std::process::id());
    let mut seen: BTreeSet<Process> = found.iter().copied().collect();
    let mut next = 0;
    while let Some(&parent) = found.get(next).filter(|_| deep) {
        let its_children = children(parent.pid);
        if parent.stat().is_some() {
            found.extend(its_children.into_iter().filter(|&child| seen.insert(child)));
        }
        next += 1;
    }
    found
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
pub fn reap_any() -> Result<Option<(u32, ExitStatus, Usage)>, Errno> {
    // `__WALL` takes in the children that were cloned with no exit signal. Neither nix nor rustix has `wait4`.
    // SAFETY: an `rusage` is integers, so it is valid when zeroed, and both pointers are to locals.
    let (pid, status, used) = unsafe {
        let (mut status, mut used) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(-1, &raw mut status, libc::WNOHANG | libc::__WALL, &raw mut used), status, used)
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage =
        Usage { cpu: time(used.ru_utime) + time(used.ru_stime), peak_memory: used.ru_maxrss as u64 * 1024 };
    if pid == -1 && Errno::last() == Errno::ECHILD {
        return Err(Errno::ECHILD);
    }
    let has_exited = pid > 0 && (libc::WIFEXITED(status) || libc::WIFSIGNALED(status));
    Ok(has_exited.then(|| (pid.unsigned_abs(), ExitStatus::from_raw(status), usage)))
}
