//! A process with all that it starts.

use std::io;
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::linux::spawn::spawn_bare;
use crate::linux::subreaper::{Usage, descendants, reap_any};
use crate::{Process, Spawn};

/// A leader and its descendants. Every child of this process counts, so there can be one tree at a time.
/// An orphan stays in it only after [`become_subreaper`](crate::become_subreaper).
pub struct ProcessTree {
    pub leader: Process,
    pub usage: Usage,
    status: Option<ExitStatus>,
    /// The sum of the resident sizes when the shares were last measured.
    resident: u64,
}

impl ProcessTree {
    /// Starts a session leader as cheaply as can be. The caller must have one thread, handle no signal, and ignore
    /// none but SIGPIPE.
    pub fn spawn(what: &Spawn<'_, impl AsRef<std::ffi::OsStr>>) -> io::Result<Self> {
        spawn_bare(what).map(Self::led_by)
    }

    /// As `spawn`, for any caller. The child is returned for its pipes.
    pub fn spawn_command(command: &mut Command) -> io::Result<(Self, Child)> {
        let child = command.spawn()?;
        let leader = Process::with_pid(child.id()).unwrap_or(Process { pid: child.id(), start: 0 });
        Ok((Self::led_by(leader), child))
    }

    fn led_by(leader: Process) -> Self {
        Self { leader, status: None, usage: Usage::default(), resident: 0 }
    }

    /// Its living processes, parents first.
    pub fn processes(&self) -> Vec<Process> {
        descendants(true)
    }

    /// The leader while it lives, and the processes whose parents have exited.
    pub fn roots(&self) -> Vec<Process> {
        descendants(false)
    }

    /// Signals each of its processes, and returns them. One that is forked meanwhile may be missed.
    pub fn signal(&self, signal: Signal) -> Vec<Process> {
        self.processes().into_iter().inspect(|process| process.signal(&[signal])).collect()
    }

    /// Until the leader is reaped its pid is still its own, so this works even without pidfds.
    pub fn signal_leader(&self, signal: Signal) {
        let _ = self.status.is_none().then(|| kill(Pid::from_raw(self.leader.pid.cast_signed()), signal));
    }

    /// Reaps what has exited, and returns whether all of it is gone. Having no children is the proof.
    pub fn is_empty(&mut self) -> bool {
        while let Ok(reaped) = reap_any() {
            let Some((pid, status, used)) = reaped else { return false };
            self.usage.cpu += used.cpu;
            self.usage.peak_memory = self.usage.peak_memory.max(used.peak_memory);
            self.status = self.status.or((pid == self.leader.pid).then_some(status));
        }
        true
    }

    /// How the leader ended, once `is_empty` has reaped it.
    pub fn status(&self) -> Option<ExitStatus> {
        self.status
    }

    /// The kernel accounts for each process that is reaped, but not for how much memory they held together, so that
    /// is sampled. Returns how much it holds, if that is past `limit`.
    pub fn sample_memory(&mut self, limit: Option<u64>) -> Option<u64> {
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
