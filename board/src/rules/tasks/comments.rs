//! A task's thread, which workers share with people.

use super::guards;
use crate::rules::actors::Actor;
use crate::rules::agents::not_enrolled;
use crate::rules::input;
use crate::store::Shelf;
use crate::text::excerpt;
use crate::{Answer, Code, Comment, CommentId, EventData, Result, Task, TaskId, WriteTx, limits};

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
    if review {
        if let Actor::Agent(name) = actor
            && !task.may_close(name)
            && !tx.is_enrolled(name)?
        {
            return Err(not_enrolled(name, "hold a task back with a review note"));
        }
        guards::require_unfinished(&task, "given a review note")?;
        task.open_notes += 1;
        tx.store.put_task(&task)?;
    }
    add_comment(tx, actor, &task, text, review).map(Answer::Comment)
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
        resolution: None,
    })?;
    Ok(id)
}
