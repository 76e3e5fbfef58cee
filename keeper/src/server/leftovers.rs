//! The processes that a worker leaves behind when it exits. They may still be writing its output, so they get
//! time to finish. Only one that has detached, with a session of its own and neither of the run's outputs, gets none.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use board::{Leftover, text};
use logs::Secrets;
use sys::{Activity, Process, ProcessTree};

/// A process that is about to detach has usually done so by the first look after the exit.
const SCAN_EVERY: Duration = Duration::from_millis(200);
const REPORT_EVERY: Duration = Duration::from_secs(5);
/// Telling busy from idle takes a while, however short the grace is.
const SHORTEST_GRACE: Duration = Duration::from_millis(200);
/// An idle server wakes for its timers, and may read a small file when it does.
const BUSY_SHARE_OF_A_CPU: u32 = 10;
const BUSY_BYTES_READ: u64 = 64 << 10;
const MOST_NAMED: usize = 20;
const COMMAND_BYTES: usize = 200;

pub struct Leftovers {
    /// The inodes of the worker's stdout and stderr.
    outputs: Vec<u64>,
    secrets: Secrets,
    /// The leader's process group is then the sandbox itself, which goes with the last process in it.
    is_confined: bool,
    pub until: Instant,
    scan_at: Instant,
    /// Busy or idle is judged over the second half of the grace, by when a server has finished starting.
    sample_at: Option<Instant>,
    sample: (Instant, BTreeMap<Process, Activity>),
    /// One of them has written to the run's outputs since the sample.
    has_written: bool,
    awaited: Vec<Process>,
    reported: (Instant, Vec<Process>),
    /// Those that have had SIGTERM.
    terminated: BTreeSet<Process>,
    /// Until the wait ends, only the detached ones.
    pub stopped: Stopped,
}

/// The processes that had to be stopped: the first few, and how many there were in all.
#[derive(Default)]
pub struct Stopped {
    pub named: Vec<Leftover>,
    pub count: usize,
}

impl Leftovers {
    pub fn new(
        tree: &ProcessTree,
        outputs: Vec<u64>,
        secrets: Secrets,
        grace: Duration,
        is_confined: bool,
    ) -> Self {
        let (now, grace) = (Instant::now(), grace.max(SHORTEST_GRACE));
        let mut leftovers = Self {
            outputs,
            secrets,
            is_confined,
            until: now + grace,
            scan_at: now,
            sample_at: Some(now + grace / 2),
            sample: (now, BTreeMap::new()),
            has_written: false,
            awaited: Vec::new(),
            reported: (now + SCAN_EVERY, Vec::new()),
            terminated: BTreeSet::new(),
            stopped: Stopped::default(),
        };
        leftovers.scan(tree, now);
        leftovers.take_sample(now);
        leftovers
    }

    pub fn note_output(&mut self) {
        self.has_written = true;
    }

    pub fn deadline(&self) -> Instant {
        self.sample_at.unwrap_or(self.until).min(self.scan_at)
    }

    /// Looks again if that is due. Returns whether the wait is over.
    pub fn advance(&mut self, tree: &ProcessTree, now: Instant) -> bool {
        if self.deadline() <= now {
            self.scan(tree, now);
        }
        if self.sample_at.take_if(|at| *at <= now).is_some() {
            self.take_sample(now);
        }
        // A process is invisible for a moment as its parent exits, so one empty look proves too little.
        if self.awaited.is_empty() {
            self.scan(tree, now);
        }
        self.awaited.is_empty() || self.until <= now
    }

    /// Those that are waited for, when that is news.
    pub fn report(&mut self, now: Instant) -> Option<Vec<Leftover>> {
        (self.reported.0 <= now && self.reported.1 != self.awaited).then(|| {
            self.reported = (now + REPORT_EVERY, self.awaited.clone());
            self.awaited.iter().take(MOST_NAMED).map(|&process| self.describe(process, false)).collect()
        })
    }

    /// Ends the wait. Returns what has to be stopped, the busy first, and the processes that have had SIGTERM.
    pub fn end(&mut self, tree: &ProcessTree) -> (Stopped, BTreeSet<Process>) {
        self.scan(tree, Instant::now());
        let mut stopped: Vec<Leftover> =
            self.awaited.iter().map(|&process| self.describe(process, self.is_busy(process))).collect();
        stopped.sort_by_key(|leftover| !leftover.busy);
        let count = stopped.len() + self.stopped.count;
        stopped.append(&mut self.stopped.named);
        stopped.truncate(MOST_NAMED);
        (Stopped { named: stopped, count }, std::mem::take(&mut self.terminated))
    }

    fn scan(&mut self, tree: &ProcessTree, now: Instant) {
        self.scan_at = now + SCAN_EVERY;
        let mut pids = BTreeSet::new();
        self.awaited.clear();
        let is_confined = self.is_confined;
        for process in tree
            .processes()
            .into_iter()
            .filter(|process| !is_confined || process.group() != Some(tree.leader.pid))
        {
            let Some((parent, session)) = process.parent_and_session() else { continue };
            // Parents come first. One that is waited for may itself be waiting for its child.
            if session == tree.leader.pid || pids.contains(&parent) || process.holds_pipe(&self.outputs) {
                pids.insert(process.pid);
                self.awaited.push(process);
            } else if self.terminated.insert(process) {
                self.stopped.count += 1;
                if self.stopped.named.len() < MOST_NAMED {
                    self.stopped.named.push(self.describe(process, false));
                }
                process.terminate();
            }
        }
    }

    fn take_sample(&mut self, now: Instant) {
        let each = self.awaited.iter().filter_map(|&process| Some((process, process.activity()?)));
        (self.sample, self.has_written) = ((now, each.collect()), false);
    }

    /// Whether it has written, computed, read in earnest or used the network since the sample, or has input waiting.
    fn is_busy(&self, process: Process) -> bool {
        let Some(now) = process.activity() else { return false };
        let (sampled_at, sample) = &self.sample;
        let before = sample.get(&process).copied().unwrap_or_default();
        let cpu = now.cpu.saturating_sub(before.cpu);
        // Each program that a loop starts reads its libraries, even if it only sleeps.
        let read_itself = now.children_faults == before.children_faults
            && now.bytes_read >= before.bytes_read + BUSY_BYTES_READ;
        // The kernel counts in hundredths of a second, so one of those may be no more than a wake-up.
        let computed = cpu > (sampled_at.elapsed() / BUSY_SHARE_OF_A_CPU).max(Duration::from_millis(10));
        now.bytes_written > before.bytes_written
            || (self.has_written && !sys::SEES_OPEN_FILES)
            || read_itself
            || computed
            || (now.working && before.working)
            || process.has_unread_input()
            || process.has_traffic(sampled_at.elapsed())
    }

    fn describe(&self, process: Process, busy: bool) -> Leftover {
        let command = text::line(&self.secrets.mask(&process.command_line()), COMMAND_BYTES);
        Leftover { pid: process.pid, command, busy }
    }
}
