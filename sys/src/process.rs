//! Finding processes, and signalling only the ones that were meant.

use std::collections::BTreeMap;
use std::io;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::types::{Entry, Process};
use crate::{os, portable};

impl Process {
    /// The process that has `pid` now. Unless it is the caller's own unreaped child, that may be a stranger.
    pub fn with_pid(pid: u32) -> Option<Self> {
        os::entry(pid).map(|entry| entry.process)
    }

    fn entry(self) -> Option<Entry> {
        os::entry(self.pid).filter(|entry| entry.process == self)
    }

    pub fn is_alive(self) -> bool {
        self.entry().is_some_and(|entry| !entry.is_dead)
    }

    pub fn is_stopped(self) -> bool {
        self.entry().is_some_and(|entry| entry.is_stopped)
    }

    /// Its parent's pid and its session's id.
    pub fn parent_and_session(self) -> Option<(u32, u32)> {
        self.entry().map(|entry| (entry.parent, entry.session))
    }

    pub fn group(self) -> Option<u32> {
        self.entry().map(|entry| entry.group)
    }

    /// The short name of its program.
    pub fn name(self) -> String {
        self.entry().map(|entry| entry.name).unwrap_or_default()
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

    /// A signal that fails is passed over: the process has gone, or it is not ours to signal and will be reported as a survivor.
    pub fn signal(self, signals: &[Signal]) {
        let Some(pid) = i32::try_from(self.pid).ok().filter(|&pid| pid > 1) else { return };
        if has_pidfds() {
            return os::signal_exactly(pid, signals, || self.entry().is_some());
        }
        // Between this look and the signal, the pid could be reused only if all the others were given out first.
        if self.entry().is_some() {
            let _ = signals.iter().try_for_each(|&signal| kill(Pid::from_raw(pid), signal));
        }
    }
}

/// Whether a signal goes to a handle on one process, and not to a pid.
pub fn has_pidfds() -> bool {
    static WORK: std::sync::OnceLock<bool> = std::sync::OnceLock::new();
    *WORK.get_or_init(|| !portable::is_forced_portable() && os::has_pidfds())
}

/// Whether `Process` can tell one process from another here, as it must to send a signal. None is sent.
pub fn can_signal() -> io::Result<()> {
    os::entry(std::process::id())
        .map(drop)
        .ok_or_else(|| io::Error::other("the table of processes cannot be read"))
}

/// What it means that `can_signal` failed.
pub fn cannot_signal(error: &io::Error) -> String {
    format!("{error}, so workers cannot be stopped")
}

pub const HOW_TO_SIGNAL: &str = "on Linux, mount /proc";

/// Of every living process but this one.
pub(crate) fn other_entries() -> impl Iterator<Item = Entry> {
    os::entries().filter(|entry| entry.process.pid != std::process::id() && !entry.is_dead)
}

/// Every living process but this one.
pub fn other_processes() -> impl Iterator<Item = Process> {
    other_entries().map(|entry| entry.process)
}

/// The variables that a process was started with, or none if they cannot be read.
pub fn environment_of(pid: u32) -> BTreeMap<String, String> {
    let entries = os::environment(pid);
    let pairs = entries.iter().filter_map(|entry| entry.to_str()?.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

#[test]
fn process_is_found_whatever_it_calls_itself() {
    let folder = tempfile::tempdir().unwrap();
    let odd: &[u8] = if cfg!(target_os = "linux") { b") Z 1 (\n\xff) " } else { b") Z 1 (\n) " };
    let program = folder.path().join(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(odd));
    std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
    let mut child = std::process::Command::new(program).stdin(std::process::Stdio::piped()).spawn().unwrap();
    let entry = os::entry(child.id()).unwrap();
    child.wait().unwrap();
    assert_eq!(entry.parent, std::process::id());
    assert!(!entry.is_dead && !entry.process.is_alive());
}
