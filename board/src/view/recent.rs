//! Looking back over the events of a stretch of time, at a cost that does not follow the board's age.

use std::collections::BTreeSet;

use crate::store::{EventQuery, EventSearch, RunQuery};
use crate::{Event, Name, Result, Run, Time, Tx};

/// No more events than this are searched.
const SEARCHED: u64 = 200_000;

/// The events by which a run ends badly, and the others by which one ends.
const FAILURES: &[&str] = &["failed", "expired", "rejected", "run_blocked"];
const OTHER_ENDS: &[&str] = &["submitted", "released", "run_cancelled", "approved", "sent_back"];

pub(super) fn ends_a_run(event: &Event) -> bool {
    event.run.is_some() && [FAILURES, OTHER_ENDS].iter().any(|kinds| kinds.contains(&event.data.kind()))
}

/// Some events, newest first.
pub struct Found {
    pub events: Vec<Event>,
    /// If earlier ones may have been left out, the time from which none was.
    pub complete_since: Option<Time>,
}

/// The newest `limit` events of these `kinds` since a time.
pub fn events(tx: &Tx, kinds: &[&str], since: Time, worker: Option<&Name>, limit: usize) -> Result<Found> {
    let wanted = last_event_before(tx, since)?;
    let after = wanted.max(tx.last_seq()?.saturating_sub(SEARCHED));
    let mut events = tx.find_events(&EventSearch {
        kinds,
        after,
        before: u64::MAX,
        task: None,
        worker,
        limit: limit + 1,
    })?;
    let first_left_out = match events.split_off(limit.min(events.len())).pop() {
        None if after > wanted => tx.events(&EventQuery { after, task: None, limit: 1 })?.pop(),
        found => found,
    };
    Ok(Found { events, complete_since: first_left_out.map(|event| event.at) })
}

/// Times follow the sequence, but for a step of the clock, so the cost does not follow the board's age.
pub(super) fn last_event_before(tx: &Tx, time: Time) -> Result<u64> {
    let (mut low, mut high) = (0, tx.last_seq()?);
    while low < high {
        let middle = low.midpoint(high);
        match tx.events(&EventQuery { after: middle, task: None, limit: 1 })?.pop() {
            Some(next) if next.at < time => low = next.seq,
            Some(_) | None => high = middle,
        }
    }
    Ok(low)
}

/// Which runs to visit.
pub struct Runs<'a> {
    pub since: Time,
    pub actor: Option<&'a Name>,
    pub only_failures: bool,
    pub limit: usize,
}

/// What a visit left out.
pub struct LeftOut {
    pub some: bool,
    /// If failures were, the time from which none was.
    pub failures_before: Option<Time>,
}

impl Runs<'_> {
    /// Visits the runs that are open or have ended since that time, however long ago they began. If there are too many,
    /// failures go before the open ones, and those before the rest.
    pub fn visit(&self, tx: &Tx, mut visit: impl FnMut(Run) -> Result<()>) -> Result<LeftOut> {
        let failures = events(tx, FAILURES, self.since, self.actor, self.limit)?;
        let mut ids: Vec<_> = failures.events.iter().filter_map(|event| event.run).collect();
        let mut some = failures.complete_since.is_some();
        if !self.only_failures {
            let open = tx.runs(&RunQuery::Open)?.into_iter().rev();
            ids.extend(open.filter(|run| self.actor.is_none_or(|name| *name == run.actor)).map(|run| run.id));
            // A run may have two of these.
            let others = events(tx, OTHER_ENDS, self.since, self.actor, self.limit * 2)?;
            ids.extend(others.events.iter().filter_map(|event| event.run));
            some |= others.complete_since.is_some();
        }
        let mut seen = BTreeSet::new();
        ids.retain(|&id| seen.insert(id));
        for &id in ids.iter().take(self.limit) {
            tx.find_run(id)?.map_or(Ok(()), &mut visit)?;
        }
        Ok(LeftOut { some: some || ids.len() > self.limit, failures_before: failures.complete_since })
    }
}
