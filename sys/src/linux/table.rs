//! The process table in /proc, and signals through pidfds.

use std::ffi::OsString;
use std::fs;
use std::io::Read;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use nix::sys::signal::Signal;
use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

use crate::files::numbered;
use crate::types::{Entry, Process};

/// One `open` and one `read`, since this is done for each process of a tree.
pub(super) fn read_stat(pid: u32) -> Option<Stat> {
    let mut line = [0; 1024];
    let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
    FromRead::from_read(&line[..length]).ok()
}

/// Whether it has exited, and only waits to be reaped. The first thread may exit before the others do.
pub(super) fn is_dead(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1
}

/// Of every living process but this one.
pub(super) fn other_stats() -> impl Iterator<Item = Stat> {
    let others = numbered("/proc").filter(|&pid| pid != std::process::id());
    others.filter_map(read_stat).filter(|stat| !is_dead(stat))
}

pub(super) fn process_of(stat: &Stat) -> Process {
    Process { pid: stat.pid.cast_unsigned(), start: stat.starttime }
}

impl Process {
    pub(super) fn stat(self) -> Option<Stat> {
        read_stat(self.pid).filter(|stat| stat.starttime == self.start)
    }

    pub(super) fn file(self, name: &str) -> PathBuf {
        format!("/proc/{}/{name}", self.pid).into()
    }
}

pub(crate) fn entry(pid: u32) -> Option<Entry> {
    read_stat(pid).map(|stat| Entry {
        process: process_of(&stat),
        parent: stat.ppid.cast_unsigned(),
        group: stat.pgrp.cast_unsigned(),
        session: stat.session.cast_unsigned(),
        is_dead: is_dead(&stat),
        is_stopped: stat.state == 'T',
        name: stat.comm,
    })
}

pub(crate) fn entries() -> impl Iterator<Item = Entry> {
    numbered("/proc").filter_map(entry)
}

/// Each as `NAME=value`.
pub fn environment(pid: u32) -> Vec<OsString> {
    let whole = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    whole
        .split(|&byte| byte == 0)
        .filter(|entry| !entry.is_empty())
        .map(|entry| OsString::from_vec(entry.into()))
        .collect()
}

pub fn shows_variables_of(pid: u32) -> bool {
    !environment(pid).is_empty()
}

/// Some containers refuse them. No signal is sent.
pub fn has_pidfds() -> bool {
    pidfd_open(rustix::process::getpid(), PidfdFlags::empty()).is_ok_and(|pidfd| {
        // SAFETY: signal 0 only asks for permission, and the call is given no memory. Rustix has no signal 0.
        unsafe { libc::syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), 0, 0_usize, 0) == 0 }
    })
}

/// The pidfd is opened before `is_meant` is asked: from then on it cannot come to mean another process.
pub fn signal_exactly(pid: i32, signals: &[Signal], is_meant: impl FnOnce() -> bool) {
    let Some(pidfd) = Pid::from_raw(pid).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()) else {
        return;
    };
    if is_meant() {
        let mut signals =
            signals.iter().filter_map(|&signal| rustix::process::Signal::from_named_raw(signal as i32));
        let _ = signals.try_for_each(|signal| pidfd_send_signal(&pidfd, signal));
    }
}
