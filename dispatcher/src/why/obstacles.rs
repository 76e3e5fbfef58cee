//! What stands in the way of a profile, in words.

use std::collections::BTreeSet;

use board::rules::locks;
use board::{HoldCause, HostState, Name, Queue, Remedy, Result, Tx, Unroutable, advice, text};

use super::{Cause, WhyCode};
use crate::capacity::{Capacity, Obstacle};

/// The profiles whose ready tasks cannot be claimed yet, by what those wait for.
pub(crate) struct Waits<'a> {
    /// Those that have a ready task at all.
    ready: BTreeSet<&'a Name>,
    locks: BTreeSet<&'a Name>,
    slots: BTreeSet<&'a Name>,
    backoff: BTreeSet<&'a Name>,
}

impl<'a> Waits<'a> {
    pub fn of(capacity: &Capacity<'a>, census: &board::store::Census) -> Self {
        let takers = |queue| capacity.routes.takers(queue).unwrap_or_default();
        Self {
            ready: census.queues.keys().flat_map(takers).collect(),
            locks: census.queues.keys().filter(|queue| queue.behind.is_some()).flat_map(takers).collect(),
            slots: census
                .queues
                .keys()
                .filter(|queue| queue.out_of_turn.is_some())
                .flat_map(takers)
                .collect(),
            backoff: census.backing_off.keys().flat_map(takers).collect(),
        }
    }
}

