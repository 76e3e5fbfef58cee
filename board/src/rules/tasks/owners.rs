//! What owners do: adopt a task, and settle review notes.

use super::settle::settle;
use super::{actions, comments};
use crate::rules::actors::Actor;
use crate::rules::{agents, input};

use crate::{Action, Answer, Code, CommentId, EventData, Name, Result, Task, TaskId, WriteTx, limits};

pub fn adopt(tx: &WriteTx, actor: &Actor, id: TaskId) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Adopt, id)?;
    change_owner(tx, &by, &mut task).map(|()| Answer::Task(id))
}

/// Adopts a task in the middle of a run, for one who is about to answer that run's question.
pub fn adopt_to_answer(tx: &WriteTx, actor: &Actor, task: &mut Task) -> Result<()> {
    actions::check_new_owner(tx, actor, task)?;
    change_owner(tx, &actor.name(), task)
}

fn change_owner(tx: &WriteTx, by: &Name, task: &mut Task) -> Result<()> {
    let Some(from) = task.owner.clone().filter(|from| from != by) else { return Ok(()) };
    (task.owner, task.revision) = (Some(by.clone()), task.revision + 1);
    tx.emit_task(by, task, EventData::OwnerChanged { from, to: by.clone() })?;
    settle(tx, by, task)
}

/// The task's owner, the operator or the note's author may say what was done about a note.
pub fn resolve(tx: &WriteTx, actor: &Actor, id: CommentId, text: &str) -> Result<Answer> {
    let comment = tx.comment_by_id(id)?;
    let (by, mut task) = (actor.name(), tx.task(comment.task)?);
    agents::refuse_retired(tx, actor)?;
    if !matches!(actor, Actor::Agent(name) if task.may_close(name) || comment.author == *name) {
        actor.require_owner_or_operator(&task, "resolve another's note on")?;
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
    comments::settle_note(tx, &by, &mut task, comment, text)?;
    settle(tx, &by, &mut task)?;
    Ok(Answer::Comment(id))
}
