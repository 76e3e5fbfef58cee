//! What owners do: close, adopt, and settle review notes.

use super::guards;
use super::settle::{settle, settle_and_answer};
use crate::rules::actors::Actor;
use crate::rules::{agents, input};
use crate::text::{self, excerpt};
use crate::{
    Answer, Code, Comment, CommentId, EventData, Name, Resolution, Result, TaskId, TaskState, Verdict,
    WriteTx, limits,
};

pub(crate) fn close(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, task) = (actor.name(), tx.task(id)?);
    agents::refuse_retired(tx, actor)?;
    if matches!(actor, Actor::Run(_)) || !task.may_close(&by) {
        return actor.refuse(&guards::who_may_close(tx, &task)?, &format!("close task {id}"));
    }
    let mut task = guards::require_unfinished(task, "closed")?;
    guards::refuse_live_run(tx, &task, "its result is not in yet")?;
    if task.state != TaskState::Review {
        return Code::WrongState.fail(format!(
            "task {id} is {} with {} of {}, and only one in review can be closed; `drover complete {id} SUMMARY` finishes it by hand",
            task.state,
            task.results.len(),
            text::count(task.spec.runs, "result")
        ));
    }
    guards::refuse_open_notes(tx, &task)?;
    task.verdict = Some(Verdict::Closed { by: by.clone() });
    settle_and_answer(tx, &by, task)
}

pub(crate) fn adopt(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let by = match actor {
        Actor::Operator => Name::operator(),
        Actor::Agent(name) => agents::require_active(tx, name, "adopt a task")?.name,
        Actor::Run(_) => return actor.refuse("the operator or an enrolled agent", "adopt a task"),
    };
    let mut task = guards::require_unfinished(tx.task(id)?, "adopted")?;
    let Some(from) = task.owner.clone() else {
        return Code::WrongState
            .fail(format!("task {id} has no declared owner to take over from; the operator decides for it"));
    };
    if from == by {
        return Ok(Answer::Task(id));
    }
    if !agents::is_away(tx, &from)? {
        let remedy = if from == Name::operator() {
            String::new()
        } else {
            format!("; the operator can retire it with `drover agent retire {from}`")
        };
        return Code::OwnerPresent.fail(format!("task {id} can be adopted only when its owner is retired or stale, and `{from}` is neither{remedy}"));
    }
    guards::refuse_live_run(
        tx,
        &task,
        &format!("let it end, or have the operator stop it with `drover reclaim {id}`"),
    )?;
    task.owner = Some(by.clone());
    tx.emit_task(&by, &task, EventData::OwnerChanged { from, to: by.clone() })?;
    settle_and_answer(tx, &by, task)
}

/// The task's owner, the operator or the note's author may say what was done about a note.
pub(crate) fn resolve(tx: &WriteTx, actor: &Actor, id: CommentId, text: &str) -> Result<Answer> {
    let comment = tx.comment_by_id(id)?;
    let (by, mut task) = (actor.name(), tx.task(comment.task)?);
    agents::refuse_retired(tx, actor)?;
    if !matches!(actor, Actor::Agent(name) if task.may_close(name) || comment.author == *name) {
        actor.steward(&task, "resolve another's note on")?;
    }
    let text = input::required(tx, limits::COMMENT, "disposition", text)?;
    match &comment.resolution {
        Some(earlier) if earlier.text == text => return Ok(Answer::Comment(id)),
        Some(earlier) => {
            return Code::WrongState
                .fail(format!("comment {id} was resolved by `{}` at {}", earlier.by, earlier.at));
        }
        None if !comment.review => {
            return Code::WrongState
                .fail(format!("comment {id} is not a review note, so it needs no disposition"));
        }
        None => {}
    }
    tx.emit_task(&by, &task, EventData::NoteResolved { comment: id, text: excerpt(&text) })?;
    tx.put(&Comment { resolution: Some(Resolution { by: by.clone(), text, at: tx.now }), ..comment })?;
    task.open_notes = task.open_notes.saturating_sub(1);
    settle(tx, &by, &mut task)?;
    Ok(Answer::Comment(id))
}
