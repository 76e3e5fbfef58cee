//! Decisions about a task, by the operator or by its declared owner.

use std::collections::BTreeSet;

use super::Actor;
use crate::task::Verdict;
use crate::{Answer, BlockCause, Code, Name, Reason, Result, Task, TaskId, TaskState, Tx, What, limits};

impl Tx<'_> {
    /// A task, and the name of `actor` if it may decide about it.
    pub(super) fn in_charge(&self, actor: &Actor, id: TaskId, verb: &str) -> Result<(Name, Task)> {
        let task = self.task(id)?;
        let by = actor.steward(&task, verb)?;
        self.refuse_retired(actor)?;
        Ok((by, task))
    }

    /// Refuses a task whose end has been decided.
    pub(super) fn unfinished(&self, task: Task, verb: &str) -> Result<Task> {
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
    fn movable(&self, actor: &Actor, id: TaskId, verb: &str, done: &str) -> Result<(Name, Task)> {
        let (by, task) = self.in_charge(actor, id, verb)?;
        let task = self.unfinished(task, done)?;
        match task.block.as_ref().filter(|block| block.cause.is_binding()) {
            Some(block) if block.cause == BlockCause::Effect => Code::EffectInDoubt.fail(format!(
                "task {id} cannot be {done}, since {}; find out, and then its owner or the operator says `drover {}`",
                block.reason,
                self.next_step(&task)?
            )),
            Some(_) => Code::PrerequisiteCancelled.fail(format!(
                "task {id} comes after a cancelled task, so it can only be cancelled: `drover cancel {id}`; \
                 `drover add --like {id}` publishes it afresh"
            )),
            None => Ok((by, task)),
        }
    }

    pub(super) fn refuse_live_run(&self, task: &Task, remedy: &str) -> Result<()> {
        match self.live_runs(task)?.first() {
            Some(run) => Code::RunLive
                .fail(format!("task {} has a live run ({}, by `{}`); {remedy}", task.id, run.id, run.actor)),
            None => Ok(()),
        }
    }

    pub(super) fn decided(&self, by: &Name, mut task: Task) -> Result<Answer> {
        self.settle(by, &mut task)?;
        Ok(Answer::Task(task.id))
    }

    pub(super) fn complete(&self, actor: &Actor, id: TaskId, summary: &str) -> Result<Answer> {
        let (by, mut task) = self.movable(actor, id, "complete", "completed")?;
        self.refuse_live_run(
            &task,
            &format!("let it finish, or stop it first with `drover block {id} REASON`"),
        )?;
        if by != task.answerer() {
            return actor.refuse(&self.closer(&task)?, &format!("complete task {id}"));
        }
        self.refuse_open_notes(&task)?;
        let summary = self.required(limits::SUMMARY, "summary", summary)?;
        self.drop_unverified(&by, &mut task, "the task was completed by hand")?;
        task.verdict = Some(Verdict::Completed { by: by.clone(), summary });
        self.decided(&by, task)
    }

    pub(super) fn block_by_hand(&self, actor: &Actor, id: TaskId, reason: String) -> Result<Answer> {
        let (by, mut task) = self.movable(actor, id, "block", "blocked")?;
        self.interrupt(&by, &mut task, Reason::Block, &format!("blocked: {reason}"))?;
        self.set_block(&by, &mut task, BlockCause::Operator, reason)?;
        self.decided(&by, task)
    }

    pub(super) fn unblock(&self, actor: &Actor, id: TaskId, note: Option<&str>) -> Result<Answer> {
        let (by, mut task) = self.movable(actor, id, "unblock", "unblocked")?;
        if task.block.take().is_none() {
            return Code::WrongState.fail(format!(
                "task {id} is {}, not blocked; `drover why {id}` says what it waits for",
                task.state
            ));
        }
        if let Some(note) = self.optional(limits::COMMENT, note)? {
            self.add_comment(actor, &task, note, false)?;
        }
        task.forgive();
        self.tell(&by, &task, What::Unblocked {})?;
        self.decided(&by, task)
    }

    pub(super) fn retry(&self, actor: &Actor, id: TaskId) -> Result<Answer> {
        let (by, mut task) = self.movable(actor, id, "retry", "retried")?;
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
        let (by, task) = self.in_charge(actor, id, "reclaim")?;
        let mut task = self.unfinished(task, "reclaimed")?;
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
        let (by, mut task) = self.movable(actor, id, "reassign", "reassigned")?;
        if task.has_all_results() {
            return Code::WrongState.fail(format!("task {id} has its result, and a submitted run is never reopened; `drover add --like {id} --profile {profile}` does it again"));
        }
        let from = task.spec.profile.replace(profile.clone());
        // A command that waits for a host which will not take it comes to the caller's.
        let takes_work = |host: crate::HostState| {
            matches!(host.standing(self.now), crate::HostStanding::Up | crate::HostStanding::Silent)
        };
        if task.spec.host.is_some() && !self.host(task.spec.host)?.is_some_and(takes_work) {
            task.spec.host = self.here;
        }
        self.check_route(&task)?;
        self.interrupt(&by, &mut task, Reason::Reassign, &format!("the task was reassigned to {profile}"))?;
        task.block.take_if(|block| block.cause != BlockCause::Operator);
        task.forgive();
        self.store.put_spec(&task, &self.body(id)?)?;
        self.tell(&by, &task, What::Reassigned { from, to: profile.clone() })?;
        self.decided(&by, task)
    }

    pub(super) fn cancel(&self, actor: &Actor, id: TaskId, force: bool, cascade: bool) -> Result<Answer> {
        let (by, task) = (actor.name(), self.task(id)?);
        may_cancel(actor, &task)?;
        self.refuse_retired(actor)?;
        // One that is still being cancelled may be cancelled again, in case the order to stop was lost.
        if task.open.is_empty() || !matches!(task.verdict, Some(Verdict::Cancelled { .. })) {
            self.unfinished(task, "cancelled")?;
        }
        let doomed = if cascade { self.with_all_after(id)? } else { vec![id] };
        // All are marked before any is settled, so that none is blocked on its way to being cancelled.
        for &id in &doomed {
            let mut task = self.task(id)?;
            may_cancel(actor, &task)?;
            if !force {
                self.refuse_live_run(&task, "add --force to stop its worker")?;
            }
            self.interrupt(&by, &mut task, Reason::Cancel, "the task was cancelled")?;
            self.hasten(&task)?;
            task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: None });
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
        let (by, mut task) = self.in_charge(actor, id, "archive")?;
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

/// The owner or the operator cancels, and so may the publisher of an ownerless task before its first claim.
fn may_cancel(actor: &Actor, task: &Task) -> Result<()> {
    let publisher = task.spec.publisher.as_ref().filter(|_| task.owner.is_none() && task.worker.is_none());
    match (actor, task.current_owner().or(publisher).filter(|other| **other != Name::operator())) {
        (Actor::Operator, _) => Ok(()),
        (Actor::Agent(name), Some(other)) if name == other => Ok(()),
        (Actor::Run(run), _) if publisher == Some(&run.actor) => Ok(()),
        (Actor::Agent(_), Some(other)) => {
            actor.refuse(&format!("`{other}` or the operator"), &format!("cancel task {}", task.id))
        }
        (Actor::Agent(_), None) | (Actor::Run(_), _) => actor.steward(task, "cancel").map(drop),
    }
}
