//! Finding and signalling the processes that a test started, and no others.

use std::path::{Path, PathBuf};

pub use rustix::process::Signal;
pub use system::{command_line, parent, state};

/// Whether a process exists and has not exited.
pub fn is_alive(pid: u32) -> bool {
    state(pid).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

/// Whether a process has `root`, a test's own temporary folder, in its arguments, its environment or
/// its working folder. Only what that test started can.
fn belongs(pid: u32, root: &Path) -> bool {
    let name = root.to_string_lossy();
    pid != std::process::id()
        && (command_line(pid).contains(&*name)
            || system::environment(pid).contains(&*name)
            || system::folder(pid).is_some_and(|cwd: PathBuf| cwd.starts_with(root)))
}

/// The living processes of the test whose folder is `root`.
pub fn under(root: &Path) -> Vec<u32> {
    system::pids().into_iter().filter(|&pid| belongs(pid, root)).collect()
}

/// Signals a process if it belongs to the test whose folder is `root`, and returns whether it did.
pub fn signal(root: &Path, pid: u32, signal: Signal) -> bool {
    rustix::process::Pid::from_raw(pid as i32)
        .is_some_and(|id| system::signal_if(id, signal, || belongs(pid, root)))
}

#[cfg(target_os = "linux")]
mod system {
    use std::fs;

    use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

    fn read(pid: u32, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default())
            .replace('\0', " ")
    }

    /// The state letter of a process, as `ps` shows it, or `None` if there is no such process.
    pub fn state(pid: u32) -> Option<char> {
        read(pid, "stat").rsplit_once(") ")?.1.chars().next()
    }

    pub fn parent(pid: u32) -> Option<u32> {
        read(pid, "stat").rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
    }

    /// A process's arguments, with a space after each.
    pub fn command_line(pid: u32) -> String {
        read(pid, "cmdline")
    }

    pub fn environment(pid: u32) -> String {
        read(pid, "environ")
    }

    pub fn folder(pid: u32) -> Option<std::path::PathBuf> {
        fs::read_link(format!("/proc/{pid}/cwd")).ok()
    }

    pub fn pids() -> Vec<u32> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn signal_if(pid: Pid, signal: Signal, is_meant: impl FnOnce() -> bool) -> bool {
        pidfd_open(pid, PidfdFlags::empty())
            .is_ok_and(|pidfd| is_meant() && pidfd_send_signal(pidfd, signal).is_ok())
    }
}

#[cfg(target_os = "macos")]
mod system {
    use rustix::process::Signal;
    use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

    fn read(which: ProcessesToUpdate<'_>, what: ProcessRefreshKind) -> System {
        let mut system = System::new().expect("the process table can be read");
        system.refresh_processes_specifics(which, true, what);
        system
    }

    fn ask<T>(pid: u32, look: impl FnOnce(&Process) -> Option<T>) -> Option<T> {
        let pid = Pid::from_u32(pid);
        read(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::everything()).process(pid).and_then(look)
    }

    fn words(words: &[std::ffi::OsString]) -> Option<String> {
        Some(words.iter().map(|word| format!("{} ", word.display())).collect())
    }

    pub fn state(pid: u32) -> Option<char> {
        ask(pid, |found| {
            Some(match found.status() {
                ProcessStatus::Zombie => 'Z',
                ProcessStatus::Stop => 'T',
                _ => 'S',
            })
        })
    }

    pub fn parent(pid: u32) -> Option<u32> {
        ask(pid, |found| found.parent().map(Pid::as_u32))
    }

    pub fn command_line(pid: u32) -> String {
        ask(pid, |found| words(found.cmd())).unwrap_or_default()
    }

    pub fn environment(pid: u32) -> String {
        ask(pid, |found| words(found.environ())).unwrap_or_default()
    }

    pub fn folder(pid: u32) -> Option<std::path::PathBuf> {
        ask(pid, |found| found.cwd().map(Into::into))
    }

    pub fn pids() -> Vec<u32> {
        read(ProcessesToUpdate::All, ProcessRefreshKind::nothing())
            .processes()
            .keys()
            .map(|pid| pid.as_u32())
            .collect()
    }

    pub fn signal_if(pid: rustix::process::Pid, signal: Signal, is_meant: impl FnOnce() -> bool) -> bool {
        is_meant() && rustix::process::kill_process(pid, signal).is_ok()
    }
}
