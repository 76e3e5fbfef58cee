//! What will move by itself, and what only once a person acts.

use std::collections::BTreeSet;

use board::rules::forges::{pulls, standing};
use board::rules::landing::queues;
use board::rules::runs::claims;
use board::rules::tasks::turns;
use board::store::RunQuery;
use board::{Code, HoldCause, Queue, Remedy, Result, Run, TaskId, TaskState, Tx, advice};

use crate::capacity::{Capacity, Obstacle, served_elsewhere};

/// Whether a daemon has anything left to wait for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RemainingWork {
    /// A worker runs, or a task will start once a backoff or a cooldown is over.
    Busy,
    /// Nothing runs, and nothing could start without a person or a start time.
    Idle,
}

/// Looks ahead, for a daemon that exits when it is idle.
pub fn remaining_work(tx: &Tx) -> Result<RemainingWork> {
    if tx.seats()?.total() > 0 {
        return Ok(RemainingWork::Busy);
    }
    // What another host is about to run may make work for this one.
    for host in tx.others_present()?.into_iter().map(|host| Some(host.id)).chain([tx.here]) {
        if outlook_of(tx, &Capacity::on(tx, host)?)? == RemainingWork::Busy {
            return Ok(RemainingWork::Busy);
        }
    }
    Ok(RemainingWork::Idle)
}

fn outlook_of(tx: &Tx, capacity: &Capacity<'_>) -> Result<RemainingWork> {
    let passes = |obstacle: Obstacle<'_>| match obstacle {
        Obstacle::Held(_, hold) => hold.cause == HoldCause::RateLimited,
        Obstacle::Full(_) | Obstacle::PoolFull(..) | Obstacle::MaxWorkers(..) => true,
        Obstacle::FleetPaused
        | Obstacle::Paused
        | Obstacle::Draining(_)
        | Obstacle::MissingSecret(_)
        | Obstacle::ReviewLimit(_) => false,
    };
    let will_serve = |name: &board::Name| {
        capacity.fleet.policies.contains_key(name) && capacity.obstacles(name).all(passes)
    };
    let will_start = |queue: &Queue| {
        !queue.service
            && capacity.takers(queue).is_some_and(|takers| {
                let has_room = |name: &&board::Name| capacity.obstacles_to(name, queue).all(passes);
                capacity
                    .fallbacks(&takers, queue)
                    .into_iter()
                    .chain(takers.iter().copied().filter(has_room))
                    .any(will_serve)
            })
    };
    for queue in queues::all(tx)? {
        if queue.current_stall().is_none() && queues::has_work_for(tx, capacity.host, &queue)? {
            return Ok(RemainingWork::Busy);
        }
    }
    for profile in standing::watched_by(tx, capacity.host)? {
        if pulls::is_under_way(tx, &profile)? {
            return Ok(RemainingWork::Busy);
        }
    }
    // With no seat taken, a file can be held only by an agent, a parked run or a result, and all wait on somebody.
    let census = tx.census()?;
    for queue in census.queues.keys().filter(|queue| will_start(queue)) {
        if !claims::is_held_up(tx, queue)? {
            return Ok(RemainingWork::Busy);
        }
    }
    let mut in_turn = Vec::new();
    for run in tx.runs(&RunQuery::Open)? {
        if turns::task_in_the_way_of(tx, &run)?.is_none() {
            in_turn.push(run);
        }
    }
    let resumes = in_turn
        .iter()
        .filter(|run| run.place.host_id == capacity.host && capacity.missing_secret_of(run).is_none())
        .any(|run| run.awaits_check() || (run.is_resumable() && will_serve(&run.actor)));
    let backing_off = census.backing_off.keys().any(will_start);
    Ok(if resumes || backing_off { RemainingWork::Busy } else { RemainingWork::Idle })
}

/// Refuses to let `run` wait for `tasks` if one of them, or anything that they come after, needs what the run holds.
pub fn refuse_deadlock(tx: &Tx, run: &Run, tasks: &[TaskId]) -> Result<()> {
    let held: BTreeSet<String> = tx.task(run.task)?.spec.files.iter().map(board::File::key).collect();
    // With `alone`, only this host would run the task.
    let only_seat = |name: &board::Name, alone: bool| {
        let only_in_a_pool =
            |pool| tx.fleet.pools.get(pool) == Some(&1) && tx.fleet.pools_of(&run.actor).contains(pool);
        (tx.fleet.max_workers == 1 && alone)
            || tx.fleet.pools_of(name).iter().any(only_in_a_pool)
            || (*name == run.actor
                && tx
                    .fleet
                    .policies
                    .get(name)
                    .is_some_and(|policy| policy.concurrency == 1 && (alone || !policy.per_host)))
    };
    let mut frontier = tasks.to_vec();
    let mut seen = BTreeSet::new();
    while let Some(id) = frontier.pop() {
        if !seen.insert(id) {
            continue;
        }
        let task = tx.task(id)?;
        let will_need_a_seat = matches!(task.state, TaskState::Ready | TaskState::Waiting);
        let route = task.route();
        let alone = tx.serves(tx.here, &route) && !served_elsewhere(tx, &route)?;
        let need = if id == run.task {
            "is this run's own"
        } else if task.awaits_plan == Some(run.task) {
            "starts only once this run's result is approved"
        } else if will_need_a_seat && task.spec.files.iter().any(|file| held.contains(&file.key())) {
            "needs a file that this run holds"
        } else if will_need_a_seat
            && !run.pulled
            && !run.limits.service
            && !route.service
            && tx
                .fleet
                .takers(&route)
                .is_ok_and(|takers| takers.into_iter().all(|name| only_seat(name, alone)))
        {
            "needs the seat that this run holds"
        } else {
            if task.state == TaskState::Waiting {
                frontier.extend(tx.prerequisites(id)?.into_iter().map(|(id, _)| id).chain(task.awaits_plan));
            }
            continue;
        };
        return Code::WouldDeadlock.fail(advice!(
            "this would wait for ever, because task {id} {need}; publish what comes next as a task \
                 with {} instead",
            Remedy::Give { option: "after" }
        ));
    }
    Ok(())
}

/// Whether there is work that only a daemon can start, and no other host's will: queued, parked, or among the first of `tasks`.
pub fn wants_a_daemon(tx: &Tx, tasks: &[TaskId]) -> Result<bool> {
    let agents = tx.agents()?;
    let supervised = |queue: &Queue| {
        tx.fleet.takers(queue).is_ok() || agents.iter().all(|agent| queue.why_not_for(agent).is_some())
    };
    let alone = tx.others_present()?.is_empty();
    let wanted_here = |queue: &Queue| {
        served_elsewhere(tx, queue).map(|served| !served && (alone || tx.serves(tx.here, queue)))
    };
    for &id in tasks.iter().take(100) {
        let task = tx.task(id)?;
        if (alone && task.is_with_its_forge())
            || queues::of_task(tx, &task)?.is_some_and(|queue| alone || queue.host == tx.here)
        {
            return Ok(true);
        }
        if (matches!(task.state, TaskState::Ready | TaskState::Waiting) || task.profile_review().is_some())
            && supervised(&task.route())
            && wanted_here(&task.route())?
        {
            return Ok(true);
        }
    }
    // While other hosts are at work, what waits here has no bearing on `tasks`.
    for queue in tx.census()?.queues.keys().filter(|queue| alone && tx.fleet.takers(queue).is_ok()) {
        if wanted_here(queue)? {
            return Ok(true);
        }
    }
    Ok(tx.runs(&RunQuery::Resumable)?.iter().any(|run| run.place.host_id == tx.here))
}
