//! Why one task is where it is.

use std::collections::{BTreeSet, VecDeque};

use board::store::{RunQuery, TaskQuery};
use board::{BlockCause, Result, Run, Task, TaskId, TaskState, Tx, text};

use super::{Cause, Pulse, Why, WhyCode, unserved};
use crate::capacity::Capacity;

/// How many prerequisites are named, and how many are searched for one that needs a person.
const NAMED: usize = 10;
const SEARCHED: usize = 20_000;

/// Why task `id` is not running, and what would change that.
pub fn task(tx: &Tx<'_>, id: TaskId, pulse: &Pulse) -> Result<Why> {
    let task = tx.task(id)?;
    let capacity = Capacity::read(tx)?;
    let mut reasons = Vec::new();
    match task.state {
        TaskState::Done | TaskState::Cancelled | TaskState::Review => {
            let at = task.finished_at.map(|at| format!(" since {at}")).unwrap_or_default();
            reasons.push(
                WhyCode::Finished
                    .because(format!("it is {}{at}", task.state))
                    .fix(format!("`drover add --like {id}` does it again")),
            );
        }
        TaskState::Blocked => reasons.extend(blocked(&task)),
        TaskState::Running => {
            reasons.extend(tx.open_runs(&task)?.iter().map(|run| holding(tx, run)));
            reasons.extend(pulse.cause().filter(|cause| cause.code != WhyCode::DaemonStopping));
        }
        TaskState::Waiting => {
            reasons.extend(waiting(tx, &task)?);
            // Seats will have changed hands by the time it is ready, but these will still be in its way.
            let lasting = |cause: &Cause| !matches!(cause.code, WhyCode::ProfileFull | WhyCode::MaxWorkers);
            reasons.extend(unserved(&capacity, &task.route(), Some(id)).into_iter().filter(lasting));
            reasons.extend(pulse.cause());
        }
        TaskState::Ready => {
            reasons.extend(pulse.cause());
            reasons.extend(backoff(tx, &task)?);
            for cause in unserved(&capacity, &task.route(), Some(id)) {
                reasons.push(if cause.code == WhyCode::ProfileFull {
                    with_company(tx, &task, cause)?
                } else {
                    cause
                });
            }
            if reasons.is_empty() {
                reasons.push(
                    WhyCode::Starting.because("nothing is in its way: the daemon is about to start it"),
                );
            }
        }
    }
    Ok(Why { state: task.state.to_string(), reasons })
}

fn blocked(task: &Task) -> Option<Cause> {
    let (id, block) = (task.id, task.block.as_ref()?);
    let (code, fix) = match block.cause {
        BlockCause::PrerequisiteCancelled => {
            (WhyCode::PrerequisiteCancelled, format!("drover cancel {id} --cascade"))
        }
        BlockCause::Operator => (WhyCode::Blocked, format!("drover unblock {id}")),
        BlockCause::Worker => (WhyCode::Blocked, format!("drover unblock {id} --note 'your decision'")),
        BlockCause::Attempts | BlockCause::Releases | BlockCause::RateLimited => {
            (WhyCode::Blocked, format!("read `drover logs {id}`, mend the cause, then `drover retry {id}`"))
        }
    };
    Some(code.because(&block.reason).fix(fix))
}

/// What a run that holds its task is doing.
pub(super) fn holding(tx: &Tx<'_>, run: &Run) -> Cause {
    let who = format!("run {} of `{}`", run.id, run.actor);
    let pid = run.pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    if !run.survivors.is_empty() {
        return WhyCode::ProcessSurvives
            .because(format!("{who} left pid {}, which SIGKILL has not ended; the task cannot move on until then", text::list(&run.survivors, 20)))
            .fix("see what it is stuck on with `ps -o pid,user,stat,wchan,args -p PID`; another user's process must be killed by that user");
    }
    if run.state.is_live() {
        let beat = run.heartbeat_at.map_or("no heartbeat yet".into(), |at| {
            format!("last heartbeat {} ago", tx.now.since(at).rounded())
        });
        let note =
            run.note.as_deref().map(|note| format!(" ({})", text::line(note, 200))).unwrap_or_default();
        let (age, lease) =
            (tx.now.since(run.started_at).rounded(), run.lease_expires_at.since(tx.now).rounded());
        return WhyCode::Running
            .because(format!(
                "{who}{pid} has been working for {age}; {beat}{note}; {lease} of its lease is left"
            ))
            .fix(format!(
                "`drover logs {0} --follow` shows its output; `drover reclaim {0}` stops it",
                run.task
            ));
    }
    let next = match run.stop_at {
        Some(at) if !run.stop_ordered && at > tx.now => {
            format!("it has {} more to leave by itself", at.since(tx.now).rounded())
        }
        Some(_) | None => format!("it gets SIGTERM, and SIGKILL {} later", run.limits.kill_grace),
    };
    WhyCode::Stopping
        .because(format!("{who} is over, {}, but its worker{pid} has not gone yet; {next}", run.outcome()))
}

