//! Who may decide about a task, and the states in which nobody may.

use super::next_step::next_step;
use crate::rules::actors::Actor;
use crate::rules::agents;
use crate::{BlockCause, Code, Comment, CommentId, Name, Result, Task, TaskId, Tx, Verdict, text};

/// A task, and the name of `actor` if it may decide about it.
pub(crate) fn authorize(tx: &Tx, actor: &Actor, id: TaskId, verb: &str) -> Result<(Name, Task)> {
    let task = tx.task(id)?;
    let by = actor.steward(&task, verb)?;
    agents::refuse_retired(tx, actor)?;
    Ok((by, task))
}

/// Refuses a task whose end has been decided.
pub(crate) fn require_unfinished(task: Task, verb: &str) -> Result<Task> {
    let id = task.id;
    let end = match &task.verdict {
        _ if task.state.is_final() => task.state.to_string(),
        Some(Verdict::Cancelled { .. }) => "being cancelled".into(),
        Some(Verdict::Completed { .. } | Verdict::Closed { .. }) => "being completed".into(),
        None => return Ok(task),
    };
    if end == verb {
        return Code::WrongState.fail(format!("task {id} is {end} already"));
    }
    Code::WrongState.fail(format!(
        "task {id} is {end}, so it cannot be {verb}; further work is a new task: `drover add --like {id}`"
    ))
}

/// An unfinished task that `actor` may decide about, and that no binding block holds.
pub(crate) fn require_movable(
    tx: &Tx,
    actor: &Actor,
    id: TaskId,
    verb: &str,
    done: &str,
) -> Result<(Name, Task)> {
    let (by, task) = authorize(tx, actor, id, verb)?;
    let task = require_unfinished(task, done)?;
    match task.block.as_ref().filter(|block| block.cause.is_binding()) {
        Some(block) if block.cause == BlockCause::Effect => Code::EffectInDoubt.fail(format!(
            "task {id} cannot be {done}, since {}; find out, and then its owner or the operator says `drover {}`",
            block.reason,
            next_step(tx, &task)?
        )),
        Some(_) => Code::PrerequisiteCancelled.fail(format!(
            "task {id} comes after a cancelled task, so it can only be cancelled: `drover cancel {id}`; \
             `drover add --like {id}` publishes it afresh"
        )),
        None => Ok((by, task)),
    }
}

pub(crate) fn refuse_live_run(tx: &Tx, task: &Task, remedy: &str) -> Result<()> {
    match tx.live_runs(task)?.first() {
        Some(run) => Code::RunLive
            .fail(format!("task {} has a live run ({}, by `{}`); {remedy}", task.id, run.id, run.actor)),
        None => Ok(()),
    }
}

/// Who may close `task`, in words.
pub fn who_may_close(tx: &Tx, task: &Task) -> Result<String> {
    Ok(match (&task.owner, task.current_owner()) {
        (Some(owner), _) if *owner == Name::operator() => "its owner, the operator,".into(),
        (Some(owner), _) if agents::is_away(tx, owner)? => {
            format!("its owner, `{owner}` (who is away, so it can be adopted: `drover adopt {}`),", task.id)
        }
        (Some(owner), _) => format!("its owner, `{owner}`,"),
        (None, Some(claimant)) if !tx.fleet.knows(claimant) => {
            format!("its claimant, `{claimant}`, or the operator")
        }
        (None, Some(_) | None) => "the operator".into(),
    })
}

pub(crate) fn refuse_open_notes(tx: &Tx, task: &Task) -> Result<()> {
    if task.open_notes == 0 {
        return Ok(());
    }
    let notes: Vec<CommentId> =
        tx.comments(task.id)?.into_iter().filter(Comment::is_open).map(|note| note.id).collect();
    Code::NoteOpen.fail(format!(
        "every review note needs a disposition first, and comment {} of task {} has none; its owner or the operator gives one with `drover resolve COMMENT TEXT`",
        text::list(&notes, 10),
        task.id
    ))
}
