//! A batch: the oldest tasks of a queue, each put on top of the one before, and what is known of each such commit.
//!
//! The commits are kept from one look at the queue to the next. So the part of a failing batch that is left once its first half
//! has landed is still known to fail, and is halved in its turn.

use std::collections::BTreeSet;

use board::Arrival;
use board::rules::landing::queues::Entry;

use super::checks::{Check, Failure};

/// The target with one more task.
pub struct Link {
    pub entry: Entry,
    pub arrival: Arrival,
    pub passed: BTreeSet<Check>,
    pub failure: Option<Failure>,
    /// It has failed with nothing between it and the target.
    pub failed_alone: bool,
}

impl Link {
    /// Whether `entry` has commits of a task that this brings too. A merge is right only once the board says where those have landed.
    pub fn overlaps(&self, entry: &Entry) -> bool {
        let unlanded =
            entry.carried.iter().filter(|carried| carried.landed.is_none()).map(|carried| carried.task);
        let brings = |task| {
            task == self.arrival.task || self.arrival.carried.iter().any(|(carried, _)| *carried == task)
        };
        unlanded.chain([entry.task.id]).any(brings)
    }

    /// Whether it is what putting `entry` on `onto` would give.
    pub fn stands_for(&self, entry: &Entry, onto: &str) -> bool {
        let is_the_same = self.entry.task.id == entry.task.id && self.entry.task.spec == entry.task.spec;
        is_the_same
            && self.entry.landing.queued == entry.landing.queued
            && self.arrival.onto.as_deref() == Some(onto)
    }
}

/// What to do with a batch.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Check so many of its first tasks, and land them if they pass.
    Try(usize),
    /// Its first task fails by itself. Either it or the target is to blame.
    Judge,
}

/// `first_failure` is the place of the first link that is known to fail, and whether that has failed alone.
pub fn next(length: usize, first_failure: Option<(usize, bool)>) -> Next {
    match first_failure {
        None => Next::Try(length),
        Some((0, true)) => Next::Judge,
        Some((0, false)) => Next::Try(1),
        Some((place, _)) => Next::Try(place.div_ceil(2)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn halving_finds_any_culprit_and_lands_all_before_it() {
        for (length, culprit) in
            (1..=33_usize).flat_map(|length| (0..length).map(move |culprit| (length, culprit)))
        {
            let (mut landed, mut failure, mut checks) = (0, None, 0);
            while let Next::Try(tasks) =
                next(length - landed, failure.map(|(place, alone): (usize, bool)| (place - landed, alone)))
            {
                checks += 1;
                if landed + tasks > culprit {
                    failure = Some((landed + tasks - 1, tasks == 1))
                } else {
                    landed += tasks
                }
            }
            assert_eq!(landed, culprit);
            assert!(
                checks <= length.next_power_of_two().ilog2() + 2,
                "{checks} checks for task {culprit} of {length}"
            );
        }
    }
}
