//! Taking back the runs of a host whose lease has run out. Its keepers have stopped their workers by then.

use crate::rules::runs::ending::{self, End};
use crate::rules::runs::{checks, exits, retries};
use crate::rules::tasks::settle::settle;
use crate::store::RunQuery;
use crate::{
    Departure, EventData, Exit, HostId, HostSession, HostState, LaunchId, Mutation, Name, Reason, Result,
    RunId, Status, Time, WriteTx,
};

/// Reclaims the runs of lost hosts, and returns when the next host would be lost.
///
/// The board's clock may step, and an outage of the board keeps every host from renewing. So the
/// lease must also have gone unrenewed for its whole length while this daemon was watching.
pub fn reclaim_lost_hosts(tx: &WriteTx, session: &HostSession) -> Result<Option<Time>> {
    let (mut next, mut lost) = (None, Vec::new());
    for mut host in tx.hosts()?.into_values().filter(|host| Some(host.id) != tx.here) {
        let length = host.lease_expires_at.since(host.seen_at);
        // The clock has stepped back, and the lease would otherwise last that much longer.
        if host.seen_at > tx.now {
            (host.seen_at, host.lease_expires_at) = (tx.now, tx.now + length);
            tx.put(&host)?;
        }
        let watched = if Mutation::ReclaimAHostUnwatched.is_on() { length } else { session.watched };
        let due = host.lease_expires_at.max(tx.now - watched + length);
        match host.gone {
            Some(Departure::Lost) => lost.push(host),
            Some(Departure::Stopped) if tx.seats()?.workers_on(Some(host.id)) == 0 => {}
            Some(Departure::Stopped) | None if due <= tx.now => lost.push(mark_lost(tx, host)?),
            Some(Departure::Stopped) | None => next = next.into_iter().chain([due]).min(),
        }
    }
    if !lost.is_empty() {
        for run in tx.runs(&RunQuery::Resumable)? {
            if let Some(host) = lost.iter().find(|host| Some(host.id) == run.place.host_id) {
                end_parked_run(tx, run.id, host, &lost)?;
            }
        }
    }
    Ok(next)
}

fn mark_lost(tx: &WriteTx, host: HostState) -> Result<HostState> {
    let seated = tx.runs(&RunQuery::Seated(Some(host.id)))?;
    let what = EventData::HostLost { host: host.name.clone(), seen_at: host.seen_at, runs: seated.len() };
    tx.emit_fleet(&Name::drover(), None, what)?;
    let why = format!("host `{}` was lost while it ran, so how it ended is unknown", host.name);
    let exit = Exit::bare(Status::Lost(why), tx.now);
    for run in seated {
        // One run's end may have changed another of the same task.
        let mut run = tx.run(run.id)?;
        run.teardown.unwitnessed = !run.is_checking();
        exits::record_exit(tx, run, &exit)?;
    }
    let host = HostState { gone: Some(Departure::Lost), stopping: false, ..host };
    tx.put(&host).map(|()| host)
}

/// A parked run needs its workspace, so it can go on only where it began. If no other host could
/// take its task, there is nothing to gain by ending it.
fn end_parked_run(tx: &WriteTx, run: RunId, host: &HostState, lost: &[HostState]) -> Result<()> {
    // Read afresh, since the end of another run of the task may have changed it.
    let mut run = tx.run(run)?;
    let (by, mut task) = (Name::drover(), tx.task(run.task)?);
    let route = task.route();
    let could_take =
        |&other: &HostId| lost.iter().all(|host| host.id != other) && tx.serves(Some(other), &route);
    if !run.is_resumable() || !tx.fleets.offers.keys().chain(&tx.here).any(could_take) {
        return Ok(());
    }
    let detail = format!("host `{}`, which has its workspace, is lost", host.name);
    if !run.awaits_check() {
        return ending::end_run(tx, &by, &mut run, End::Without(Reason::Lost, detail));
    }
    let detail = format!("its result cannot be checked: {detail}");
    checks::drop_result(tx, &by, &mut run, &mut task, &detail)?;
    retries::count_against_task(tx, &by, &run, &mut task, Reason::Lost, &detail)?;
    settle(tx, &by, &mut task)
}

/// A lost host has come back, and knows how a run ended. The run stays lost, but whoever decides
/// whether to repeat its work can now see that it may have been done.
pub fn record_late_exit(tx: &WriteTx, launch: LaunchId, exit: &Exit) -> Result<()> {
    let (exit_code, signal) = match exit.status {
        Status::Code(code) => (Some(code), None),
        Status::Signal(signal) => (None, Some(signal)),
        Status::Lost(_) | Status::NeverStarted | Status::Unstartable { .. } => return Ok(()),
    };
    let found = tx.find_run(launch.run)?;
    let Some(mut run) = found.filter(|run| run.teardown.unwitnessed && run.launch() == launch) else {
        return Ok(());
    };
    tx.emit_run(&Name::drover(), &run, EventData::Exited { exit_code, signal })?;
    (run.teardown.unwitnessed, run.exit.exit_code, run.exit.signal) = (false, exit_code, signal);
    tx.store.put_run(&run)
}
