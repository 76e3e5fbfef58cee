//! Why the fleet as a whole is not doing more.

use board::store::{RunQuery, TaskFilter, TaskQuery};
use board::{Result, RunState, TaskState, Tx, text};

use super::task::holding;
use super::{Cause, Pulse, Why, WhyCode, hindered, lock_held, unserved};
use crate::capacity::{Capacity, Obstacle};

/// How many tasks of one kind are named.
const NAMED: usize = 5;

/// Everything that keeps work from starting. `problems` are the errors in the settings and profiles.
pub fn fleet(tx: &Tx<'_>, pulse: &Pulse, problems: &[String]) -> Result<Why> {
    let capacity = Capacity::read(tx)?;
    let census = tx.census()?;
    let mut reasons: Vec<Cause> = pulse.cause().into_iter().collect();
    for problem in problems {
        let code =
            if problem.starts_with("profiles/") { WhyCode::ProfileInvalid } else { WhyCode::SettingsInvalid };
        reasons.push(code.because(problem).fix("mend the file; the daemon reads it again by itself"));
    }

    // Each cause once, with the number of ready tasks that it holds back.
    let mut hindrances: Vec<(Cause, u64)> = Vec::new();
    let mut count = |cause: Cause, tasks: u64| match hindrances.iter_mut().find(|(known, _)| *known == cause)
    {
        Some((_, total)) => *total += tasks,
        None => hindrances.push((cause, tasks)),
    };
    for name in tx.fleet.names() {
        let lasting = capacity
            .obstacles(name)
            .filter(|obstacle| !matches!(obstacle, Obstacle::Full(_) | Obstacle::MaxWorkers(_)));
        lasting.for_each(|obstacle| count(hindered(name, obstacle), 0));
    }
    for (queue, &tasks) in &census.queues {
        let only =
            if tasks == 1 { tx.tasks(&TaskQuery::Head(queue))?.pop().map(|task| task.id) } else { None };
        let held = queue.behind.as_ref().map(|file| lock_held(tx, file)).transpose()?.flatten();
        unserved(tx, &capacity, queue, only)?.into_iter().chain(held).for_each(|cause| count(cause, tasks));
    }
    reasons.extend(hindrances.into_iter().map(|(cause, tasks)| match tasks {
        0 => cause,
        _ => Cause {
            message: format!("{} ({} held back)", cause.message, text::count(tasks, "ready task")),
            ..cause
        },
    }));

    let open = tx.runs(&RunQuery::Open)?;
    for run in open
        .iter()
        .filter(|run| run.state != RunState::Working || run.is_resumable() || !run.survivors.is_empty())
        .take(NAMED)
    {
        reasons.push(holding(tx, run)?);
    }
    let backing_off = census.backing_off;
    if backing_off > 0 {
        let message = format!("{} backing off before another attempt", are(backing_off));
        reasons.push(
            WhyCode::Backoff
                .because(message)
                .fix("`drover list --state ready` says until when; `drover retry ID` tries one now"),
        );
    }
    for (state, code, what) in [
        (TaskState::Blocked, WhyCode::Blocked, "blocked, for a person to decide"),
        (TaskState::Review, WhyCode::Review, "in review, for an owner to close"),
        (TaskState::Waiting, WhyCode::Prerequisite, "waiting for prerequisites or a start time"),
        (TaskState::Running, WhyCode::Running, "running"),
    ] {
        let filter = TaskFilter { states: vec![state], limit: NAMED, ..TaskFilter::default() };
        let ids: Vec<_> = tx.tasks(&TaskQuery::Newest(&filter))?.iter().rev().map(|task| task.id).collect();
        if let Some(first) = ids.first() {
            let more = if census.count(state) > ids.len() as u64 { "the newest are " } else { "" };
            let message = format!("{} {what}: {more}{}", are(census.count(state)), text::list(&ids, NAMED));
            reasons.push(code.because(message).fix(format!("drover why {first}")));
        }
    }
    if census.states.iter().all(|(state, &tasks)| state.is_final() || tasks == 0) {
        reasons.push(WhyCode::NoWork.because("no task is unfinished").fix("drover add -- COMMAND"));
    } else if reasons.is_empty() {
        reasons.push(
            WhyCode::Starting.because("nothing is in the way: the daemon is about to start the ready tasks"),
        );
    }
    let state = match pulse {
        Pulse::Down => "down",
        Pulse::Stalled { .. } => "stalled",
        Pulse::Stopping { .. } => "stopping",
        Pulse::Healthy if capacity.paused => "paused",
        Pulse::Healthy if open.iter().all(|run| run.seat == board::Seat::Parked) => "idle",
        Pulse::Healthy => "running",
    };
    Ok(Why { state: state.into(), reasons })
}

fn are(tasks: u64) -> String {
    format!("{} {}", text::count(tasks, "task"), if tasks == 1 { "is" } else { "are" })
}
