//! A task's thread, which workers share with people.

use super::Actor;
use crate::store::{Shelf, id_key};
use crate::text::excerpt;
use crate::{Answer, Code, Comment, CommentId, Result, Task, TaskId, Tx, What, limits};

impl Tx<'_> {
    pub(super) fn comment(
        &self,
        actor: &mut Actor,
        task: Option<TaskId>,
        text: &str,
        review: bool,
    ) -> Result<Answer> {
        let mut task = match task {
            Some(task) => self.task(task)?,
            None => self.task(actor.run("comment TEXT")?.task)?,
        };
        if let Actor::Run(run) = actor
            && run.task != task.id
            && !self.prerequisites(run.task)?.iter().any(|(id, _)| *id == task.id)
        {
            return Code::NotAllowed.fail(format!(
                "run {} may comment on its own task, {}, and on that task's prerequisites; only the operator or an agent may comment on task {}",
                run.id, run.task, task.id
            ));
        }
        let text = self.required(limits::COMMENT, "comment", text)?;
        if review {
            if let Actor::Agent(name) = actor
                && !task.may_close(name)
                && !self.is_enrolled(name)?
            {
                return Err(super::agents::not_enrolled(name, "hold a task back with a review note"));
            }
            task = self.unfinished(task, "given a review note")?;
            task.open_notes += 1;
            self.store.put_task(&task)?;
        }
        self.add_comment(actor, &task, text, review).map(Answer::Comment)
    }

    pub(super) fn add_comment(
        &self,
        actor: &Actor,
        task: &Task,
        text: String,
        review: bool,
    ) -> Result<CommentId> {
        let id = CommentId(self.next_id(Shelf::Comment)?);
        let (author, what) = (actor.name(), What::Commented { comment: id, text: excerpt(&text), review });
        let run = if let Actor::Run(run) = actor { Some(&**run) } else { None };
        match run {
            Some(run) if run.task == task.id => self.tell_run(&author, run, what)?,
            Some(_) | None => self.tell(&author, task, what)?,
        }
        self.put(&Comment {
            id,
            task: task.id,
            author,
            text,
            run: run.map(|run| run.id),
            at: self.now,
            review,
            resolution: None,
        })?;
        Ok(id)
    }

    pub fn comment_by_id(&self, id: CommentId) -> Result<Comment> {
        self.record(&id_key(id.0))?.ok_or_else(|| {
            Code::NoSuchComment.error(format!("there is no comment {id}; `drover show TASK` lists a task's"))
        })
    }
}
