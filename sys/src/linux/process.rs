//! Finding processes, and signalling only the ones that were meant.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, Signal, WaitOptions, pidfd_open, pidfd_send_signal};
use serde::{Deserialize, Serialize};

pub const HOW_TO_SIGNAL: &str =
    "use Linux 5.3 or later with /proc mounted; in a container, allow pidfd_open and pidfd_send_signal";

/// One process of this boot. A pid is reused; a pid with its start time is not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// In clock ticks since boot.
    pub start: u64,
}

/// A line of /proc/PID/stat.
#[derive(Debug, Clone, Copy)]
pub struct Stat {
    process: Process,
    pub parent: u32,
    pub session: u32,
    /// Its time on a CPU, and that of the children which it has reaped, with their page faults.
    pub own_ticks: u64,
    pub children_ticks: u64,
    pub children_faults: u64,
    pub working: bool,
    stopped: bool,
    /// It has exited, and only waits to be reaped.
    dead: bool,
}

impl Stat {
    fn read(pid: u32) -> Option<Self> {
        use std::io::Read;
        let mut line = [0; 1024];
        let length = fs::File::open(format!("/proc/{pid}/stat")).ok()?.read(&mut line).ok()?;
        Self::parse(pid, &line[..length])
    }

    fn parse(pid: u32, line: &[u8]) -> Option<Self> {
        // The name comes second, and may hold anything, brackets included.
        let after_name = line.iter().rposition(|&byte| byte == b')')? + 1;
        let fields: Vec<&str> =
            std::str::from_utf8(&line[after_name..]).ok()?.split_ascii_whitespace().take(20).collect();
        let state = *fields.first()?;
        let count = |index: usize| fields.get(index)?.parse::<u64>().ok();
        Some(Self {
            process: Process { pid, start: fields.get(19)?.parse().ok()? },
            parent: fields[1].parse().ok()?,
            session: fields[3].parse().ok()?,
            own_ticks: count(11)? + count(12)?,
            children_ticks: count(13)? + count(14)?,
            children_faults: count(8)?,
            working: matches!(state, "R" | "D"),
            stopped: state == "T",
            // The first thread may exit before the others do.
            dead: matches!(state, "Z" | "X") && matches!(fields[17], "0" | "1"),
        })
    }

    fn all() -> Vec<Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| Self::read(entry.file_name().to_str()?.parse().ok()?)).collect()
    }
}

impl Process {
    /// The process that has `pid` now. Unless it is the caller's own unreaped child, that may be a stranger.
    pub fn with_pid(pid: u32) -> Option<Self> {
        Stat::read(pid).map(|stat| stat.process)
    }

    pub fn stat(self) -> Option<Stat> {
        Stat::read(self.pid).filter(|stat| stat.process == self)
    }

    pub fn is_alive(self) -> bool {
        self.stat().is_some_and(|stat| !stat.dead)
    }

    pub fn is_stopped(self) -> bool {
        self.stat().is_some_and(|stat| stat.stopped)
    }

    /// The bytes of memory that it has mapped, shared or not.
    pub fn resident(self) -> u64 {
        let sizes = fs::read_to_string(format!("/proc/{}/statm", self.pid)).unwrap_or_default();
        sizes.split(' ').nth(1).and_then(|pages| pages.parse().ok()).unwrap_or(0)
            * rustix::param::page_size() as u64
    }

