//! The operator's decisions about a task.

use std::collections::BTreeSet;

use super::Actor;
use crate::task::Verdict;
use crate::{Answer, BlockCause, Code, Name, Reason, Result, Task, TaskId, TaskState, Tx, What, limits};

impl Tx<'_> {
    /// A task whose end has not been decided.
    pub(super) fn unfinished(&self, id: TaskId, verb: &str) -> Result<Task> {
        let task = self.task(id)?;
        let end = match &task.verdict {
            _ if task.state.is_final() => task.state.to_string(),
            Some(Verdict::Cancelled { .. }) => "being cancelled".into(),
            Some(Verdict::Completed { .. }) => "being completed".into(),
            None => return Ok(task),
        };
        Code::WrongState.fail(format!(
            "task {id} is {end}, so it cannot be {verb}; further work is a new task: `drover add --like {id}`"
        ))
    }

    /// An unfinished task that still has a way forward.
    fn viable(&self, id: TaskId, verb: &str) -> Result<Task> {
        let task = self.unfinished(id, verb)?;
        if task.is_orphaned() {
            return Code::PrerequisiteCancelled.fail(format!(
                "task {id} comes after a cancelled task, so it can only be cancelled: `drover cancel {id}`; \
                 `drover add --like {id}` publishes it afresh"
            ));
        }
        Ok(task)
    }

    fn refuse_live_run(&self, task: &Task, remedy: &str) -> Result<()> {
        match self.live_runs(task)?.first() {
            Some(run) => Code::RunLive
                .fail(format!("task {} has a live run ({}, by `{}`); {remedy}", task.id, run.id, run.actor)),
            None => Ok(()),
        }
    }

    fn decided(&self, by: &Name, mut task: Task) -> Result<Answer> {
        self.settle(by, &mut task)?;
        Ok(Answer::Task(task.id))
    }

    pub(super) fn complete(&self, actor: &Actor, id: TaskId, summary: &str) -> Result<Answer> {
        let by = actor.operator("complete a task by hand")?;
        let mut task = self.viable(id, "completed")?;
        self.refuse_live_run(
            &task,
            &format!("let it finish, or stop it first with `drover block {id} REASON`"),
        )?;
        let summary = self.required(limits::SUMMARY, "summary", summary)?;
        task.verdict = Some(Verdict::Completed { by: by.clone(), summary });
        self.decided(&by, task)
    }

    pub(super) fn block_by_hand(&self, actor: &Actor, id: TaskId, reason: String) -> Result<Answer> {
        let by = actor.operator("block another task")?;
        let mut task = self.viable(id, "blocked")?;
        self.interrupt(&by, &mut task, Reason::Block, &format!("blocked: {reason}"))?;
        self.set_block(&by, &mut task, BlockCause::Operator, reason)?;
        self.decided(&by, task)
    }

    pub(super) fn unblock(&self, actor: &Actor, id: TaskId, note: Option<&str>) -> Result<Answer> {
        let by = actor.operator("unblock a task")?;
        let mut task = self.viable(id, "unblocked")?;
        if task.block.take().is_none() {
            return Code::WrongState.fail(format!(
                "task {id} is {}, not blocked; `drover why {id}` says what it waits for",
                task.state
            ));
        }
        if let Some(note) = self.optional(limits::COMMENT, note)? {
            self.add_comment(actor, &task, note)?;
        }
        task.forgive();
        self.tell(&by, &task, What::Unblocked {})?;
        self.decided(&by, task)
    }

    pub(super) fn retry(&self, actor: &Actor, id: TaskId) -> Result<Answer> {
        let by = actor.operator("retry a task")?;
        let mut task = self.viable(id, "retried")?;
        if task.block.take().is_none() && task.backoff.is_none() {
            return Code::WrongState.fail(format!(
                "task {id} is {}, and neither blocked nor backing off; `drover why {id}` says what it waits for",
                task.state
            ));
        }
        task.forgive();
        self.tell(&by, &task, What::Retried {})?;
        self.decided(&by, task)
    }

    pub(super) fn reclaim(&self, actor: &Actor, id: TaskId) -> Result<Answer> {
        let by = actor.operator("reclaim a task")?;
        let mut task = self.unfinished(id, "reclaimed")?;
        if task.open.is_empty() {
            return Code::WrongState.fail(format!(
                "task {id} is {}, and has no worker to stop; see `drover why {id}`",
                task.state
            ));
        }
        self.interrupt(&by, &mut task, Reason::Reclaim, "the task was reclaimed")?;
        self.hasten(&task)?;
        self.decided(&by, task)
    }

    /// Takes away what is left of the time that an ended run's worker had to leave.
    fn hasten(&self, task: &Task) -> Result<()> {
        for mut run in self.open_runs(task)? {
            if run.stop_at > Some(self.now) && !run.stop_ordered {
                run.stop_at = Some(self.now);
                self.store.put_run(&run)?;
            }
        }
        Ok(())
    }

    /// A block that the operator put on stays; one that the old profile earned goes.
    pub(super) fn reassign(&self, actor: &Actor, id: TaskId, profile: &Name) -> Result<Answer> {
        let by = actor.operator("reassign a task")?;
        let mut task = self.viable(id, "reassigned")?;
        let from = task.spec.profile.replace(profile.clone());
        self.check_route(&task)?;
        self.interrupt(&by, &mut task, Reason::Reassign, &format!("the task was reassigned to {profile}"))?;
        task.block.take_if(|block| block.cause != BlockCause::Operator);
        task.forgive();
        self.store.put_spec(&task, &self.body(id)?)?;
        self.tell(&by, &task, What::Reassigned { from, to: profile.clone() })?;
        self.decided(&by, task)
    }

    pub(super) fn cancel(&self, actor: &Actor, id: TaskId, force: bool, cascade: bool) -> Result<Answer> {
        let by = actor.operator("cancel a task")?;
        self.unfinished(id, "cancelled")?;
        let doomed = if cascade { self.with_all_after(id)? } else { vec![id] };
        // All are marked before any is settled, so that none is blocked on its way to being cancelled.
        for &id in &doomed {
            let mut task = self.task(id)?;
            if !force {
                self.refuse_live_run(&task, "add --force to stop its worker")?;
            }
            self.interrupt(&by, &mut task, Reason::Cancel, "the task was cancelled")?;
            self.hasten(&task)?;
            task.verdict = Some(Verdict::Cancelled { by: by.clone() });
            self.store.put_task(&task)?;
        }
        for &id in &doomed {
            self.settle(&by, &mut self.task(id)?)?;
        }
        Ok(Answer::Tasks(doomed))
    }

    /// `id`, and then every unfinished task that comes after it, however far.
    fn with_all_after(&self, id: TaskId) -> Result<Vec<TaskId>> {
        let mut found = vec![id];
        let mut seen = BTreeSet::from([id]);
        let mut next = 0;
        while let Some(&task) = found.get(next) {
            let dependents = self.dependents(task)?.into_iter().filter(|(_, state)| !state.is_final());
            found.extend(dependents.map(|(id, _)| id).filter(|&id| seen.insert(id)));
            next += 1;
        }
        Ok(found)
    }

    pub(super) fn archive(&self, actor: &Actor, id: TaskId) -> Result<Answer> {
        let by = actor.operator("archive a task")?;
        let mut task = self.task(id)?;
        if !task.state.is_final() {
            return Code::WrongState.fail(format!(
                "task {id} is {}, and only one that is {} or {} can be archived; `drover cancel {id}` ends it",
                task.state,
                TaskState::Done,
                TaskState::Cancelled
            ));
        }
        if !std::mem::replace(&mut task.archived, true) {
            self.tell(&by, &task, What::Archived {})?;
        }
        self.decided(&by, task)
    }
}
