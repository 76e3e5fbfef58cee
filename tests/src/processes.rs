//! Finding and signalling the processes that a test started, and no others.

use std::fs;
use std::path::Path;

pub use rustix::process::Signal;
use rustix::process::{Pid, PidfdFlags, pidfd_open, pidfd_send_signal};

/// The state letter of a process, as `ps` shows it, or `None` if there is no such process.
pub fn state(pid: u32) -> Option<char> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.chars().next()
}

/// Whether a process exists and has not exited.
pub fn is_alive(pid: u32) -> bool {
    state(pid).is_some_and(|state| !matches!(state, 'Z' | 'X'))
}

pub fn parent(pid: u32) -> Option<u32> {
    fs::read_to_string(format!("/proc/{pid}/stat")).ok()?.rsplit_once(") ")?.1.split(' ').nth(1)?.parse().ok()
}

/// A process's arguments, with spaces between them.
pub fn command_line(pid: u32) -> String {
    String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default()).replace('\0', " ")
}

/// Whether a process has `root`, a test's own temporary folder, in its arguments, its environment or
/// its working folder. Only what that test started can.
fn belongs(pid: u32, root: &Path) -> bool {
    let name = root.to_string_lossy();
    let mentions = |file| {
        fs::read(format!("/proc/{pid}/{file}"))
            .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(&*name))
    };
    pid != std::process::id()
        && (mentions("cmdline")
            || mentions("environ")
            || fs::read_link(format!("/proc/{pid}/cwd")).is_ok_and(|cwd| cwd.starts_with(root)))
}

/// The living processes of the test whose folder is `root`.
pub fn under(root: &Path) -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(|&pid| belongs(pid, root))
        .collect()
}

/// Signals a process if it belongs to the test whose folder is `root`, and returns whether it did.
pub fn signal(root: &Path, pid: u32, signal: Signal) -> bool {
    let pidfd = Pid::from_raw(pid as i32).and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok());
    pidfd.is_some_and(|pidfd| belongs(pid, root) && pidfd_send_signal(pidfd, signal).is_ok())
}