fn waiting(tx: &Tx<'_>, task: &Task) -> Result<Vec<Cause>> {
    let mut causes = Vec::new();
    let mut unmet = tx.prerequisites(task.id)?;
    unmet.retain(|(_, state)| *state != TaskState::Done);
    if !unmet.is_empty() {
        let named: Vec<String> = unmet.iter().map(|(id, state)| format!("task {id} ({state})")).collect();
        let mut message = format!("it comes after {}", text::list(&named, NAMED));
        let root = first_needing_a_person(tx, &unmet)?;
        if let Some((root, state)) = root.filter(|root| !unmet.contains(root)) {
            message.push_str(&format!(", and further back after task {root}, which is {state}"));
        }
        causes.push(
            WhyCode::Prerequisite.because(message).fix(format!("drover why {}", root.unwrap_or(unmet[0]).0)),
        );
    }
    if let Some(at) = task.spec.not_before.filter(|_| task.early) {
        let message = format!("it may not start before {at}, in {}", at.since(tx.now).rounded());
        causes.push(
            WhyCode::NotBefore
                .because(message)
                .fix(format!("`drover edit {} --at +0` lets it start now", task.id)),
        );
    }
    Ok(causes)
}

/// The nearest task among `unmet` and their own prerequisites that moves only when somebody acts.
fn first_needing_a_person(tx: &Tx<'_>, unmet: &[(TaskId, TaskState)]) -> Result<Option<(TaskId, TaskState)>> {
    let census = tx.census()?;
    if !census.states.iter().any(|(state, tasks)| state.needs_a_person() && *tasks > 0) {
        return Ok(None);
    }
    let mut frontier: VecDeque<_> = unmet.iter().copied().collect();
    let mut seen = BTreeSet::new();
    while let Some((id, state)) = frontier.pop_front().filter(|_| seen.len() < SEARCHED) {
        if state.needs_a_person() {
            return Ok(Some((id, state)));
        }
        if state == TaskState::Waiting && seen.insert(id) {
            frontier.extend(tx.prerequisites(id)?);
        }
    }
    Ok(None)
}

fn backoff(tx: &Tx<'_>, task: &Task) -> Result<Option<Cause>> {
    let Some(backoff) = task.backoff else { return Ok(None) };
    let last = tx.runs(&RunQuery::Of { task: task.id, last: 1 })?.pop();
    let after = last.map(|run| {
        format!(
            "attempt {} {}: {}; ",
            run.attempt,
            run.state,
            text::line(&run.detail.unwrap_or_default(), 300)
        )
    });
    let message = format!(
        "{}it backs off for {} more",
        after.unwrap_or_default(),
        backoff.until.since(tx.now).rounded()
    );
    Ok(Some(WhyCode::Backoff.because(message).fix(format!("`drover retry {}` tries it now", task.id))))
}

/// Adds who holds the seats, and who is next in line.
fn with_company(tx: &Tx<'_>, task: &Task, mut cause: Cause) -> Result<Cause> {
    let route = task.route();
    let takers = tx.fleet.takers(&route).unwrap_or_default();
    let seated: Vec<TaskId> =
        tx.seated_runs()?.iter().filter(|run| takers.contains(&&run.actor)).map(|run| run.task).collect();
    cause.message.push_str(&format!("; busy with task {}", text::list(&seated, NAMED)));
    match tx.tasks(&TaskQuery::Head(&route))?.pop() {
        Some(head) if head.id == task.id => cause.message.push_str("; this one is next in its queue"),
        Some(head) => cause.message.push_str(&format!("; task {} is next in its queue", head.id)),
        None => {}
    }
    Ok(cause)
}
