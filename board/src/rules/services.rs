//! Services: tasks whose programs are kept running. They take no seat, and never use up their attempts.

use serde::{Deserialize, Serialize};

use crate::store::{RecordQuery, Shelf, id_key};
use crate::{
    Backoff, Code, EventData, Name, Reason, Result, Run, Span, Task, TaskId, Tx, WriteTx, record, text,
};

pub(crate) const FIRST_BACKOFF: Span = Span::seconds(1);
/// Whatever its profile says, a program that cannot start must not have the machine to itself.
const SHORTEST_BACKOFF: Span = Span::from_millis(50);
const LONGEST_BACKOFF: Span = Span::minutes(1);
/// After this much uptime, earlier exits no longer count.
pub(crate) const STEADY: Span = Span::minutes(1);
/// So many exits in a row, with no steady run between, are a crash loop.
pub const CRASH_LOOP: u32 = 5;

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

/// Refuses a service that asks for what only a task with an end can have.
pub(super) fn check(task: &Task) -> Result<()> {
    let why = match &task.spec {
        spec if spec.restart.is_none() => return Ok(()),
        spec if spec.command.is_none() => "needs a command",
        spec if spec.slot.is_some() => "keeps running, so no schedule can publish it",
        spec if spec.attempts.is_some() => "is started again without limit, so it takes no `attempts`",
        spec if spec.verify.is_some() => "has no result to check, so it takes no `verify`",
        spec if !spec.files.is_empty() => "would never free a lock, so it takes no `files`",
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
