//! Why the hosts of a shared board are not running something.

use board::{HostId, HostStanding, HostState, Queue, Remedy, Result, Run, Seat, TaskId, Tx, advice};

use super::obstacles::{draining, reviewer_cannot_run, start_on, unroutable, unserved_by_profiles};
use super::{Cause, WhyCode};
use crate::capacity::{Capacity, served_elsewhere};

/// Why no host takes the tasks of `queue`. It is empty if one can.
pub(super) fn unserved(tx: &Tx, queue: &Queue, task: Option<TaskId>) -> Result<Vec<Cause>> {
    let hosts = tx.hosts()?;
    // Whether this host's daemon runs is known better here than on the board, and is told apart.
    let here_counts = !served_elsewhere(tx, queue)?;
    let ids = hosts.keys().copied().chain(tx.here.filter(|here| !hosts.contains_key(here)));
    let mut causes = Vec::new();
    for id in ids.filter(|&id| tx.serves(Some(id), queue)) {
        let own = match hosts.get(&id) {
            _ if Some(id) == tx.here && here_counts => causes_on(tx, id, queue, task)?,
            Some(host) if host.standing(tx.now).is_present() => causes_on(tx, id, queue, task)?,
            Some(host) => absence(tx, host).into_iter().collect(),
            None => continue,
        };
        if own.is_empty() {
            return Ok(own);
        }
        for cause in own {
            if !causes.contains(&cause) {
                causes.push(cause);
            }
        }
    }
    if causes.is_empty() {
        causes.push(no_host_has_a_profile(tx, queue, task));
    }
    let Some(pin) = queue.host.filter(|&pin| Some(pin) != tx.here) else { return Ok(causes) };
    let reassign = Remedy::Reassign { task: task.map(|task| task.0), profile: Some("shell".into()) };
    for cause in
        causes.iter_mut().filter(|cause| matches!(cause.code, WhyCode::HostDown | WhyCode::HostDraining))
    {
        cause.message += "; a command with no `needs` runs only on the host that published it";
        if hosts.get(&pin).is_none_or(|host| host.standing(tx.now) != HostStanding::Silent) {
            *cause = cause.clone().fix(advice!(", or bring the task here with `{}`", reassign));
        }
    }
    Ok(causes)
}

fn causes_on(tx: &Tx, host: HostId, queue: &Queue, task: Option<TaskId>) -> Result<Vec<Cause>> {
    Ok(unserved_by_profiles(&Capacity::on(tx, Some(host))?.with_lasting_holds(), queue, task))
}

/// Why no host has a profile for `queue`.
fn no_host_has_a_profile(tx: &Tx, queue: &Queue, task: Option<TaskId>) -> Cause {
    let fleet = queue.host.map_or(Some(tx.fleet), |pin| tx.fleet_of(Some(pin)));
    match (fleet.map(|fleet| fleet.takers(queue)), queue.host) {
        (Some(Err(why)), _) if queue.review => reviewer_cannot_run(&why, task),
        (Some(Err(why)), None) => unroutable(&why, task),
        (Some(Err(why)), Some(_)) => {
            let cause = unroutable(&why, task);
            Cause { message: format!("on the host that published it, {}", cause.message), ..cause }
        }
        (None, Some(pin)) => WhyCode::HostDown
            .because(format!("its host, {pin}, has been forgotten or has never run a daemon"))
            .fix(advice!("`{}` there", start_on(pin))),
        (Some(Ok(_)), _) | (None, None) => WhyCode::Unroutable
            .because("no one host has both a profile for it and all that it needs")
            .fix(advice!(
                "see `{}`; give one host's profile the `capabilities`, and its drover.toml the \
                 default_profile",
                Remedy::ListHosts
            )),
    }
}

/// Why nothing happens on `host`, if its daemon is not there.
pub fn absence(tx: &Tx, host: &HostState) -> Option<Cause> {
    let (name, since) = (&host.name, host.seen_at);
    let look = advice!(
        "see `{}` on `{name}`, and whether it reaches the database",
        Remedy::ReadDaemonLog { host: Some(name.to_string()) }
    );
    let (message, fix) = match host.standing(tx.now) {
        HostStanding::Up | HostStanding::Draining => return None,
        HostStanding::Silent => (format!("host `{name}` has been silent since {since}"), look),
        HostStanding::Lost => (format!("host `{name}` is lost: it was last heard from at {since}"), look),
        HostStanding::Stopped => {
            (format!("the daemon of host `{name}` is stopped"), advice!("`{}` on `{name}`", start_on(name)))
        }
    };
    Some(WhyCode::HostDown.because(message).fix(fix))
}

/// What is amiss with the other hosts. One that was stopped with nothing running is not.
pub(super) fn problems(tx: &Tx) -> Result<Vec<Cause>> {
    let seats = tx.seats()?;
    let trouble = |host: &HostState| match host.standing(tx.now) {
        HostStanding::Draining => Some(draining(host)),
        HostStanding::Stopped if seats.on(Some(host.id)) == 0 => None,
        HostStanding::Up | HostStanding::Silent | HostStanding::Lost | HostStanding::Stopped => {
            absence(tx, host).filter(|_| Some(host.id) != tx.here)
        }
    };
    Ok(tx.hosts()?.values().filter_map(trouble).collect())
}

/// The errors in the files of the other hosts that are at work.
pub fn problems_elsewhere(tx: &Tx) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for host in tx.others_present()? {
        let problems = tx.fleet_of(Some(host.id)).into_iter().flat_map(|fleet| &fleet.problems);
        found.extend(problems.map(|problem| format!("on host `{}`, {problem}", host.name)));
    }
    Ok(found)
}

/// Why a run of another host is not being looked after, if so.
pub(super) fn unattended(tx: &Tx, run: &Run) -> Result<Option<Cause>> {
    if run.place.host_id == tx.here || (run.seat != Seat::Taken && !run.is_resumable()) {
        return Ok(None);
    }
    let Some(host) = tx.host(run.place.host_id)? else {
        let message =
            format!("run {} can go on only on `{}`, where no daemon has run", run.id, run.place.host);
        return Ok(Some(WhyCode::HostDown.because(message).fix(advice!(
            "`{}` there, or `{}`",
            start_on(&run.place.host),
            Remedy::Reclaim { task: run.task.0 }
        ))));
    };
    let Some(cause) = absence(tx, &host) else { return Ok(None) };
    Ok(Some(match run.seat {
        Seat::Taken => {
            let message = format!(
                "{}; unless it returns, its keepers stop their workers, and a daemon elsewhere reclaims \
                 run {} from {}",
                cause.message, run.id, host.lease_expires_at
            );
            Cause { message, ..cause }
        }
        Seat::Parked | Seat::Free => {
            let message = format!("{}, and it has the workspace of run {}", cause.message, run.id);
            let reclaim = Remedy::Reclaim { task: run.task.0 };
            Cause { message, ..cause }.fix(advice!(", or give up the run with `{}`", reclaim))
        }
    }))
}

/// Leaves out the board's word that this host's daemon is stopping, where its health has already spoken.
pub(super) fn say_stopping_once(tx: &Tx, reasons: &mut Vec<Cause>) {
    let said =
        reasons.iter().any(|cause| matches!(cause.code, WhyCode::DaemonStopping | WhyCode::DaemonDown));
    reasons.retain(|cause| !said || tx.here.is_none() || cause.stopping_host != tx.here);
}
