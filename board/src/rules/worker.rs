//! What a worker says about its run, and the thread that it shares with people.

use super::ending::End;
use super::{Actor, excerpt};
use crate::store::{Shelf, id_key};
use crate::{Answer, Code, Comment, CommentId, Reason, Result, Task, TaskId, Tx, What, limits};

impl Tx<'_> {
    pub(super) fn heartbeat(&self, actor: &mut Actor, note: Option<&str>) -> Result<Answer> {
        let run = actor.run("heartbeat")?;
        let note = self.optional(limits::NOTE, note)?;
        self.tell_run(&run.actor, run, What::Heartbeat { note: note.as_deref().map(excerpt) })?;
        run.heartbeat_at = Some(self.now);
        run.note = note.or(run.note.take());
        self.store.put_run(run)?;
        Ok(Answer::Run(run.id))
    }

    pub(super) fn submit(&self, actor: &mut Actor, summary: Option<&str>) -> Result<Answer> {
        self.end_own(actor, "submit", End::Submitted(self.optional(limits::SUMMARY, summary)?))
    }

    pub(super) fn release(&self, actor: &mut Actor, reason: &str) -> Result<Answer> {
        self.end_own(
            actor,
            "release",
            End::Without(Reason::Worker, self.required(limits::NOTE, "reason", reason)?),
        )
    }

    /// A worker blocks its own task; the operator blocks any.
    pub(super) fn block(&self, actor: &mut Actor, task: Option<TaskId>, reason: &str) -> Result<Answer> {
        let reason = self.required(limits::NOTE, "reason", reason)?;
        match (&*actor, task) {
            (Actor::Run(run), Some(task)) if task == run.task => {
                self.end_own(actor, "block", End::Blocked(reason))
            }
            (_, Some(task)) => self.block_by_hand(actor, task, reason),
            (_, None) => self.end_own(actor, "block REASON", End::Blocked(reason)),
        }
    }

    fn end_own(&self, actor: &mut Actor, command: &str, end: End) -> Result<Answer> {
        let run = actor.run(command)?;
        self.end_run(&run.actor.clone(), run, end)?;
        Ok(Answer::Run(run.id))
    }

    pub(super) fn comment(&self, actor: &mut Actor, task: Option<TaskId>, text: &str) -> Result<Answer> {
        let task = match task {
            Some(task) => self.task(task)?,
            None => self.task(actor.run("comment TEXT")?.task)?,
        };
        if let Actor::Run(run) = actor
            && run.task != task.id
            && !self.prerequisites(run.task)?.iter().any(|(id, _)| *id == task.id)
        {
            return Code::NotAllowed.fail(format!(
                "run {} may comment on its own task, {}, and on that task's prerequisites; only the operator may comment on task {}",
                run.id, run.task, task.id
            ));
        }
        self.add_comment(actor, &task, self.required(limits::COMMENT, "comment", text)?).map(Answer::Comment)
    }

    pub(super) fn add_comment(&self, actor: &Actor, task: &Task, text: String) -> Result<CommentId> {
        let id = CommentId(self.next_id(Shelf::Comment)?);
        let (author, what) = (actor.name(), What::Commented { comment: id, text: excerpt(&text) });
        let run = if let Actor::Run(run) = actor { Some(&**run) } else { None };
        match run {
            Some(run) if run.task == task.id => self.tell_run(&author, run, what)?,
            Some(_) | None => self.tell(&author, task, what)?,
        }
        self.put(&Comment { id, task: task.id, author, text, run: run.map(|run| run.id), at: self.now })?;
        Ok(id)
    }

    pub fn comment_by_id(&self, id: CommentId) -> Result<Comment> {
        self.record(&id_key(id.0))?
            .ok_or_else(|| Code::NoSuchComment.error(format!("there is no comment {id}")))
    }
}
