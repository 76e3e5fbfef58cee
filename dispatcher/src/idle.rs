//! Telling each profile's log why it has no worker, whenever the reason changes.

use board::rules::profiles::holds;
use board::store::Census;
use board::{Name, Result, WriteTx};

use crate::capacity::Capacity;
use crate::why;

/// Only the reasons of the profiles that are `watched` can have changed, if that is given.
pub(crate) fn note_idle_profiles(
    tx: &WriteTx,
    census: &Census,
    capacity: &Capacity<'_>,
    watched: Option<Vec<&Name>>,
) -> Result<()> {
    // Only a profile ever has a reason to be idle, so this leaves out agents that were paused.
    let gone = capacity
        .states
        .values()
        .filter(|state| state.idle.is_some() && !tx.fleet.knows(&state.name))
        .map(|state| &state.name);
    // Hosts would word it differently, and undo each other's notes, so one speaks for each profile.
    let hosts = tx.hosts()?;
    let own = watched
        .unwrap_or_else(|| capacity.fleet.names())
        .into_iter()
        .filter(|name| capacity.fleet.knows(name) && tx.is_longest_up(&hosts, |fleet| fleet.knows(name)));
    let waits = why::Waits::of(capacity, census);
    for name in own.chain(gone) {
        let why = (capacity.seats.of(name) == 0)
            .then(|| why::idle(capacity, &waits, name))
            .map(|why| (why.code.to_string(), why.message));
        match capacity.states.get(name) {
            Some(state) => holds::note_idle(tx, state, why)?,
            None => holds::note_idle(tx, &tx.profile_state(name)?, why)?,
        }
    }
    Ok(())
}
