//! The census and the seats: either the counts themselves, or what a transaction adds to them.

use std::collections::{BTreeMap, HashMap};

use board::store::{Census, Seats, damaged, decode};
use board::{Result, TaskState};

use super::columns::Digest;
use super::rows::{RunRow, TaskRow, name};

#[derive(Default)]
pub(super) struct TaskCounts {
    pub counts: BTreeMap<(TaskState, Digest), i64>,
    /// The encoded queue of each digest whose count is above zero.
    pub queues: HashMap<Digest, String>,
}

impl TaskCounts {
    /// Counts `new`, which is in `queue`, in place of `old`.
    pub fn replace(&mut self, old: Option<&TaskRow>, new: &TaskRow, queue: &str) {
        for (row, change) in [(old, -1), (Some(new), 1)] {
            if let Some(row) = row.filter(|row| !row.archived) {
                *self.counts.entry((row.state, row.queue.clone())).or_default() += change;
            }
        }
        if !self.queues.contains_key(&new.queue) {
            self.queues.insert(new.queue.clone(), queue.to_owned());
        }
    }

    pub fn queue(&self, digest: &Digest) -> &str {
        self.queues.get(digest).map_or("", String::as_str)
    }

    pub fn census(&self) -> Result<Census> {
        let rows = self.counts.iter().filter(|(_, tasks)| **tasks > 0).map(|((state, digest), tasks)| {
            let queue = (!digest.is_empty()).then(|| decode(self.queue(digest))).transpose()?;
            Ok((*state, queue, tasks.unsigned_abs()))
        });
        rows.collect::<Result<Vec<_>>>().map(Census::of)
    }
}

/// By host and actor.
#[derive(Default)]
pub(super) struct SeatCounts(pub BTreeMap<(String, String), i64>);

impl SeatCounts {
    pub fn replace(&mut self, old: Option<&RunRow>, new: &RunRow) {
        for (row, change) in [(old, -1), (Some(new), 1)] {
            if let Some(row) = row.filter(|row| row.has_a_seat()) {
                *self.0.entry((row.host.clone(), row.actor.clone())).or_default() += change;
            }
        }
    }

    pub fn seats(&self) -> Result<Seats> {
        let mut seats = Seats::default();
        for ((host, actor), &runs) in self.0.iter().filter(|(_, runs)| **runs > 0) {
            let host = (!host.is_empty()).then(|| host.parse().map_err(damaged)).transpose()?;
            seats.add(host, &name(actor)?, runs.try_into().map_err(damaged)?);
        }
        Ok(seats)
    }
}
