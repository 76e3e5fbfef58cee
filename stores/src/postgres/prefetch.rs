//! Guessing what will be read next. A wrong guess costs a little time, and changes no answer.

use std::collections::BTreeMap;

use board::store::{Prefetch, Shelf};

use super::cache::{Cache, LinkDirection};
use super::columns::{Digest, host_column, signed};
use super::fetches::Fetch;
use super::session::TxKind;

/// How many queues, or tasks of a list, are read at once.
const BREADTH: usize = 64;
/// A tick takes no more than this from a queue.
const DEEPEST: i64 = 65;
/// So many of a prefetch's runs, or of its records, are heeded.
const MOST_EXPECTED: usize = 4096;

/// The shelves that are read whole rather than by key.
pub(super) const SMALL_SHELVES: [Shelf; 5] =
    [Shelf::Fleet, Shelf::Counter, Shelf::Profile, Shelf::Host, Shelf::Extension];

#[derive(Default)]
pub(super) struct Prefetcher {
    expected: Vec<Fetch>,
    tick_is_next: bool,
    in_tick: bool,
    /// How often this transaction has asked for each queue's head.
    asked: BTreeMap<Digest, i64>,
    /// The same, of the last tick that asked for any.
    asked_last_tick: BTreeMap<Digest, i64>,
    /// The ids, in order, of the last list of tasks. Whoever asks about one is likely to ask about all.
    last_list: Vec<i64>,
}

impl Prefetcher {
    pub fn prefetch(&mut self, prefetch: Prefetch<'_>) {
        let runs: Vec<i64> = prefetch.runs.iter().take(MOST_EXPECTED).map(|run| signed(run.0)).collect();
        let keys = prefetch.records.iter().take(MOST_EXPECTED).map(|&(shelf, key)| (shelf, key.to_owned()));
        self.tick_is_next = prefetch.tick.is_some();
        self.expected.clear();
        self.expected.extend((!prefetch.records.is_empty()).then(|| Fetch::Keys(keys.collect())));
        if prefetch.tick.is_some() {
            // Each of those runs may end, and give up its place.
            let dues = Fetch::Dues(host_column(prefetch.tick), signed(runs.len()) + 1);
            self.expected.extend([
                Fetch::Census,
                Fetch::Seats,
                dues,
                Fetch::Resumable,
                Fetch::Soonest(Shelf::Schedule),
            ]);
            // No more seats are likely to be filled than are freed, unless the last tick filled more.
            if let Some(&most) = self.asked_last_tick.values().max() {
                let depth = (most.max(signed(runs.len())) + 1).min(DEEPEST);
                self.expected
                    .push(Fetch::Queues(self.asked_last_tick.keys().take(BREADTH).cloned().collect(), depth));
            }
        }
        // Any request of a run that an agent pulled keeps that agent and the run's locks fresh.
        if let ([run], None) = (&runs[..], prefetch.tick) {
            self.expected.extend([Fetch::AgentOfRun(*run), Fetch::Group(Shelf::Lock, run.to_string())]);
        }
        if !runs.is_empty() {
            self.expected.extend(prefetch.their_tasks.then(|| Fetch::TasksOfRuns(runs.clone())));
            self.expected.push(Fetch::Runs(runs));
        }
    }

    /// What to read as a transaction begins, the summary first.
    pub fn opening(&mut self, kind: TxKind) -> Vec<Fetch> {
        self.in_tick = std::mem::take(&mut self.tick_is_next);
        let shelves = match kind {
            _ if self.in_tick => &SMALL_SHELVES[..],
            TxKind::Write(_) => &SMALL_SHELVES[..2],
            TxKind::Read => &SMALL_SHELVES[..1],
        };
        [Fetch::Summary, Fetch::Shelves(shelves.to_vec())]
            .into_iter()
            .chain(self.expected.drain(..))
            .collect()
    }

    pub fn close(&mut self) {
        let asked = std::mem::take(&mut self.asked);
        if std::mem::take(&mut self.in_tick) && !asked.is_empty() {
            self.asked_last_tick = asked;
        }
        self.last_list = Vec::new();
    }

    pub fn note_head(&mut self, queue: &Digest) {
        *self.asked.entry(queue.clone()).or_default() += 1;
    }

    /// What to read when the head of `queue` is not known. Whoever looks at a second queue is comparing them all.
    pub fn around_queue(&self, queue: &Digest, cache: &Cache) -> Fetch {
        let asked = self.asked.get(queue).copied().unwrap_or(0);
        let mut queues = vec![queue.clone()];
        if let Some(census) = cache.census.as_ref().filter(|_| asked <= 1 && self.asked.len() > 1) {
            let unread =
                |other: &&Digest| !other.is_empty() && *other != queue && !cache.queues.contains_key(*other);
            queues.extend(census.queues.keys().filter(unread).take(BREADTH).cloned());
        }
        Fetch::Queues(queues, if asked > 1 { (asked * 8).min(DEEPEST) } else { 2 })
    }

    pub fn follow(&mut self, ids: impl Iterator<Item = i64>) {
        self.last_list = ids.collect();
        self.last_list.sort_unstable();
    }

    pub fn is_following(&self, task: i64) -> bool {
        self.last_list.binary_search(&task).is_ok()
    }

    /// Whoever reads a task's body is writing its brief or showing it, and goes on to its history.
    pub fn around_body(&self, task: i64) -> Vec<Fetch> {
        let mut fetches = vec![
            Fetch::Bodies(task, self.around_task(task)),
            Fetch::Links(LinkDirection::Prerequisites, self.around_task(task)),
            Fetch::RunsOf(task),
        ];
        fetches.extend([Shelf::Comment, Shelf::Question].map(|shelf| Fetch::Group(shelf, task.to_string())));
        fetches
    }

    /// `task` and its neighbours in the last list.
    pub fn around_task(&self, task: i64) -> Vec<i64> {
        let chunk = self
            .last_list
            .binary_search(&task)
            .ok()
            .and_then(|at| self.last_list.chunks(BREADTH).nth(at / BREADTH));
        chunk.map_or_else(|| vec![task], <[i64]>::to_vec)
    }
}
