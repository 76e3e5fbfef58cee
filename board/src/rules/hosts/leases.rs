//! The hosts of a shared board: joining, renewing a lease and leaving.

use crate::rules::locks;
use crate::store::format;
use crate::{
    Code, Departure, EventData, Host, HostFleet, HostFleetsVersion, HostLease, HostSession, HostState,
    LeaseExtension, Name, Remedy, Result, Time, Tx, WriteTx, advice,
};

/// How a daemon has watched the board up to this tick.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LeaseWatch {
    /// This is its first tick.
    FirstTick,
    /// It renews its lease at once: the board may hold a renewal whose commit seemed to fail, and of
    /// which the keepers were therefore never told.
    Interrupted,
    Continuous,
}

/// What a tick did for its host's lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LeaseRenewal {
    /// Once the tick is committed, the keepers may count from its start.
    pub renewed: bool,
    /// The daemon is new or was given up for lost, so the board and its keepers may disagree on what runs.
    pub joined: bool,
    pub renew_at: Time,
}

pub(crate) fn plan_extension(tx: &Tx, place: &str, lease: HostLease) -> Result<Option<LeaseExtension>> {
    let held = tx.host(tx.here)?.filter(|host| host.is_held_at(place) && tx.now < host.lease_expires_at);
    Ok(held.map(|host| LeaseExtension {
        host: host.id,
        place: host.place,
        at: tx.now,
        // Keepers may go by an earlier, longer lease until that ends.
        until: host.lease_expires_at.max(tx.now + lease.ends_after()),
    }))
}

/// Keeps this host's lease and offer up to date.
pub fn renew_lease(
    tx: &WriteTx,
    host: &Host,
    lease_watch: LeaseWatch,
    stopping: bool,
) -> Result<Option<LeaseRenewal>> {
    let (Some(id), Some(session)) = (tx.here, &host.session) else { return Ok(None) };
    let known = tx.host(tx.here)?;
    if let Some(known) = known.as_ref().filter(|known| known.daemon != session.daemon) {
        check_takeover(tx, known, session, lease_watch)?;
    }
    if tx.fleets.offers.get(&id) != Some(tx.own_fleet()) {
        tx.put(&HostFleet { host: id, fleet: tx.own_fleet().clone() })?;
        tx.put(&HostFleetsVersion(tx.environment.random() as u64))?;
    }
    let (lease, every) = (session.lease, session.lease.renew_every());
    let current = known.as_ref().filter(|known| known.daemon == session.daemon && known.gone.is_none());
    if let Some(current) = current
        && lease_watch == LeaseWatch::Continuous
        && (current.seen_at..current.seen_at + every).contains(&tx.now)
        && (&current.name, current.lease, current.stopping) == (&host.name, lease, stopping)
    {
        return Ok(Some(LeaseRenewal { renewed: false, joined: false, renew_at: current.seen_at + every }));
    }
    if known.as_ref().is_none_or(|known| known.gone == Some(Departure::Lost)) {
        tx.emit_fleet(&Name::drover(), None, EventData::HostJoined { host: host.name.clone() })?;
    }
    // Keepers may go by an earlier, longer lease until that ends.
    let promised = known
        .as_ref()
        .map(|known| known.lease_expires_at.min(tx.now + known.lease_expires_at.since(known.seen_at)));
    tx.put(&HostState {
        id,
        name: host.name.clone(),
        release: Some(format::RELEASE.into()),
        format: format::CURRENT,
        daemon: session.daemon,
        place: session.place.clone(),
        born: session.born,
        lease,
        joined_at: current.map_or(tx.now, |current| current.joined_at),
        seen_at: tx.now,
        lease_expires_at: promised.unwrap_or(tx.now).max(tx.now + lease.ends_after()),
        extended_at: known.as_ref().and_then(|known| known.extended_at),
        drained: known.as_ref().is_some_and(|known| known.drained),
        stopping,
        gone: None,
    })?;
    locks::repost_host_locks(tx)?;
    Ok(Some(LeaseRenewal { renewed: true, joined: current.is_none(), renew_at: tx.now + every }))
}

fn check_takeover(tx: &Tx, known: &HostState, session: &HostSession, lease_watch: LeaseWatch) -> Result<()> {
    let remedy = "if this home is a copy of another, delete its host.id";
    if lease_watch != LeaseWatch::FirstTick {
        return Code::DaemonFailed
            .fail(format!("a daemon on `{}` has taken over this host's id; {remedy}", known.name));
    }
    if known.born.zip(session.born).is_some_and(|(theirs, ours)| theirs != ours) {
        return Code::InvalidSettings.fail(advice!(
            "this home is a copy of that of host `{}`, and has its id. To join as a new host, delete \
             host.id; to take its place, run `{}` once it is stopped or lost",
            known.name,
            Remedy::ForgetHost { host: known.id.to_string() }
        ));
    }
    if can_account_for_host(tx, &session.place)? {
        return Ok(());
    }
    Code::BoardUnavailable.fail(format!(
        "this host's id was last used on `{}` by another home, or before a restart, and that daemon's lease has not \
         run out; {remedy}",
        known.name
    ))
}

/// Whether the home at `place` can tell what became of this host's processes. A restarted machine
/// cannot be told from a copy of one that is still at work, so it waits until that would have stopped.
pub fn can_account_for_host(tx: &Tx, place: &str) -> Result<bool> {
    let Some(known) = tx.host(tx.here)?.filter(|known| known.place != place) else { return Ok(true) };
    Ok(tx.now >= known.lease_expires_at || (!known.standing(tx.now).is_present() && tx.workers_here()? == 0))
}

/// The daemon is leaving in good order. Its lease stays, for the workers that it leaves running.
pub fn leave_host(tx: &WriteTx, host: &Host) -> Result<()> {
    let daemon = host.session.as_ref().map(|session| session.daemon);
    let Some(known) = tx.host(tx.here)?.filter(|known| Some(known.daemon) == daemon && known.gone.is_none())
    else {
        return Ok(());
    };
    tx.emit_fleet(&Name::drover(), None, EventData::HostLeft { host: known.name.clone() })?;
    tx.put(&HostState { gone: Some(Departure::Stopped), stopping: false, ..known })
}
