//! Finding processes, and signalling only the ones that were meant.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;

use nix::sys::signal::Signal;
use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, WaitOptions, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};

use crate::paths_in;

/// One process of this boot. A pid is reused; a pid with its start time is not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// In clock ticks since boot.
    pub start: u64,
}

/// One `open` and one `read`, since this is done for each process of a tree.
pub(crate) fn read_stat(pid: u32) -> Option<Stat> {
    let mut line = [0; 1024];
    let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
    FromRead::from_read(&line[..length]).ok()
}

/// Whether it has exited, and only waits to be reaped. The first thread may exit before the others do.
pub(crate) fn is_dead(stat: &Stat) -> bool {
    matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1
}

/// Of every living process but this one.
pub(crate) fn other_stats() -> impl Iterator<Item = Stat> {
    let others = numbered("/proc").filter(|&pid| pid != std::process::id());
    others.filter_map(read_stat).filter(|stat| !is_dead(stat))
}

/// The numbers among the names in a folder of /proc.
pub(crate) fn numbered<T: FromStr>(folder: impl AsRef<Path>) -> impl Iterator<Item = T> {
    paths_in(folder.as_ref()).filter_map(|path| path.file_name()?.to_str()?.parse().ok())
}

impl Process {
    /// The process that has `pid` now. Unless it is the caller's own unreaped child, that may be a stranger.
    pub fn with_pid(pid: u32) -> Option<Self> {
        read_stat(pid).as_ref().map(Self::of)
    }

    pub(crate) fn of(stat: &Stat) -> Self {
        Self { pid: stat.pid.cast_unsigned(), start: stat.starttime }
    }

    pub(crate) fn stat(self) -> Option<Stat> {
        read_stat(self.pid).filter(|stat| stat.starttime == self.start)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some_and(|stat| !is_dead(&stat))
    }

    pub fn is_stopped(self) -> bool {
        self.stat().is_some_and(|stat| stat.state == 'T')
    }

    /// Asks it to exit. A stopped process would not hear, so it is continued too.
    pub fn terminate(self) {
        self.signal(&[Signal::SIGTERM, Signal::SIGCONT]);
    }

    pub fn kill(self) {
        self.signal(&[Signal::SIGKILL]);
    }

    pub fn resume(self) {
        self.signal(&[Signal::SIGCONT]);
    }

    /// The pidfd is opened before the start time is checked: from then on it cannot come to mean another process.
    pub fn signal(self, signals: &[Signal]) {
        let pid = i32::try_from(self.pid).ok().filter(|&pid| pid > 1).and_then(Pid::from_raw);
        let Some(pidfd) = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()) else { return };
        if self.stat().is_some() {
            // It has gone, or it is not ours to signal and will be reported as a survivor.
            let mut signals =
                signals.iter().filter_map(|&signal| rustix::process::Signal::from_named_raw(signal as i32));
            let _ = signals.try_for_each(|signal| pidfd_send_signal(&pidfd, signal));
        }
    }
}

/// What it means that `can_signal` failed.
pub fn cannot_signal(error: &io::Error) -> String {
    format!("pidfds or /proc do not work here ({error}), so workers cannot be stopped")
}

pub const HOW_TO_SIGNAL: &str =
    "use Linux 5.3 or later with /proc mounted; in a container, allow pidfd_open and pidfd_send_signal";

/// Whether this kernel has what `Process` needs to send a signal. None is sent.
pub fn can_signal() -> io::Result<()> {
    let pidfd = pidfd_open(rustix::process::getpid(), PidfdFlags::empty())?;
    // SAFETY: signal 0 only asks for permission, and the call is given no memory. Rustix has no signal 0.
    nix::errno::Errno::result(unsafe {
        libc::syscall(libc::SYS_pidfd_send_signal, std::os::fd::AsRawFd::as_raw_fd(&pidfd), 0, 0_usize, 0)
    })?;
    fs::metadata(format!("/proc/{}/stat", std::process::id())).map(drop)
}

/// Every living process but this one.
pub fn other_processes() -> impl Iterator<Item = Process> {
    other_stats().map(|stat| Process::of(&stat))
}

/// The variables that a process was started with, or none if they cannot be read.
pub fn environment_of(pid: u32) -> BTreeMap<String, String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let entries = environment.split(|&byte| byte == 0);
    let pairs = entries.filter_map(|entry| std::str::from_utf8(entry).ok()?.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The living processes of a tree that has lost its keeper: those in `known`, those with `variable`
/// (`NAME=value`) in their environment, the rest of the session of `leader`, and all their descendants.
pub fn marked_processes(
    variable: &str,
    leader: Option<Process>,
    known: &BTreeSet<Process>,
) -> BTreeSet<Process> {
    let is_marked = |process: Process| {
        let has_variable =
            |env: Vec<u8>| env.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes());
        known.contains(&process)
            || Some(process) == leader
            || fs::read(process.file("environ")).is_ok_and(has_variable)
    };
    let (mut found, mut rest): (Vec<Stat>, Vec<Stat>) =
        other_stats().partition(|stat| is_marked(Process::of(stat)));
    let mut next = 0;
    while let Some(&Stat { pid, session, .. }) = found.get(next) {
        // A session's id cannot have been reused while a process that is surely ours is in it.
        let is_ours = leader.is_some_and(|leader| leader.pid.cast_signed() == session);
        found.extend(rest.extract_if(.., |other| other.ppid == pid || (is_ours && other.session == session)));
        next += 1;
    }
    found.iter().map(Process::of).collect()
}

/// Ends what [`marked_processes`] finds, and returns whether all of it is gone. Each process has `grace` to answer SIGTERM.
pub fn kill_marked(variable: &str, leader: Option<Process>, grace: std::time::Duration) -> bool {
    let (began, mut known) = (std::time::Instant::now(), BTreeSet::new());
    crate::wait_until(grace + std::time::Duration::from_secs(2), std::time::Duration::from_millis(10), || {
        let found = marked_processes(variable, leader, &known);
        match began.elapsed() < grace {
            true => found.difference(&known).for_each(|process| process.terminate()),
            false => found.iter().for_each(|process| process.kill()),
        }
        known = found;
        known.is_empty()
    })
}

/// Waits for a child of this process to exit, and reaps it.
pub fn reap(pid: u32) {
    let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return };
    while matches!(rustix::process::waitpid(Some(pid), WaitOptions::empty()), Err(Errno::INTR)) {}
}

#[test]
fn process_is_found_whatever_it_calls_itself() {
    let folder = tempfile::tempdir().unwrap();
    let name: &std::ffi::OsStr = std::os::unix::ffi::OsStrExt::from_bytes(b") Z 1 (\n\xff) ");
    let program = folder.path().join(name);
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut child = std::process::Command::new(program).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let stat = read_stat(child.id()).unwrap();
    child.wait().unwrap();
    assert_eq!(stat.ppid.cast_unsigned(), std::process::id());
    assert!(!is_dead(&stat) && !Process::of(&stat).is_alive());
}
