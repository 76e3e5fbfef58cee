//! A task's thread, which workers share with people.

use super::guards;
use super::settle::settle;
use crate::rules::actors::Actor;
use crate::rules::agents::not_enrolled;
use crate::rules::{input, messages};
use crate::store::Shelf;
use crate::text::excerpt;
use crate::{
    Answer, Code, Comment, CommentId, EventData, Name, Resolution, Result, Task, TaskId, TaskState, WriteTx,
    limits,
};

pub fn comment(
    tx: &WriteTx,
    actor: &mut Actor,
    task: Option<TaskId>,
    text: &str,
    review: bool,
) -> Result<Answer> {
    let mut task = match task {
        Some(task) => tx.task(task)?,
        None => tx.task(actor.run("comment TEXT")?.task)?,
    };
    if let Actor::Run(run) = actor
        && run.task != task.id
        && !tx.prerequisites(run.task)?.iter().any(|(id, _)| *id == task.id)
    {
        return Code::NotAllowed.fail(format!(
            "run {} may comment on its own task, {}, and on that task's prerequisites; only the operator or an agent may comment on task {}",
            run.id, run.task, task.id
        ));
    }
    let text = input::required(tx, limits::COMMENT, "comment", text)?;
    if review
        && let Actor::Agent(name) = actor
        && !task.may_close(name)
        && !tx.is_enrolled(name)?
    {
        return Err(not_enrolled(name, "hold a task back with a review note"));
    }
    // By the time that a run can read a prerequisite's work, that task is done. Nothing is left to hold back, so a person is told.
    if review && task.state == TaskState::Done && matches!(actor, Actor::Run(_)) {
        let id = add_comment(tx, actor, &task, text.clone(), review)?;
        let news = format!("review note {id} on task {}, which is done: {}", task.id, excerpt(&text));
        return messages::send(tx, actor, Some(&Name::operator()), &news, None).map(|_| Answer::Comment(id));
    }
    if review {
        guards::require_unfinished(&task, "given a review note")?;
        task.open_notes += 1;
    }
    let id = add_comment(tx, actor, &task, text, review)?;
    if review {
        settle(tx, &actor.name(), &mut task)?;
    }
    Ok(Answer::Comment(id))
}

pub fn add_comment(
    tx: &WriteTx,
    actor: &Actor,
    task: &Task,
    text: String,
    review: bool,
) -> Result<CommentId> {
    let id = CommentId(tx.next_id(Shelf::Comment)?);
    let (author, what) = (actor.name(), EventData::Commented { comment: id, text: excerpt(&text), review });
    let run = if let Actor::Run(run) = actor { Some(&**run) } else { None };
    match run {
        Some(run) if run.task == task.id => tx.emit_run(&author, run, what)?,
        Some(_) | None => tx.emit_task(&author, task, what)?,
    }
    tx.put(&Comment {
        id,
        task: task.id,
        author,
        text,
        run: run.map(|run| run.id),
        at: tx.now,
        review,
        sent_back: false,
        resolution: None,
    })?;
    Ok(id)
}

/// Says what was done about an open review note. The caller stores `task`.
pub(crate) fn settle_note(
    tx: &WriteTx,
    by: &Name,
    task: &mut Task,
    note: Comment,
    text: String,
) -> Result<()> {
    tx.emit_task(by, task, EventData::NoteResolved { comment: note.id, text: excerpt(&text) })?;
    task.open_notes = task.open_notes.saturating_sub(1);
    tx.put(&Comment { resolution: Some(Resolution { by: by.clone(), text, at: tx.now }), ..note })
}

/// Settles the notes that went back to the author with an earlier round.
pub(crate) fn settle_returned_notes(tx: &WriteTx, by: &Name, task: &mut Task, text: &str) -> Result<()> {
    let mut returned = tx.comments(task.id)?.into_iter().filter(|note| note.is_open() && note.sent_back);
    returned.try_for_each(|note| settle_note(tx, by, task, note, text.into()))
}
