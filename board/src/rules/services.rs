//! Services: tasks whose programs are kept running. They take no seat, never use up their attempts, and keep only
//! their latest runs.

use serde::{Deserialize, Serialize};

use super::alerts::Cursor;
use super::{log_ends, uploads};
use crate::store::{Deletion, EventQuery, RecordQuery, Shelf, id_key};
use crate::{
    Backoff, Code, EventData, Name, Reason, Result, Run, RunId, Span, Task, TaskId, Tx, WriteTx, record, text,
};

pub(crate) const FIRST_BACKOFF: Span = Span::seconds(1);
/// Whatever its profile says, a program that cannot start must not have the machine to itself.
const SHORTEST_BACKOFF: Span = Span::from_millis(50);
const LONGEST_BACKOFF: Span = Span::minutes(1);
/// After this much uptime, earlier exits no longer count.
pub(crate) const STEADY: Span = Span::minutes(1);
/// So many exits in a row, with no steady run between, are a crash loop.
pub const CRASH_LOOP: u32 = 5;
const RUNS_KEPT: usize = 20;
/// How many events one start looks at, to forget them.
const EVENTS_AT_ONCE: usize = 2000;

/// Lists a service that is not finished.
#[derive(Serialize, Deserialize)]
pub struct Service {
    pub task: TaskId,
}

record!(Service, Shelf::Service, key: |it| id_key(it.task.0));

/// The services that are not finished, oldest first.
pub fn all(tx: &Tx) -> Result<Vec<TaskId>> {
    Ok(tx.records::<Service>(RecordQuery::All)?.into_iter().map(|service| service.task).collect())
}

pub(super) fn track(tx: &WriteTx, task: &Task) -> Result<()> {
    match (task.spec.restart, task.state.is_final()) {
        (None, _) => Ok(()),
        (Some(_), false) => tx.put(&Service { task: task.id }),
        (Some(_), true) => tx.remove(&Service { task: task.id }),
    }
}

/// Refuses a new service that asks for what only a task with an end can have.
pub(super) fn check(task: &Task) -> Result<()> {
    let why = match &task.spec {
        spec if spec.restart.is_none() => return Ok(()),
        spec if spec.command.is_none() => "needs a command",
        spec if spec.slot.is_some() => "keeps running, so no schedule can publish it",
        spec if spec.attempts.is_some() => "is started again without limit, so it takes no `attempts`",
        spec if spec.verify.is_some() => "has no result to check, so it takes no `verify`",
        _ => return Ok(()),
    };
    Code::InvalidInput.fail(format!("a service {why}"))
}

/// Says when a service whose run has ended without a result starts again.
pub(super) fn note_end(tx: &WriteTx, run: &Run, task: &mut Task, reason: Reason, detail: &str) -> Result<()> {
    if tx.now.since(run.started_at) >= STEADY {
        task.failures = 0;
    }
    if reason.state() == crate::RunState::Cancelled || matches!(reason, Reason::Shutdown | Reason::Lost) {
        return Ok(());
    }
    task.failures = task.failures.saturating_add(1);
    let length = run.limits.backoff.max(SHORTEST_BACKOFF).doubled(task.failures - 1, LONGEST_BACKOFF);
    task.backoff = Some(Backoff { until: tx.now + length, length });
    if task.failures != CRASH_LOOP {
        return Ok(());
    }
    tx.emit_task(
        &Name::drover(),
        task,
        EventData::CrashLoop { exits: CRASH_LOOP, detail: text::excerpt(detail) },
    )
}

/// Forgets the oldest runs of a service with their events, and returns them. What a receiver is still owed stays.
pub fn trim_history(tx: &WriteTx, task: TaskId) -> Result<Vec<RunId>> {
    let runs = tx.runs_of(task)?;
    let Some(oldest_kept) = runs.iter().rev().nth(RUNS_KEPT - 1).filter(|_| runs.len() > RUNS_KEPT) else {
        return Ok(Vec::new());
    };
    let receivers: Vec<Cursor> = tx.records(RecordQuery::All)?;
    let mut needed: Vec<RunId> = tx.questions(task)?.iter().map(|question| question.run).collect();
    needed.extend(tx.effects(task)?.iter().map(|effect| effect.run));
    needed.extend(
        runs.iter().filter(|run| run.is_open() || run.state == crate::RunState::Submitted).map(|run| run.id),
    );
    // A service has one run at a time, so every event of the runs before this one has been seen.
    let mut reached = RunId(0);
    for event in tx.events(&EventQuery { after: 0, task: Some(task), limit: EVENTS_AT_ONCE })? {
        reached = reached.max(event.run.unwrap_or_default());
        if reached >= oldest_kept.id || receivers.iter().any(|receiver| receiver.awaits(&event)) {
            break;
        }
        if !matches!(event.data, EventData::Created { .. }) {
            tx.store.delete(Deletion::Event(event.seq))?;
        }
    }
    let mut forgotten = Vec::new();
    for run in runs.iter().filter(|run| run.id < reached.min(oldest_kept.id) && !needed.contains(&run.id)) {
        if tx.here.is_some() {
            log_ends::drop_log_end(tx, run.id)?;
            uploads::delete_all_of(tx, run)?;
        }
        tx.store.delete(Deletion::Run(run.id))?;
        forgotten.push(run.id);
    }
    Ok(forgotten)
}
