//! Decisions about a task, by the operator or by its declared owner.

use std::collections::BTreeSet;

use super::actors::Actor;
use super::input;
use super::runs::ending::{self, End};
use super::runs::{checks, worker};
use super::tasks::settle::{set_block, settle, settle_and_answer};
use super::tasks::{actions, comments, guards, spec};
use crate::{
    Action, Answer, BlockCause, EventData, File, Name, Reason, Remedy, Result, Task, TaskId, Tx, Verdict,
    WriteTx, advice, limits,
};

pub(super) fn complete(tx: &WriteTx, actor: &Actor, id: TaskId, summary: &str) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Complete, id)?;
    let summary = input::required(tx, limits::SUMMARY, "summary", summary)?;
    checks::drop_unverified(tx, &by, &mut task, "the task was completed by hand")?;
    comments::settle_returned_notes(tx, &by, &mut task, "the task was completed by hand")?;
    task.verdict = Some(Verdict::Completed { by: by.clone(), summary });
    settle_and_answer(tx, &by, task)
}

fn block_by_hand(tx: &WriteTx, actor: &Actor, id: TaskId, reason: String) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Block, id)?;
    ending::interrupt(tx, &by, &mut task, Reason::Block, &format!("blocked: {reason}"))?;
    set_block(tx, &by, &mut task, BlockCause::Operator, reason)?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn unblock(tx: &WriteTx, actor: &Actor, id: TaskId, note: Option<&str>) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Unblock, id)?;
    task.block = None;
    if let Some(note) = input::optional(tx, limits::COMMENT, note)? {
        comments::add_comment(tx, actor, &task, note, false)?;
    }
    task.reset_failures();
    tx.emit_task(&by, &task, EventData::Unblocked {})?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn retry(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Retry, id)?;
    task.block = None;
    task.reset_failures();
    tx.emit_task(&by, &task, EventData::Retried {})?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn reclaim(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Reclaim, id)?;
    ending::interrupt(tx, &by, &mut task, Reason::Reclaim, "the task was reclaimed")?;
    if task.spec.restart.is_some() {
        task.reset_failures();
    }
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
    let (by, mut task) = (actor.name(), tx.task(id)?);
    actions::check_reassign(tx, actor, &task, Some(profile))?;
    let from = task.spec.profile.replace(profile.clone());
    // A model's name means something only to the agent that it was chosen for.
    task.spec.model.take_if(|_| from.as_ref() != Some(profile));
    // A command that waits for a host which will not take it comes to the caller's.
    let takes_work = |host: crate::HostState| {
        matches!(host.standing(tx.now), crate::HostStanding::Up | crate::HostStanding::Silent)
    };
    if task.spec.host.is_some() && !tx.host(task.spec.host)?.is_some_and(takes_work) {
        task.spec.host = tx.here;
    }
    for returned in &mut task.review.returned {
        if !tx.host(returned.host)?.is_some_and(takes_work) {
            returned.host = None;
        }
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
    task.reset_failures();
    task.revision += 1;
    tx.store.put_spec(&task, &tx.body(id)?)?;
    tx.emit_task(&by, &task, EventData::Reassigned { from, to: profile.clone() })?;
    settle_and_answer(tx, &by, task)
}

pub(super) fn cancel(tx: &WriteTx, actor: &Actor, id: TaskId, force: bool, cascade: bool) -> Result<Answer> {
    actions::authorize(tx, actor, Action::Cancel, id)?;
    cancel_all(tx, actor, &[id], force, cascade).map(Answer::Tasks)
}

/// Returns `ids`, and then the others that were cancelled with them.
pub(super) fn cancel_all(
    tx: &WriteTx,
    actor: &Actor,
    ids: &[TaskId],
    force: bool,
    cascade: bool,
) -> Result<Vec<TaskId>> {
    let by = actor.name();
    let to_cancel = if cascade { with_all_after(tx, ids)? } else { ids.to_vec() };
    // All are marked before any is settled, so that none is blocked on its way to being cancelled.
    for &id in &to_cancel {
        let mut task = tx.task(id)?;
        actions::require_canceller(actor, &task)?;
        guards::refuse_a_move(&task, "cancelled")?;
        if !force {
            guards::refuse_live_run(
                tx,
                &task,
                advice!("add {} to stop its worker", Remedy::Give { option: "force" }),
            )?;
        }
        mark_cancelled(tx, &mut task, &by, None)?;
    }
    for &id in &to_cancel {
        settle(tx, &by, &mut tx.task(id)?)?;
    }
    Ok(to_cancel)
}

/// Stops the workers of `task`, and stores it as cancelled. The caller settles it.
pub(super) fn mark_cancelled(tx: &WriteTx, task: &mut Task, by: &Name, reason: Option<String>) -> Result<()> {
    ending::interrupt(tx, by, task, Reason::Cancel, "the task was cancelled")?;
    stop_at_once(tx, task)?;
    task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason });
    tx.store.put_task(task)
}

/// `ids`, and then every unfinished task that comes after one of them, however far.
fn with_all_after(tx: &Tx, ids: &[TaskId]) -> Result<Vec<TaskId>> {
    let mut found = ids.to_vec();
    let mut seen: BTreeSet<TaskId> = ids.iter().copied().collect();
    let mut next = 0;
    while let Some(&task) = found.get(next) {
        let dependents = tx.dependents(task)?.into_iter().filter(|(_, state)| !state.is_final());
        found.extend(dependents.map(|(id, _)| id).filter(|&id| seen.insert(id)));
        next += 1;
    }
    Ok(found)
}

pub(super) fn archive(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Archive, id)?;
    if !std::mem::replace(&mut task.archived, true) {
        tx.emit_task(&by, &task, EventData::Archived {})?;
    }
    settle_and_answer(tx, &by, task)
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
