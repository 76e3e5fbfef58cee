//! Why no profile or agent takes the tasks of a queue.

use board::rules::locks;
use board::{HoldCause, Name, Queue, Result, Standing, Tx, Unroutable, text};

use super::{Cause, WhyCode, hosts};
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
        return hindered(profile, obstacle);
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

pub(crate) fn hindered(profile: &Name, obstacle: Obstacle<'_>) -> Cause {
    match obstacle {
        Obstacle::FleetPaused => WhyCode::FleetPaused.because("the fleet is paused").fix("drover resume"),
        Obstacle::Paused => WhyCode::ProfilePaused
            .because(format!("profile `{profile}` is paused"))
            .fix(format!("drover resume {profile}")),
        Obstacle::Draining(host) => hosts::draining(host),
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

/// Why nobody takes the tasks of `queue`. It is empty if a profile can.
pub(super) fn unserved(
    tx: &Tx,
    capacity: &Capacity<'_>,
    queue: &Queue,
    task: Option<board::TaskId>,
) -> Result<Vec<Cause>> {
    let mut agents = tx.agents()?;
    let named = agents.iter().find(|agent| queue.profile.as_ref() == Some(&agent.name)).cloned();
    agents.retain(|agent| agent.standing == Standing::Enrolled && queue.bars(agent).is_none());
    if tx.fleet.takers(queue).is_ok() || (agents.is_empty() && named.is_none()) {
        return match tx.here {
            Some(_) => hosts::unserved(tx, queue, task),
            None => Ok(unserved_by_profiles(capacity, queue, task)),
        };
    }
    let task = task.map_or("ID".into(), |task| task.to_string());
    let Some(first) = agents.first() else {
        let why = named.map(|agent| {
            format!(
                "it is for agent `{}`, {}",
                agent.name,
                queue.bars(&agent).map_or("who is retired".into(), |why| format!("but {why}"))
            )
        });
        return Ok(vec![
            WhyCode::Unroutable
                .because(why.unwrap_or_default())
                .fix(format!("enrol that agent again, or `drover reassign {task} PROFILE`")),
        ]);
    };
    let describe = |agent: &board::Agent| match agent.is_stale(tx.now, tx.fleet.agent_ttl) {
        true => format!("{} (stale since {})", agent.name, agent.heartbeat_at + tx.fleet.agent_ttl),
        false => agent.name.to_string(),
    };
    let message = format!(
        "it waits for an agent to claim it: {}",
        text::list(&agents.iter().map(describe).collect::<Vec<_>>(), 10)
    );
    let pauses = agents
        .iter()
        .flat_map(|agent| capacity.obstacles(&agent.name).take(1).map(|obstacle| (&agent.name, obstacle)));
    let pauses =
        pauses.filter(|(_, obstacle)| matches!(obstacle, Obstacle::FleetPaused | Obstacle::Paused)).take(1);
    let waits =
        WhyCode::AwaitingAgent.because(message).fix(format!("drover --as {} claim {task}", first.name));
    Ok(pauses.map(|(name, obstacle)| hindered(name, obstacle)).chain([waits]).collect())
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
        Ok(takers) => [takers.clone(), capacity.stand_ins(&takers, queue)].concat(),
        Err(why) => return vec![unroutable(&why, task)],
    };
    let mut causes = Vec::new();
    for cause in
        takers.iter().flat_map(|name| capacity.obstacles(name).map(|obstacle| hindered(name, obstacle)))
    {
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }
    causes
}
