//! What one tick hands to the next, so that profiles with nothing to do and tasks that nobody can take cost nothing.
//!
//! It only saves time. A tick that has none reads every queue and every profile, and comes to the same decisions.

use std::collections::BTreeSet;

use board::store::Census;
use board::{HoldCause, Name, ProfileState, Queue, Result, Routes, Tx};

use crate::capacity::Capacity;

/// Past this many, reading the whole census is quicker than looking each one up.
const MOST_QUEUES: usize = 64;

/// The queues and profiles that a tick must look at. It is good only while the fleet's settings stay the same.
#[derive(Debug, Clone)]
pub struct Watchlist {
    pub(crate) last_change: u64,
    fleet_paused: bool,
    /// Those that some profile can take from.
    pub(crate) queues: BTreeSet<Queue>,
    /// Those that have something in their way, or whose reason to be idle may change.
    pub(crate) profiles: BTreeSet<Name>,
}

impl Watchlist {
    /// The list with what has changed since it was made, unless the tick has to look at everything.
    pub(crate) fn updated(list: Option<Self>, tx: &Tx) -> Result<Option<Self>> {
        let Some(mut list) = list else { return Ok(None) };
        let Some(changes) = tx.changes_after(list.last_change)? else { return Ok(None) };
        let routes = Routes::new(tx.fleet);
        list.last_change = changes.last;
        list.profiles.extend(changes.profiles);
        list.queues.extend(changes.queues.into_iter().filter(|queue| routes.takers(queue).is_some()));
        Ok((list.queues.len() <= MOST_QUEUES && list.fleet_paused == tx.fleet_paused()?).then_some(list))
    }

    /// For the tick after one that read `census` and `capacity` when `last_change` was the latest.
    pub(crate) fn after(last_change: u64, census: &Census, capacity: &Capacity<'_>) -> Self {
        let mut profiles: BTreeSet<Name> = capacity.seats.taken.keys().cloned().collect();
        let mut queues = BTreeSet::new();
        for queue in census.queues.keys().chain(census.backing_off.keys()) {
            if let Some(takers) = capacity.routes.takers(queue) {
                profiles.extend(takers.into_iter().cloned());
                queues.insert(queue.clone());
            }
        }
        for state in capacity.states.values().filter(|state| is_restricted(state)) {
            profiles.insert(state.name.clone());
            if state.hold.as_ref().is_some_and(|hold| hold.cause == HoldCause::RateLimited) {
                let names = capacity.fleet.policies.keys();
                profiles.extend(names.filter(|name| state.hold_on(name, capacity.fleet).is_some()).cloned());
            }
        }
        Self { last_change, fleet_paused: capacity.paused, queues, profiles }
    }
}

fn is_restricted(state: &ProfileState) -> bool {
    state.paused || state.hold.is_some() || !state.missing_secrets.is_empty() || state.awaiting_review > 0
}
