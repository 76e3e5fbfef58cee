//! A process with all that it starts.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::children::{Usage, has_to_search, reap_any};
use crate::spawn::spawn_leader;
use crate::{Cgroup, CgroupLimits, Family, Process, Spawn, os};

/// What marks the processes of a tree that was given no mark.
const OWN_MARK: &str = "DROVER_TREE";
const SEARCH_EVERY: Duration = Duration::from_millis(50);

/// A leader and its descendants. Every child of this process counts, so there can be one tree at a time.
/// It is started `within` a cgroup if there is one to be had.
/// An orphan stays in it only after [`answer_for_orphans`](crate::answer_for_orphans).
pub struct ProcessTree {
    pub leader: Process,
    pub usage: Usage,
    status: Option<ExitStatus>,
    /// The sum of the resident sizes when the shares were last measured.
    resident: u64,
    cgroup: Option<Cgroup>,
    /// At the last sample, if its cgroup was full then.
    rereads: Option<u64>,
    /// Where there is no subreaper, its processes are searched for.
    family: Option<RefCell<Family>>,
}

impl ProcessTree {
    /// Starts a session leader as cheaply as can be. The caller must have one thread, handle no signal, and ignore
    /// none but SIGPIPE. `mark` is one of the variables, which no other tree has.
    pub fn spawn(
        what: &Spawn<'_, impl AsRef<std::ffi::OsStr>>,
        mark: &str,
        within: Option<(Cgroup, CgroupLimits)>,
    ) -> io::Result<Self> {
        Self::start(within, mark.into(), |procs| {
            Ok((spawn_leader(what, procs.as_ref().map(AsFd::as_fd))?, ()))
        })
        .map(|(tree, ())| tree)
    }

    /// As `spawn`, for any caller. The child is returned for its pipes.
    pub fn spawn_command(
        command: &mut Command,
        within: Option<(Cgroup, CgroupLimits)>,
    ) -> io::Result<(Self, Child)> {
        let mark = has_to_search().then(|| format!("{:x}", crate::random()));
        command.envs(mark.iter().map(|mark| (OWN_MARK, mark)));
        Self::start(within, format!("{OWN_MARK}={}", mark.unwrap_or_default()), |procs| {
            if let Some(mut procs) = procs {
                // SAFETY: it is one system call, which is safe between `fork` and `exec`.
                unsafe { command.pre_exec(move || procs.write_all(b"0")) };
            }
            let child = command.spawn()?;
            Ok((Process::of_child(child.id()), child))
        })
    }

    fn start<T>(
        within: Option<(Cgroup, CgroupLimits)>,
        mark: String,
        spawn: impl FnOnce(Option<File>) -> io::Result<(Process, T)>,
    ) -> io::Result<(Self, T)> {
        let procs = within.as_ref().map(|(cgroup, limits)| cgroup.make(*limits)).transpose();
        let cgroup = within.map(|(cgroup, _)| cgroup);
        let (leader, more) = procs.and_then(spawn).inspect_err(|_| cgroup.iter().for_each(Cgroup::remove))?;
        let family = has_to_search().then(|| Family::new(leader, mark).into());
        Ok((
            Self {
                leader,
                family,
                status: None,
                usage: Usage::default(),
                resident: 0,
                cgroup,
                rereads: None,
            },
            more,
        ))
    }

    pub fn cgroup(&self) -> Option<&Cgroup> {
        self.cgroup.as_ref()
    }

    /// Whether its processes are searched for, since there is no subreaper to keep hold of them.
    pub fn is_searched(&self) -> bool {
        self.family.is_some()
    }

    /// Its living processes, parents first.
    pub fn processes(&self) -> Vec<Process> {
        self.family.as_ref().map_or_else(|| os::descendants(true), |family| family.borrow_mut().members())
    }

    /// The leader while it lives, and the processes whose parents have exited.
    pub fn roots(&self) -> Vec<Process> {
        if self.family.is_none() {
            return os::descendants(false);
        }
        let all = self.processes();
        let is_an_orphan = |process: &Process| {
            process
                .parent_and_session()
                .is_some_and(|(parent, _)| all.iter().all(|other| other.pid != parent))
        };
        all.iter().copied().filter(is_an_orphan).collect()
    }

    /// How soon `is_empty` has to be asked again, if no signal is going to tell of the next exit.
    pub fn ask_again_in(&self) -> Option<Duration> {
        self.family.as_ref().and(self.status).map(|_| SEARCH_EVERY)
    }

    /// Signals each of its processes, and returns them. One that is forked meanwhile may be missed.
    pub fn signal(&self, signal: Signal) -> Vec<Process> {
        let signalled = self.processes().into_iter().inspect(|process| process.signal(&[signal])).collect();
        self.cgroup.iter().filter(|_| signal == Signal::SIGKILL).for_each(Cgroup::kill);
        signalled
    }

    /// Until the leader is reaped its pid is still its own, so this works even without pidfds.
    pub fn signal_leader(&self, signal: Signal) {
        let _ = self.status.is_none().then(|| kill(Pid::from_raw(self.leader.pid.cast_signed()), signal));
    }

    /// Reaps what has exited, and returns whether all of it is gone. For a subreaper, having no children is the proof.
    pub fn is_empty(&mut self) -> bool {
        while let Ok(reaped) = reap_any() {
            let Some((pid, status, used)) = reaped else { return false };
            self.usage.cpu += used.cpu;
            self.usage.peak_memory = self.usage.peak_memory.max(used.peak_memory);
            self.status = self.status.or((pid == self.leader.pid).then_some(status));
        }
        self.usage.cpu = self.cgroup().and_then(Cgroup::cpu).unwrap_or(self.usage.cpu);
        self.family.is_none() || self.processes().is_empty()
    }

    /// How the leader ended, once `is_empty` has reaped it.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    /// The kernel accounts for each process that is reaped, but not for how much memory they held together, so that
    /// is sampled. Returns how much it holds, if that is past `limit`.
    pub fn sample_memory(&mut self, limit: Option<u64>) -> Option<u64> {
        let before = std::mem::replace(
            &mut self.rereads,
            limit.and_then(|_| self.cgroup.as_ref()?.rereads_at_its_limit()),
        );
        if before.is_some() && self.rereads > before {
            return limit;
        }
        let tree = self.processes();
        let resident: u64 = tree.iter().map(|process| process.resident()).sum();
        // That counts a shared page once for each process. Measuring shares is slow, so it is done only when it could matter.
        if resident <= self.resident + self.resident / 50 && limit.is_none_or(|limit| resident <= limit) {
            return None;
        }
        self.resident = resident;
        let held: u64 = tree.iter().map(|process| process.share_of_memory()).sum();
        self.usage.peak_memory = self.usage.peak_memory.max(held);
        limit.filter(|&limit| held > limit).map(|_| held)
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.cgroup.iter().for_each(Cgroup::remove);
    }
}
