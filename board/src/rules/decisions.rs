//! Decisions about a task, by the operator or by its declared owner.

use std::collections::BTreeSet;

use super::actors::Actor;
use super::runs::ending::{self, End};
use super::runs::{checks, worker};
use super::tasks::settle::{set_block, settle, settle_and_answer};
use super::tasks::{comments, guards, spec};
use super::{agents, input};
use crate::{
    Answer, BlockCause, Code, EventData, File, Name, Reason, Result, Task, TaskId, TaskState, Tx, Verdict,
    WriteTx, limits,
};

pub(super) fn complete(tx: &WriteTx, actor: &Actor, id: TaskId, summary: &str) -> Result<Answer> {
    let (by, mut task) = guards::require_movable(tx, actor, id, "complete", "completed")?;
    guards::refuse_live_run(
        tx,
        &task,
        &format!("let it finish, or stop it first with `drover block {id} REASON`"),
    )?;
    if by != task.answerer() {
        return actor.refuse(&guards::who_may_close(tx, &task)?, &format!("complete task {id}"));
    }
    guards::refuse_open_notes(tx, &task)?;
    let summary = input::required(tx, limits::SUMMARY, "summary", summary)?;
    checks::drop_unverified(tx, &by, &mut task, "the task was completed by hand")?;
    task.verdict = Some(Verdict::Completed { by: by.clone(), summary });
    settle_and_answer(tx, &by, task)
}

fn block_by_hand(tx: &WriteTx, actor: &Actor, id: TaskId, reason: String) -> Result<Answer> {
    let (by, mut task) = guards::require_movable(tx, actor, id, "block", "blocked")?;
    ending::interrupt(tx, &by, &mut task, Reason::Block, &format!("blocked: {reason}"))?;
    set_block(tx, &by, &mut task, BlockCause::Operator, reason)?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn unblock(tx: &WriteTx, actor: &Actor, id: TaskId, note: Option<&str>) -> Result<Answer> {
    let (by, mut task) = guards::require_movable(tx, actor, id, "unblock", "unblocked")?;
    if task.block.take().is_none() {
        return Code::WrongState.fail(format!(
            "task {id} is {}, not blocked; `drover why {id}` says what it waits for",
            task.state
        ));
    }
    if let Some(note) = input::optional(tx, limits::COMMENT, note)? {
        comments::add_comment(tx, actor, &task, note, false)?;
    }
    task.forgive();
    tx.emit_task(&by, &task, EventData::Unblocked {})?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn retry(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, mut task) = guards::require_movable(tx, actor, id, "retry", "retried")?;
    if task.block.take().is_none() && task.backoff.is_none() {
        return Code::WrongState.fail(format!(
            "task {id} is {}, and neither blocked nor backing off; `drover why {id}` says what it waits for",
            task.state
        ));
    }
    task.forgive();
    tx.emit_task(&by, &task, EventData::Retried {})?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn reclaim(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, task) = guards::authorize(tx, actor, id, "reclaim")?;
    let mut task = guards::require_unfinished(task, "reclaimed")?;
    if task.open.is_empty() {
        return Code::WrongState
            .fail(format!("task {id} is {}, and has no worker to stop; see `drover why {id}`", task.state));
    }
    ending::interrupt(tx, &by, &mut task, Reason::Reclaim, "the task was reclaimed")?;
    stop_at_once(tx, &task)?;
    settle_and_answer(tx, &by, task)
}

/// Takes away what is left of the time that an ended run's worker had to leave.
fn stop_at_once(tx: &WriteTx, task: &Task) -> Result<()> {
    for mut run in tx.open_runs(task)? {
        if run.teardown.stop_at > Some(tx.now) && !run.teardown.stop_ordered {
            run.teardown.stop_at = Some(tx.now);
            tx.store.put_run(&run)?;
        }
    }
    Ok(())
}

/// A block that the operator put on stays; one that the old profile earned goes.
pub(super) fn reassign(tx: &WriteTx, actor: &Actor, id: TaskId, profile: &Name) -> Result<Answer> {
    let (by, mut task) = guards::require_movable(tx, actor, id, "reassign", "reassigned")?;
    if task.has_all_results() {
        return Code::WrongState.fail(format!("task {id} has its result, and a submitted run is never reopened; `drover add --like {id} --profile {profile}` does it again"));
    }
    let from = task.spec.profile.replace(profile.clone());
    // A command that waits for a host which will not take it comes to the caller's.
    let takes_work = |host: crate::HostState| {
        matches!(host.standing(tx.now), crate::HostStanding::Up | crate::HostStanding::Silent)
    };
    if task.spec.host.is_some() && !tx.host(task.spec.host)?.is_some_and(takes_work) {
        task.spec.host = tx.here;
    }
    spec::check_route(tx, &task)?;
    ending::interrupt(
        tx,
        &by,
        &mut task,
        Reason::Reassign,
        &format!("the task was reassigned to {profile}"),
    )?;
    task.block.take_if(|block| block.cause != BlockCause::Operator);
    task.forgive();
    tx.store.put_spec(&task, &tx.body(id)?)?;
    tx.emit_task(&by, &task, EventData::Reassigned { from, to: profile.clone() })?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn cancel(tx: &WriteTx, actor: &Actor, id: TaskId, force: bool, cascade: bool) -> Result<Answer> {
    let (by, task) = (actor.name(), tx.task(id)?);
    may_cancel(actor, &task)?;
    agents::refuse_retired(tx, actor)?;
    // One that is still being cancelled may be cancelled again, in case the order to stop was lost.
    if task.open.is_empty() || !matches!(task.verdict, Some(Verdict::Cancelled { .. })) {
        guards::require_unfinished(task, "cancelled")?;
    }
    let doomed = if cascade { with_all_after(tx, id)? } else { vec![id] };
    // All are marked before any is settled, so that none is blocked on its way to being cancelled.
    for &id in &doomed {
        let mut task = tx.task(id)?;
        may_cancel(actor, &task)?;
        if !force {
            guards::refuse_live_run(tx, &task, "add --force to stop its worker")?;
        }
        ending::interrupt(tx, &by, &mut task, Reason::Cancel, "the task was cancelled")?;
        stop_at_once(tx, &task)?;
        task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: None });
        tx.store.put_task(&task)?;
    }
    for &id in &doomed {
        settle(tx, &by, &mut tx.task(id)?)?;
    }
    Ok(Answer::Tasks(doomed))
}

