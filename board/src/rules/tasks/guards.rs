//! Who may decide about a task, and the states in which nobody may.

use super::next_step::next_step;
use crate::rules::actors::Actor;
use crate::rules::agents;
use crate::{
    Advice, BlockCause, Code, Comment, CommentId, Mutation, Name, Remedy, Result, Seen, Task, Tx, Verdict,
    advice, text,
};

/// Refuses anyone who may not decide about `task`.
pub(crate) fn require_decider(tx: &Tx, actor: &Actor, task: &Task, verb: &str) -> Result<()> {
    actor.require_owner_or_operator(task, verb)?;
    agents::refuse_retired(tx, actor)
}

/// Refuses a task that is no longer as the caller saw it.
pub(crate) fn require_unchanged(tx: &Tx, seen: &Seen) -> Result<()> {
    let Task { id, state, revision, .. } = tx.task(seen.task)?;
    if revision == seen.revision {
        return Ok(());
    }
    Code::TaskChanged.fail(format!(
        "task {id} has changed since you saw it, so nothing was done; its state is now {state}"
    ))
}

/// Refuses a task whose end has been decided.
pub(crate) fn require_unfinished(task: &Task, verb: &str) -> Result<()> {
    let id = task.id;
    let end = match &task.verdict {
        _ if task.state.is_final() => task.state.to_string(),
        Some(Verdict::Cancelled { .. }) => "being cancelled".into(),
        Some(Verdict::Completed { .. } | Verdict::Closed { .. }) => "being completed".into(),
        None => return refuse_a_move(task, verb),
    };
    if end == verb {
        return Code::WrongState.fail(format!("task {id} is {end} already"));
    }
    Code::WrongState.fail(advice!(
        "task {id} is {end}, so it cannot be {verb}; further work is a new task: `{}`",
        Remedy::add_like(id.0)
    ))
}

/// Refuses a task whose target may have moved already.
pub(crate) fn refuse_a_move(task: &Task, verb: &str) -> Result<()> {
    if !task.is_moving_its_target() || Mutation::CancelDuringAMove.is_on() {
        return Ok(());
    }
    Code::WrongState.fail(advice!(
        "task {} is being landed, so it cannot be {verb} until git has said whether that worked; try again, or see `{}`",
        task.id,
        Remedy::Why { task: Some(task.id.0) }
    ))
}

/// Refuses unless `actor` may decide about `task`, it is unfinished, and no binding block holds it.
pub(crate) fn require_movable(tx: &Tx, actor: &Actor, task: &Task, verb: &str, done: &str) -> Result<()> {
    let id = task.id;
    require_decider(tx, actor, task, verb)?;
    require_unfinished(task, done)?;
    match task.block.as_ref().filter(|block| block.cause.is_binding()) {
        Some(block) if block.cause == BlockCause::Effect => Code::EffectInDoubt.fail(advice!(
            "task {id} cannot be {done}, since {}; find out, and then its owner or the operator says `{}`",
            block.reason,
            next_step(tx, task)?
        )),
        Some(_) => Code::PrerequisiteCancelled.fail(advice!(
            "task {id} comes after a cancelled task, so it cannot be {done}; {}, and `{}` cancels it too",
            rescue(tx, task)?,
            Remedy::Cancel { task: id.0, cascade: false },
        )),
        None => Ok(()),
    }
}

/// How the work of a task that comes after a cancelled one can still be done.
pub fn rescue(tx: &Tx, task: &Task) -> Result<Advice> {
    let cancelled =
        tx.prerequisites(task.id)?.into_iter().filter(|(_, state)| *state == crate::TaskState::Cancelled);
    let cancelled: Vec<_> = cancelled.map(|(id, _)| id).take(20).collect();
    Ok(match super::links::check(tx, task, &[], &cancelled) {
        Ok(()) => {
            let prerequisites = cancelled.iter().map(|id| id.0).collect();
            advice!(
                "`{}` lets it go on without that",
                Remedy::DropPrerequisites { task: task.id.0, prerequisites }
            )
        }
        Err(_) => advice!("`{}` publishes it afresh", Remedy::add_like(task.id.0)),
    })
}

pub(crate) fn refuse_live_run(tx: &Tx, task: &Task, advice: Advice) -> Result<()> {
    match tx.live_runs(task)?.first() {
        Some(run) => Code::RunLive.fail(advice!(
            "task {} has a live run ({}, by `{}`); {}",
            task.id,
            run.id,
            run.actor,
            advice
        )),
        None => Ok(()),
    }
}

/// Who may close `task`, in words.
pub fn who_may_close(tx: &Tx, task: &Task) -> Result<Advice> {
    Ok(match (&task.owner, task.current_owner()) {
        _ if task.next_review().is_some() => "the operator".into(),
        (Some(owner), _) if *owner == Name::operator() => "its owner, the operator,".into(),
        (Some(owner), _) if agents::is_away(tx, owner)? => {
            advice!(
                "its owner, `{owner}` (who is away, so it can be adopted: `{}`),",
                Remedy::Adopt { task: task.id.0 }
            )
        }
        (Some(owner), _) => format!("its owner, `{owner}`,").into(),
        (None, Some(claimant)) if !tx.fleet.knows(claimant) => {
            format!("its claimant, `{claimant}`, or the operator").into()
        }
        (None, Some(_) | None) => "the operator".into(),
    })
}

pub(crate) fn refuse_open_notes(tx: &Tx, task: &Task) -> Result<()> {
    let notes: Vec<CommentId> =
        tx.comments(task.id)?.into_iter().filter(Comment::needs_a_disposition).map(|note| note.id).collect();
    if notes.is_empty() {
        return Ok(());
    }
    Code::NoteOpen.fail(advice!(
        "every review note needs a disposition first, and comment {} of task {} has none; its owner or \
         the operator gives one with `{}`",
        text::list(&notes, 10),
        task.id,
        Remedy::Resolve { comment: None }
    ))
}
