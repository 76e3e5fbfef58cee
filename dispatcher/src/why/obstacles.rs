//! What stands in the way of a profile, in words.

use board::rules::locks;
use board::{HoldCause, HostState, Name, Queue, Result, Tx, Unroutable, text};

use super::{Cause, WhyCode};
use crate::capacity::{Capacity, Obstacle};

/// Why a profile with no worker has none. The words stay the same while the reason does, since each
/// change is a line in its log.
pub(crate) fn idle(capacity: &Capacity<'_>, census: &board::store::Census, profile: &Name) -> Cause {
    if !capacity.fleet.policies.contains_key(profile) {
        let queue = Queue { profile: Some(profile.clone()), ..Queue::default() };
        if let Err(why) = capacity.fleet.takers(&queue) {
            return unroutable(&why, None);
        }
    }
    if let Some(obstacle) = capacity.obstacles(profile).next() {
        return obstacle_cause(profile, obstacle);
    }
    let its_own = |queue: &Queue| capacity.fleet.takers(queue).is_ok_and(|takers| takers.contains(&profile));
    let (code, why) = if census.queues.keys().filter(|queue| queue.behind.is_some()).any(its_own) {
        (WhyCode::LockHeld, "its ready tasks wait for files that others hold")
    } else if census.queues.keys().filter(|queue| queue.out_of_turn.is_some()).any(its_own) {
        (WhyCode::SlotAtWork, "its ready tasks wait for other slots of their schedules")
    } else if census.backing_off.keys().any(its_own) {
        (WhyCode::Backoff, "its ready tasks are backing off before another attempt")
    } else {
        (WhyCode::NoWork, "no task is ready for it")
    };
    let error = capacity
        .fleet
        .errors
        .get(profile)
        .map(|error| format!("; it is on its last good version, since {error}"));
    code.because(format!("{why}{}", error.unwrap_or_default()))
}

pub(crate) fn obstacle_cause(profile: &Name, obstacle: Obstacle<'_>) -> Cause {
    match obstacle {
        Obstacle::FleetPaused => WhyCode::FleetPaused.because("the fleet is paused").fix("drover resume"),
        Obstacle::Paused => WhyCode::ProfilePaused
            .because(format!("profile `{profile}` is paused"))
            .fix(format!("drover resume {profile}")),
        Obstacle::Draining(host) => draining(host),
        Obstacle::MissingSecret(reason) => missing_secret(profile, reason),
        Obstacle::Held(held, hold) => {
            let next = hold.probe.map_or_else(
                || format!("one task will probe it at {}", hold.until),
                |run| format!("run {run} is probing it"),
            );
            let through = if held == profile {
                String::new()
            } else {
                format!(", since it shares a pool with `{held}`")
            };
            let message = format!("profile `{profile}` is held{through}: {}; {next}", hold.reason);
            match hold.cause {
                HoldCause::Broken if hold.fault == Some(board::Fault::Machine) => WhyCode::ProfileHeld.because(message).fix(format!(
                    "the trouble is the machine's, so give it what it lacks; `drover resume {profile}` then tries again at once"
                )),
                HoldCause::Broken => WhyCode::ProfileHeld.because(message).fix(format!(
                    "mend profiles/{profile}.toml or what it names; `drover resume {profile}` probes it now"
                )),
                HoldCause::MissingSecret => missing_secret(held, &hold.reason),
                HoldCause::Unauthenticated => WhyCode::ProfileHeld.because(message).fix(format!(
                    "log the agent in, or mend its key under `secrets`; then `drover resume {profile}`"
                )),
                HoldCause::Budget => WhyCode::BudgetSpent.because(format!("{}; it takes no task until {}", hold.reason, hold.until)).fix(format!(
                    "wait, raise `budget.day` in profiles/{profile}.toml, or give it as much again with `drover resume {profile}`"
                )),
                HoldCause::Tripped => WhyCode::ProfileHeld.because(message).fix(format!(
                    "find the cause in `drover logs --worker {profile}`; `drover resume {profile}` lifts the hold"
                )),
                HoldCause::RateLimited => WhyCode::RateLimited
                    .because(message)
                    .fix(format!("wait, or end the cooldown with `drover resume {profile}`")),
            }
        }
        Obstacle::Full(seats) => WhyCode::ProfileFull
            .because(format!("profile `{profile}` is full: it runs {} at once", text::count(seats, "worker")))
            .fix(format!("wait, or raise `concurrency` in profiles/{profile}.toml")),
        Obstacle::PoolFull(pool, seats) => WhyCode::PoolFull
            .because(format!("pool `{pool}` is full: its profiles share {}", text::count(seats, "seat")))
            .fix(format!("wait, or raise `{pool}` under [pools] in drover.toml")),
        Obstacle::MaxWorkers(seats, Some(host)) => WhyCode::MaxWorkers
            .because(format!("host `{host}` is full: its max_workers is {seats}"))
            .fix("wait, or raise `max_workers` in its drover.toml"),
        Obstacle::MaxWorkers(seats, None) => WhyCode::MaxWorkers
            .because(format!("the fleet is full: max_workers is {seats}"))
            .fix("wait, or raise `max_workers` in drover.toml"),
    }
}