/// `id`, and then every unfinished task that comes after it, however far.
fn with_all_after(tx: &Tx, id: TaskId) -> Result<Vec<TaskId>> {
    let mut found = vec![id];
    let mut seen = BTreeSet::from([id]);
    let mut next = 0;
    while let Some(&task) = found.get(next) {
        let dependents = tx.dependents(task)?.into_iter().filter(|(_, state)| !state.is_final());
        found.extend(dependents.map(|(id, _)| id).filter(|&id| seen.insert(id)));
        next += 1;
    }
    Ok(found)
}

pub(super) fn archive(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, mut task) = guards::authorize(tx, actor, id, "archive")?;
    if !task.state.is_final() {
        return Code::WrongState.fail(format!(
            "task {id} is {}, and only one that is {} or {} can be archived; `drover cancel {id}` ends it",
            task.state,
            TaskState::Done,
            TaskState::Cancelled
        ));
    }
    if !std::mem::replace(&mut task.archived, true) {
        tx.emit_task(&by, &task, EventData::Archived {})?;
    }
    settle_and_answer(tx, &by, task)
}

/// The owner or the operator cancels, and so may the publisher of an ownerless task before its first claim.
fn may_cancel(actor: &Actor, task: &Task) -> Result<()> {
    let publisher = task.spec.publisher.as_ref().filter(|_| task.owner.is_none() && task.worker.is_none());
    match (actor, task.current_owner().or(publisher).filter(|other| **other != Name::operator())) {
        (Actor::Operator, _) => Ok(()),
        (Actor::Agent(name), Some(other)) if name == other => Ok(()),
        (Actor::Run(run), _) if publisher == Some(&run.actor) => Ok(()),
        (Actor::Agent(_), Some(other)) => {
            actor.refuse(&format!("`{other}` or the operator"), &format!("cancel task {}", task.id))
        }
        (Actor::Agent(_), None) | (Actor::Run(_), _) => actor.steward(task, "cancel").map(drop),
    }
}

/// A worker blocks its own task; an owner or the operator blocks by hand.
pub(super) fn block(
    tx: &WriteTx,
    actor: &mut Actor,
    task: Option<TaskId>,
    reason: &str,
    changed: Option<&[File]>,
) -> Result<Answer> {
    let reason = input::required(tx, limits::NOTE, "reason", reason)?;
    match task {
        Some(task) if !matches!(actor, Actor::Run(run) if run.task == task) => {
            block_by_hand(tx, actor, task, reason)
        }
        Some(_) | None => {
            worker::end_own(tx, actor, "block REASON", End::Blocked(BlockCause::Worker, reason), changed)
        }
    }
}