/// Why a profile with no worker has none. The words stay the same while the reason does, since each
/// change is a line in its log.
pub(crate) fn idle(capacity: &Capacity<'_>, waits: &Waits<'_>, profile: &Name) -> Cause {
    if !capacity.fleet.policies.contains_key(profile) {
        let queue = Queue { profile: Some(profile.clone()), ..Queue::default() };
        if let Err(why) = capacity.fleet.takers(&queue) {
            return unroutable(&why, None);
        }
    }
    // A profile that has no work does not wait for a seat.
    let matters = |obstacle: &Obstacle<'_>| !obstacle.is_a_seat() || waits.ready.contains(profile);
    if let Some(obstacle) = capacity.obstacles_to(profile, &Queue::default()).find(matters) {
        return obstacle_cause(profile, obstacle);
    }
    let (code, why) = if waits.locks.contains(profile) {
        (WhyCode::LockHeld, "its ready tasks wait for files that others hold")
    } else if waits.slots.contains(profile) {
        (WhyCode::SlotAtWork, "its ready tasks wait for other slots of their schedules")
    } else if waits.backoff.contains(profile) {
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
    let resume = Remedy::Resume { profile: Some(profile.to_string()) };
    match obstacle {
        Obstacle::FleetPaused => {
            WhyCode::FleetPaused.because("the fleet is paused").fix(Remedy::Resume { profile: None })
        }
        Obstacle::Paused => {
            WhyCode::ProfilePaused.because(format!("profile `{profile}` is paused")).fix(resume)
        }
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
            let fix = match hold.cause {
                HoldCause::Broken if hold.fault == Some(board::Fault::Machine) => advice!(
                    "the trouble is the machine's or the network's, so mend that; `{}` then tries again at once",
                    resume
                ),
                HoldCause::Broken => {
                    advice!("mend profiles/{profile}.toml or what it names; `{}` probes it now", resume)
                }
                HoldCause::MissingSecret => return missing_secret(held, &hold.reason),
                HoldCause::Unauthenticated => {
                    advice!("log the agent in, or mend its key under `secrets`; then `{}`", resume)
                }
                HoldCause::Budget => advice!(
                    "wait, raise `budget.day` in profiles/{profile}.toml, or give it as much again with `{}`",
                    resume
                ),
                HoldCause::Tripped => {
                    let log = Remedy::ReadProfileLog { profile: profile.to_string() };
                    advice!("find the cause in `{}`; `{}` lifts the hold", log, resume)
                }
                HoldCause::Provider => advice!(
                    "wait, or see to the account and the model that it names; `{}` tries again now",
                    resume
                ),
                HoldCause::RateLimited => advice!("wait, or end the cooldown with `{}`", resume),
            };
            let cause = match hold.cause {
                HoldCause::Budget => WhyCode::BudgetSpent
                    .because(format!("{}; it takes no task until {}", hold.reason, hold.until)),
                HoldCause::RateLimited => WhyCode::RateLimited.because(message),
                _ => WhyCode::ProfileHeld.because(message),
            };
            cause.fix(fix)
        }
        Obstacle::ReviewLimit(limit) => WhyCode::ReviewLimit
            .because(format!(
                "profile `{profile}` starts no new task while its review_limit of {} waits for a person",
                text::count(limit, "result")
            ))
            .fix(advice!("approve or reject them; `{}` lists them", Remedy::ReadInbox)),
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
    let reassign = Remedy::Reassign { task: task.map(|task| task.0), profile: None };
    let (code, fix) = match why {
        Unroutable::Missing(name) => {
            (WhyCode::ProfileMissing, advice!("create profiles/{name}.toml, or `{}`", reassign))
        }
        Unroutable::Invalid(name, _) => {
            (WhyCode::ProfileInvalid, advice!("mend profiles/{name}.toml, or `{}`", reassign))
        }
        Unroutable::Lacks(name, _) => (
            WhyCode::Unroutable,
            advice!("add it to `capabilities` in profiles/{name}.toml, or `{}`", reassign),
        ),
        Unroutable::NobodyCapable(_) => (
            WhyCode::Unroutable,
            advice!("add it to a profile's `capabilities`, or change the task with `{}`", Remedy::Edit),
        ),
        Unroutable::NoDefault => {
            (WhyCode::Unroutable, advice!("`{}`, or set default_profile in drover.toml", reassign))
        }
        Unroutable::HadItsTurn(_) => (
            WhyCode::Unroutable,
            advice!("enrol another agent to pull it: `{}`", Remedy::Enroll { agent: None }),
        ),
        Unroutable::RunsItsOwn(_) | Unroutable::WantsCommand(_) | Unroutable::NoWorktree(_) => {
            (WhyCode::Unroutable, advice!("`{}`", reassign))
        }
    };
    code.because(why.to_string()).fix(fix)
}

/// Why `task` cannot have `file`, if it cannot.
pub(super) fn lock_held(tx: &Tx, task: board::TaskId, file: &board::File) -> Result<Option<Cause>> {
    Ok(locks::holder_against(tx, task, file)?
        .map(|holder| WhyCode::LockHeld.because(holder.describe(file)).fix(holder.remedy())))
}

pub(super) fn reviewer_cannot_run(why: &Unroutable, task: Option<board::TaskId>) -> Cause {
    let instead = advice!(
        "mend that, or decide in its place with `{}`",
        Remedy::Approve { task: task.map(|task| task.0) }
    );
    unroutable(why, task).code.because(format!("its reviewer cannot run, since {why}")).fix(instead)
}

pub(super) fn unserved_by_profiles(
    capacity: &Capacity<'_>,
    queue: &Queue,
    task: Option<board::TaskId>,
) -> Vec<Cause> {
    let takers = match capacity.fleet.takers(queue) {
        Ok(takers) if capacity.choose(&takers, queue).is_some() => return Vec::new(),
        Ok(takers) => [takers.clone(), capacity.fallbacks(&takers, queue)].concat(),
        Err(why) if queue.review => return vec![reviewer_cannot_run(&why, task)],
        Err(why) => return vec![unroutable(&why, task)],
    };
    let mut causes = Vec::new();
    for cause in takers
        .iter()
        .flat_map(|name| capacity.obstacles_to(name, queue).map(|obstacle| obstacle_cause(name, obstacle)))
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
        let cause = WhyCode::HostDraining
            .because(message)
            .fix(advice!("`{}` there, once it has gone", start_on(name)));
        return Cause { stopping_host: Some(host.id), ..cause };
    }
    WhyCode::HostDraining
        .because(format!("host `{name}` is drained, and takes no new task"))
        .fix(advice!("`{}`", Remedy::ResumeHost { host: name.into() }))
}

pub(super) fn start_on(host: impl ToString) -> Remedy {
    Remedy::StartDaemon { host: Some(host.to_string()) }
}
