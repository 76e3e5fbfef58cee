//! Which host watches a profile's forge, and whether that forge can be used.

use crate::store::RecordQuery;
use crate::text::excerpt;
use crate::{EventData, Fleet, ForgeState, HostId, Name, Policy, Result, Time, Tx, WriteTx};

const IGNORED_NAMED: usize = 20;

/// The host that has been up longest of those whose `profile` has a forge. It is `None` on a board that is not shared,
/// or if there is no such host.
pub fn server(tx: &Tx, profile: &Name) -> Result<Option<HostId>> {
    tx.longest_up(|fleet| has_a_forge(fleet, profile))
}

pub fn has_a_forge(fleet: &Fleet, profile: &Name) -> bool {
    fleet.policies.get(profile).is_some_and(Policy::has_a_forge)
}

/// The profiles whose forges `host` watches.
pub fn watched_by(tx: &Tx, host: Option<HostId>) -> Result<Vec<Name>> {
    let mut profiles = Vec::new();
    for (name, policy) in tx.fleet_of(host).into_iter().flat_map(|fleet| &fleet.policies) {
        if policy.has_a_forge() && server(tx, name)? == host {
            profiles.push(name.clone());
        }
    }
    Ok(profiles)
}

pub fn of(tx: &Tx, profile: &Name) -> Result<ForgeState> {
    Ok(tx.record(profile.as_str())?.unwrap_or_else(|| ForgeState {
        profile: profile.clone(),
        is_polled: false,
        trouble: None,
        not_before: None,
        ignored: Vec::new(),
    }))
}

/// Those of the profiles that have a forge now.
pub fn all(tx: &Tx) -> Result<Vec<ForgeState>> {
    let stored: Vec<ForgeState> = tx.records(RecordQuery::All)?;
    Ok(stored.into_iter().filter(|state| has_a_forge(tx.fleet, &state.profile)).collect())
}

/// What the state of a forge is after a whole poll.
pub fn after_a_poll(tx: &Tx, profile: &Name, ignored: impl Iterator<Item = (u64, String)>) -> ForgeState {
    let ignored =
        ignored.take(IGNORED_NAMED).map(|(number, why)| (number, tx.environment.mask(&why))).collect();
    ForgeState { profile: profile.clone(), is_polled: true, trouble: None, not_before: None, ignored }
}

/// The same, after a poll that failed. That is no task's failure.
pub fn after_trouble(tx: &Tx, profile: &Name, why: &str, not_before: Option<Time>) -> Result<ForgeState> {
    Ok(ForgeState {
        is_polled: true,
        trouble: Some(excerpt(&tx.environment.mask(why))),
        not_before,
        ..of(tx, profile)?
    })
}

/// Only the start and the end of trouble are events.
pub fn store(tx: &WriteTx, state: &ForgeState) -> Result<()> {
    let news = match (of(tx, &state.profile)?.trouble, state.trouble.clone()) {
        (None, Some(reason)) => Some(EventData::ForgeUnavailable { reason }),
        (Some(_), None) => Some(EventData::ForgeAvailable {}),
        (None, None) | (Some(_), Some(_)) => None,
    };
    news.map_or(Ok(()), |news| tx.emit_fleet(&Name::drover(), Some(&state.profile), news))?;
    tx.put(state)
}

/// A new daemon has yet to look at its forges.
pub fn forget_polls(tx: &WriteTx) -> Result<()> {
    for profile in watched_by(tx, tx.here)? {
        tx.put(&ForgeState { is_polled: false, ..of(tx, &profile)? })?;
    }
    Ok(())
}