fn missing_secret(profile: &Name, reason: &str) -> Cause {
    WhyCode::ProfileHeld
        .because(format!("profile `{profile}` is held: {reason}"))
        .fix("put NAME=value in the home's secrets.env, with mode 600; the hold then ends by itself")
}

/// `task` stands for the task in the commands that are suggested.
pub(super) fn unroutable(why: &Unroutable, task: Option<board::TaskId>) -> Cause {
    let reassign = format!("`drover reassign {} PROFILE`", task.map_or("ID".into(), |task| task.to_string()));
    let (code, fix) = match why {
        Unroutable::Missing(name) => {
            (WhyCode::ProfileMissing, format!("create profiles/{name}.toml, or {reassign}"))
        }
        Unroutable::Invalid(name, _) => {
            (WhyCode::ProfileInvalid, format!("mend profiles/{name}.toml, or {reassign}"))
        }
        Unroutable::Lacks(name, _) => {
            (WhyCode::Unroutable, format!("add it to `capabilities` in profiles/{name}.toml, or {reassign}"))
        }
        Unroutable::NobodyCapable(_) => (
            WhyCode::Unroutable,
            "add it to a profile's `capabilities`, or change the task with `drover edit`".into(),
        ),
        Unroutable::NoDefault => {
            (WhyCode::Unroutable, format!("{reassign}, or set default_profile in drover.toml"))
        }
        Unroutable::HadItsTurn(_) => {
            (WhyCode::Unroutable, "enrol another agent to pull it: `drover agent enroll NAME`".into())
        }
        Unroutable::RunsItsOwn(_) | Unroutable::WantsCommand(_) | Unroutable::NoWorktree(_) => {
            (WhyCode::Unroutable, reassign)
        }
    };
    code.because(why.to_string()).fix(fix)
}

/// Why `file` cannot be had, if it cannot.
pub(super) fn lock_held(tx: &Tx, file: &board::File) -> Result<Option<Cause>> {
    Ok(locks::holder(tx, file)?
        .map(|holder| WhyCode::LockHeld.because(holder.describe(file)).fix(holder.remedy())))
}

pub(super) fn unserved_by_profiles(
    capacity: &Capacity<'_>,
    queue: &Queue,
    task: Option<board::TaskId>,
) -> Vec<Cause> {
    let takers = match capacity.fleet.takers(queue) {
        Ok(takers) if capacity.choose(&takers, queue).is_some() => return Vec::new(),
        Ok(takers) => [takers.clone(), capacity.fallbacks(&takers, queue)].concat(),
        Err(why) => return vec![unroutable(&why, task)],
    };
    let mut causes = Vec::new();
    for cause in
        takers.iter().flat_map(|name| capacity.obstacles(name).map(|obstacle| obstacle_cause(name, obstacle)))
    {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    causes
}

pub(super) fn draining(host: &HostState) -> Cause {
    let name = host.name.as_str();
    if !host.drained {
        let message = format!("the daemon of host `{name}` is stopping, and starts nothing new");
        let cause = WhyCode::HostDraining.because(message).fix("`drover start` there, once it has gone");
        return Cause { stopping_host: Some(host.id), ..cause };
    }
    let resume = board::text::command_line(&["drover", "host", "resume", name].map(String::from));
    WhyCode::HostDraining
        .because(format!("host `{name}` is drained, and takes no new task"))
        .fix(format!("`{resume}`"))
}
