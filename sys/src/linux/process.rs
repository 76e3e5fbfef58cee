//! Finding processes, and signalling only the ones that were meant.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::str::FromStr;

use nix::sys::signal::Signal;
use procfs_core::FromRead;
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

/// What is used of /proc/PID/stat.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Stat {
    pub process: Process,
    pub parent: u32,
    pub session: u32,
    stopped: bool,
    /// It has exited, and only waits to be reaped.
    pub dead: bool,
}

/// One `open` and one `read`, since this is done for each process of a tree.
pub(crate) fn read_stat(pid: u32) -> Option<procfs_core::process::Stat> {
    let mut line = [0; 1024];
    let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
    FromRead::from_read(&line[..length]).ok()
}

impl Stat {
    pub fn read(pid: u32) -> Option<Self> {
        let stat = read_stat(pid)?;
        Some(Self {
            process: Process { pid, start: stat.starttime },
            parent: stat.ppid.try_into().ok()?,
            session: stat.session.try_into().ok()?,
            stopped: stat.state == 'T',
            // The first thread may exit before the others do.
            dead: matches!(stat.state, 'Z' | 'X') && stat.num_threads <= 1,
        })
    }

    /// Of every living process but this one.
    pub fn others() -> Vec<Self> {
        let all = numbered("/proc").filter(|&pid| pid != std::process::id()).filter_map(Self::read);
        all.filter(|stat| !stat.dead).collect()
    }
}

/// The numbers among the names in a folder of /proc.
pub(crate) fn numbered<T: FromStr>(folder: impl AsRef<Path>) -> impl Iterator<Item = T> {
    paths_in(folder.as_ref()).filter_map(|path| path.file_name()?.to_str()?.parse().ok())
}

impl Process {
    /// The process that has `pid` now. Unless it is the caller's own unreaped child, that may be a stranger.
    pub fn with_pid(pid: u32) -> Option<Self> {
        Stat::read(pid).map(|stat| stat.process)
    }

    pub(crate) fn stat(self) -> Option<Stat> {
        Stat::read(self.pid).filter(|stat| stat.process == self)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some_and(|stat| !stat.dead)
    }

    pub fn is_stopped(self) -> bool {
        self.stat().is_some_and(|stat| stat.stopped)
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
    Stat::others().into_iter().map(|stat| stat.process)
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
    let carries = |pid: u32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|env| env.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes()))
    };
    let (mut found, mut rest): (Vec<Stat>, Vec<Stat>) = Stat::others().into_iter().partition(|stat| {
        known.contains(&stat.process) || Some(stat.process) == leader || carries(stat.process.pid)
    });
    let mut next = 0;
    while let Some(&ours) = found.get(next) {
        // A session's id cannot have been reused while a process that is surely ours is in it.
        let session = leader.map(|leader| leader.pid).filter(|&leader| leader == ours.session);
        found.extend(
            rest.extract_if(.., |other| other.parent == ours.process.pid || Some(other.session) == session),
        );
        next += 1;
    }
    found.iter().map(|stat| stat.process).collect()
}

/// Waits for a child of this process to exit, and reaps it.
pub fn reap(pid: u32) {
    let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return };
    while matches!(rustix::process::waitpid(Some(pid), WaitOptions::empty()), Err(Errno::INTR)) {}
}

#[test]
fn process_is_found_whatever_it_calls_itself() {
    let folder = tempfile::tempdir().unwrap();
    let program =
        folder.path().join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b") Z 1 (\n\xff) "));
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut child = std::process::Command::new(program).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let stat = Stat::read(child.id()).unwrap();
    child.wait().unwrap();
    assert_eq!((stat.parent, stat.dead, stat.process.is_alive()), (std::process::id(), false, false));
}
