//! Stopping every process below the keeper: SIGTERM, a grace, and then SIGKILL until none is left.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use sys::{Process, ProcessTree, Signal};

use crate::protocol::SURVIVOR_AFTER;

const SWEEP_EVERY: Duration = Duration::from_millis(25);
const HEAD_START: Duration = Duration::from_secs(2);

pub enum Stopping {
    Terminating {
        kill_at: Instant,
        terminated: BTreeSet<Process>,
        /// When the others get SIGTERM, if one process has had it first.
        rest_at: Option<Instant>,
    },
    Killing {
        since: Instant,
        sweep_at: Instant,
        survivors: Vec<u32>,
    },
}

impl Stopping {
    /// Sends SIGTERM to the whole tree, but for those that were `terminated` already.
    pub fn begin(tree: &ProcessTree, grace: Duration, mut terminated: BTreeSet<Process>) -> Self {
        let all = tree.processes().into_iter();
        all.filter(|&process| terminated.insert(process)).for_each(Process::terminate);
        Self::Terminating { kill_at: Instant::now() + grace, terminated, rest_at: None }
    }

    /// Gives `first` a part of the grace to stop the others in its own way.
    pub fn begin_with(first: Process, grace: Duration) -> Self {
        first.terminate();
        let now = Instant::now();
        Self::Terminating {
            kill_at: now + grace,
            terminated: [first].into(),
            rest_at: Some(now + HEAD_START.min(grace / 2)),
        }
    }

    /// Ends the grace at `latest`, if it would last longer.
    pub fn shorten(&mut self, latest: Instant) {
        if let Self::Terminating { kill_at, .. } = self {
            *kill_at = (*kill_at).min(latest);
        }
    }

    /// A child has exited. A process that was forked while the tree was being signalled is an orphan by now.
    pub fn terminate_orphans(&mut self, tree: &ProcessTree) {
        if let Self::Terminating { terminated, .. } = self {
            tree.roots().into_iter().filter(|&orphan| terminated.insert(orphan)).for_each(Process::terminate);
        }
    }

    pub fn deadline(&self) -> Instant {
        match self {
            Self::Terminating { kill_at, rest_at, .. } => rest_at.map_or(*kill_at, |at| at.min(*kill_at)),
            Self::Killing { sweep_at, .. } => *sweep_at,
        }
    }

    /// Does what is due. Returns the processes that have outlived SIGKILL, when that is news.
    pub fn advance(&mut self, tree: &ProcessTree, now: Instant) -> Option<Vec<u32>> {
        if now < self.deadline() {
            return None;
        }
        if let Self::Terminating { kill_at, terminated, rest_at: Some(_) } = self
            && now < *kill_at
        {
            *self = Self::begin(tree, *kill_at - now, std::mem::take(terminated));
            return None;
        }
        let killed = tree.signal(Signal::SIGKILL);
        let Self::Killing { since, sweep_at, survivors } = self else {
            // Survivors are timed from the signal itself, however late a busy machine lets it be sent.
            let since = Instant::now();
            *self = Self::Killing { since, sweep_at: since + SWEEP_EVERY, survivors: Vec::new() };
            return None;
        };
        let overdue = now - *since >= SURVIVOR_AFTER;
        *sweep_at = now + if overdue { SURVIVOR_AFTER } else { SWEEP_EVERY };
        let pids: Vec<u32> = killed.iter().map(|process| process.pid).take(100).collect();
        (overdue && !pids.is_empty() && *survivors != pids).then(|| {
            survivors.clone_from(&pids);
            pids
        })
    }
}
