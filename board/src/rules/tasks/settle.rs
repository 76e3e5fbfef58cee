//! Deriving a task's state from its facts, and what time alone changes.

use crate::store::{RecordQuery, RunQuery, TaskQuery};
use crate::task::Verdict;
use crate::text::excerpt;
use crate::{Block, BlockCause, Name, Result, Task, TaskState, Tx, What};

impl Tx<'_> {
    /// Stores `task` in the state that its facts add up to. A change of state is told as an event,
    /// and passed on to the tasks that come after it.
    pub(super) fn settle(&self, by: &Name, task: &mut Task) -> Result<()> {
        let before = task.state;
        task.state = task.due_state();
        task.time_its_wait(self.now);
        if task.state == before {
            return self.store.put_task(task);
        }
        task.for_review |= task.state == TaskState::Review;
        if task.state.is_final() {
            task.finished_at = Some(self.now);
        }
        self.store.put_task(task)?;
        if let Some(what) = arrival(task) {
            self.tell(by, task, what)?;
        }
        self.track_scheduled(task)?;
        if task.state.is_final() { self.pass_on(task) } else { Ok(()) }
    }

    /// This never goes deeper than one step, since it makes no dependent final.
    fn pass_on(&self, finished: &Task) -> Result<()> {
        for (id, state) in self.store.dependents(finished.id)? {
            if state.is_final() {
                continue;
            }
            let mut dependent = self.task(id)?;
            if dependent.verdict.is_some() {
                continue;
            }
            if finished.state == TaskState::Done {
                dependent.unmet = dependent.unmet.saturating_sub(1);
            } else {
                let reason =
                    format!("its prerequisite, task {}, was cancelled, so it can never start", finished.id);
                self.set_block(&Name::drover(), &mut dependent, BlockCause::PrerequisiteCancelled, reason)?;
            }
            self.settle(&Name::drover(), &mut dependent)?;
        }
        Ok(())
    }

    /// Gives `task` a reason to be blocked. If it is blocked already no change of state will tell
    /// of the new reason, so that is done here.
    pub(super) fn set_block(
        &self,
        by: &Name,
        task: &mut Task,
        cause: BlockCause,
        reason: String,
    ) -> Result<()> {
        let bound = task.block.as_ref().is_some_and(|block| block.cause.is_binding());
        task.block = Some(Block::new(cause, reason).over(task.block.take()));
        task.backoff = None;
        if bound { Ok(()) } else { self.tell_new_reason(by, task) }
    }

    /// Lifts one reason for being blocked. Unlike `unblock` it forgives nothing, so any other stays.
    pub(super) fn lift_block(&self, by: &Name, task: &mut Task, cause: BlockCause) -> Result<()> {
        let on_top = task.block.as_ref().is_some_and(|block| block.cause == cause);
        task.block = task.block.take().and_then(|block| block.without(cause));
        if on_top { self.tell_new_reason(by, task) } else { Ok(()) }
    }

    fn tell_new_reason(&self, by: &Name, task: &Task) -> Result<()> {
        match arrival(task) {
            Some(what) if task.state == TaskState::Blocked => self.tell(by, task, what),
            Some(_) | None => Ok(()),
        }
    }

    /// Whether anything has fallen due that needs no daemon.
    pub(crate) fn is_behind(&self) -> Result<bool> {
        Ok(self.store.next_due()?.is_some_and(|due| due <= self.now))
    }

    /// Records everything that has fallen due and needs no daemon. Returns whether anything had.
    pub fn catch_up(&self) -> Result<bool> {
        if !self.is_behind()? || self.surroundings.clock_in_doubt() {
            return Ok(false);
        }
        self.expire_questions()?;
        self.expire_messages()?;
        self.forget_freed_locks()?;
        self.store.runs(&RunQuery::Lapsed(self.now))?.iter_mut().try_for_each(|run| self.lapse(run))?;
        self.repost(RecordQuery::Due(self.now))?;
        for mut task in self.store.tasks(&TaskQuery::Due(self.now))? {
            // With no daemon, this may be noticed long after it happened.
            let freed_at =
                task.spec.not_before.filter(|_| task.early).max(task.backoff.map(|backoff| backoff.until));
            task.early = task.early && task.spec.not_before > Some(self.now);
            task.backoff = task.backoff.filter(|backoff| backoff.until > self.now);
            task.time_its_wait(freed_at.unwrap_or(self.now));
            self.settle(&Name::drover(), &mut task)?;
        }
        Ok(true)
    }
}

/// The event that tells of a task's arrival in its state. The claim tells of `running`.
fn arrival(task: &Task) -> Option<What> {
    match task.state {
        TaskState::Waiting => Some(What::Waiting {}),
        TaskState::Ready => {
            Some(What::Ready { retry_at: task.backoff.map(|backoff| backoff.until), failures: task.failures })
        }
        TaskState::Running => None,
        TaskState::Review => Some(What::Review { owner: task.current_owner().cloned() }),
        TaskState::Blocked => task
            .block
            .as_ref()
            .map(|block| What::Blocked { cause: block.cause, reason: excerpt(&block.reason) }),
        TaskState::Done => {
            Some(What::Done { by_hand: matches!(task.verdict, Some(Verdict::Completed { .. })) })
        }
        TaskState::Cancelled => Some(What::Cancelled { reason: task.cancelled_reason().map(excerpt) }),
    }
}