    /// As `resident`, with each shared page divided among those that share it, if that can be read.
    pub fn share_of_memory(self) -> u64 {
        let totals = fs::read_to_string(format!("/proc/{}/smaps_rollup", self.pid)).unwrap_or_default();
        let kib = totals
            .lines()
            .find_map(|line| line.strip_prefix("Pss:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok());
        kib.map_or_else(|| self.resident(), |kib| kib * 1024)
    }

    /// Asks it to exit. A stopped process would not hear, so it is continued too.
    pub fn terminate(self) {
        self.signal(&[Signal::TERM, Signal::CONT]);
    }

    /// Sends `signal`, and continues it so that it hears.
    pub fn tell(self, signal: Signal) {
        self.signal(&[signal, Signal::CONT]);
    }

    pub fn kill(self) {
        self.signal(&[Signal::KILL]);
    }

    pub fn resume(self) {
        self.signal(&[Signal::CONT]);
    }

    /// The pidfd is opened before the start time is checked: from then on it cannot come to mean another process.
    fn signal(self, signals: &[Signal]) {
        let pid = i32::try_from(self.pid).ok().filter(|&pid| pid > 1).and_then(Pid::from_raw);
        let Some(pidfd) = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()) else { return };
        if self.stat().is_some() {
            // It has gone, or it is not ours to signal and will be reported as a survivor.
            let _ = signals.iter().try_for_each(|&signal| pidfd_send_signal(&pidfd, signal));
        }
    }
}

/// What it means that `can_signal` failed.
pub fn cannot_signal(error: &std::io::Error) -> String {
    format!("pidfds or /proc do not work here ({error}), so workers cannot be stopped")
}

/// Whether this kernel has what `Process` needs to send a signal. None is sent.
pub fn can_signal() -> std::io::Result<()> {
    let pidfd = pidfd_open(rustix::process::getpid(), PidfdFlags::empty())?;
    // SAFETY: signal 0 only asks for permission, and the call is given no memory. Rustix has no signal 0.
    nix::errno::Errno::result(unsafe {
        libc::syscall(libc::SYS_pidfd_send_signal, std::os::fd::AsRawFd::as_raw_fd(&pidfd), 0, 0_usize, 0)
    })?;
    fs::metadata(format!("/proc/{}/stat", std::process::id())).map(drop)
}

/// Every living process but this one.
pub fn other_processes() -> impl Iterator<Item = Process> {
    let others = Stat::all().into_iter().filter(|stat| !stat.dead && stat.process.pid != std::process::id());
    others.map(|stat| stat.process)
}

/// The variables that a process was started with, or none if they cannot be read.
pub fn environment_of(pid: u32) -> BTreeMap<String, String> {
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let entries = environment.split(|&byte| byte == 0);
    let pairs = entries.filter_map(|entry| std::str::from_utf8(entry).ok()?.split_once('='));
    pairs.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// This process's living children, or with `deep` all its descendants, parents first.
pub fn descendants(deep: bool) -> Vec<Process> {
    // Some kernels lack the `children` files, and there the whole table must be read.
    let table = (!Path::new("/proc/thread-self/children").exists()).then(Stat::all);
    let children = |parent: u32| -> Vec<Stat> {
        let mut found = table.clone().unwrap_or_else(|| {
            let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
            let lists: Vec<String> = threads
                .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
                .collect();
            lists
                .iter()
                .flat_map(|list| list.split_ascii_whitespace())
                .filter_map(|pid| Stat::read(pid.parse().ok()?))
                .collect()
        });
        // A pid that was reused since it was listed has another parent.
        found.retain(|stat| (stat.parent == parent || stat.parent == std::process::id()) && !stat.dead);
        found
    };
    let mut found: Vec<Process> = children(std::process::id()).iter().map(|stat| stat.process).collect();
    let mut seen: BTreeSet<Process> = found.iter().copied().collect();
    let mut next = 0;
    while let Some(&parent) = found.get(next).filter(|_| deep) {
        let its_children = children(parent.pid);
        if parent.stat().is_some() {
            found.extend(its_children.iter().map(|stat| stat.process).filter(|&child| seen.insert(child)));
        }
        next += 1;
    }
    found
}

/// The living processes of a tree that has lost its keeper: those in `known`, those with `variable`
/// (`NAME=value`) in their environment, the rest of the session of `leader`, and all their descendants.
pub fn marked_processes(
    variable: &str,
    leader: Option<Process>,
    known: &BTreeSet<Process>,
) -> BTreeSet<Process> {
    let table: Vec<Stat> =
        Stat::all().into_iter().filter(|stat| !stat.dead && stat.process.pid != std::process::id()).collect();
    let carries = |pid: u32| {
        fs::read(format!("/proc/{pid}/environ"))
            .is_ok_and(|env| env.split(|&byte| byte == 0).any(|entry| entry == variable.as_bytes()))
    };
    let (mut found, mut rest): (Vec<Stat>, Vec<Stat>) = table.into_iter().partition(|stat| {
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

/// What a process used, along with the children that it waited for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Usage {
    pub cpu: Duration,
    /// In bytes: the most that any one of them held.
    pub peak_memory: u64,
}

/// What came of looking for a child that has exited.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reaped {
    Child(u32, ExitStatus, Usage),
    NoneYet,
    NoChildren,
}

/// Reaps one child, without waiting.
pub fn reap_any() -> Reaped {
    // `__WALL` takes in the children that were cloned with no exit signal. Neither nix nor rustix has `wait4`.
    // SAFETY: an `rusage` is integers, so it is valid when zeroed, and both pointers are to locals.
    let (pid, status, used) = unsafe {
        let (mut status, mut used) = (0, std::mem::zeroed::<libc::rusage>());
        (libc::wait4(-1, &raw mut status, libc::WNOHANG | libc::__WALL, &raw mut used), status, used)
    };
    let status = match pid {
        -1 if nix::errno::Errno::last() == nix::errno::Errno::ECHILD => return Reaped::NoChildren,
        1.. if libc::WIFEXITED(status) || libc::WIFSIGNALED(status) => ExitStatus::from_raw(status),
        _ => return Reaped::NoneYet,
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    let usage =
        Usage { cpu: time(used.ru_utime) + time(used.ru_stime), peak_memory: used.ru_maxrss as u64 * 1024 };
    Reaped::Child(pid.unsigned_abs(), status, usage)
}

/// Waits for a child of this process to exit, and reaps it.
pub fn reap(pid: u32) {
    let Some(pid) = i32::try_from(pid).ok().and_then(Pid::from_raw) else { return };
    while matches!(rustix::process::waitpid(Some(pid), WaitOptions::empty()), Err(Errno::INTR)) {}
}

/// Makes this process the parent of every orphan below it, under the name that `ps` is to show.
pub fn become_subreaper(name: &std::ffi::CStr) -> io::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(nix::sys::prctl::set_name(name)?)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(500))]

        #[test]
        fn stat_line_is_read_whatever_the_process_calls_itself(
            name in prop::string::bytes_regex(r"(?s-u)([() \nZ1]|.){0,15}").unwrap(),
            state in "[RSDTZX]",
            (parent, session, start) in any::<(u32, u32, u64)>(),
            threads in 1..3,
        ) {
            let rest = format!(") {state} {parent} 5 {session} 0 -1 9 1 0 0 0 2 3 0 0 20 0 {threads} 0 {start} 77 8\n");
            let line = [b"42 (", &name[..], rest.as_bytes()].concat();
            let stat = Stat::parse(42, &line).unwrap();
            prop_assert_eq!((stat.process, stat.parent, stat.session), (Process { pid: 42, start }, parent, session));
            prop_assert_eq!((stat.stopped, stat.dead), (state == "T", "ZX".contains(&state) && threads == 1));
            let before_start = line.len() - format!("{start} 77 8\n").len();
            prop_assert!((0..before_start).all(|cut| Stat::parse(42, &line[..cut]).is_none()));
        }
    }
}
