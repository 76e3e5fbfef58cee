//! Deriving a task's state from its facts.

use super::{plans, turns, waiting_lists};
use crate::rules::{locks, services};
use crate::text::excerpt;
use crate::{Answer, Block, BlockCause, EventData, Name, Result, Task, TaskState, Verdict, WriteTx};

/// Stores `task` in the state that its facts add up to. A change of state is told as an event,
/// and passed on to the tasks that come after it.
pub fn settle(tx: &WriteTx, by: &Name, task: &mut Task) -> Result<()> {
    tx.note_opened(task);
    let before = task.state;
    task.state = task.due_state();
    task.update_wait_start(tx.now);
    // A prerequisite that is being reworked may need the same files.
    if task.unmet > 0 || task.state.is_final() || task.state == TaskState::Blocked {
        locks::free_kept_locks(tx, task)?;
    }
    // A task stays in review as it passes from one reviewer to the next.
    let requested = match task.state {
        TaskState::Review if task.review.run.is_some() => task.review.requested.clone(),
        state => task.profile_review().filter(|_| state == TaskState::Review).cloned(),
    };
    if std::mem::replace(&mut task.review.requested, requested) == task.review.requested
        && task.state == before
    {
        return tx.store.put_task(task);
    }
    task.revision += 1;
    task.for_review |= task.state == TaskState::Review && task.needs_a_person();
    task.finished_at = task.state.is_final().then_some(tx.now);
    waiting_lists::track(tx, task)?;
    tx.store.put_task(task)?;
    if let Some(what) = arrival(task) {
        tx.emit_task(by, task, what)?;
    }
    turns::track_scheduled(tx, task)?;
    services::track(tx, task)?;
    for id in plans::decide(tx, by, task)? {
        settle(tx, &Name::drover(), &mut tx.task(id)?)?;
    }
    if task.state.is_final() || before.is_final() { update_dependents(tx, task) } else { Ok(()) }
}

/// This never goes deeper than one step, since it makes no dependent final.
fn update_dependents(tx: &WriteTx, finished: &Task) -> Result<()> {
    for (id, state) in tx.dependents(finished.id)? {
        if state.is_final() {
            continue;
        }
        let mut dependent = tx.task(id)?;
        let is_landed_by_hand = dependent.land_request.is_some();
        if dependent.verdict.is_some() || (is_landed_by_hand && finished.land_request.is_none()) {
            continue;
        }
        if is_landed_by_hand && finished.state != TaskState::Cancelled {
            dependent.unmet = prerequisites_being_landed(tx, &dependent)?;
        } else if finished.state == TaskState::Done {
            dependent.unmet = dependent.unmet.saturating_sub(1);
        } else if !finished.state.is_final() {
            // It was done, and has been asked to land.
            dependent.unmet += 1;
        } else {
            let reason =
                format!("its prerequisite, task {}, was cancelled, so it can never start", finished.id);
            set_block(tx, &Name::drover(), &mut dependent, BlockCause::PrerequisiteCancelled, reason)?;
        }
        settle(tx, &Name::drover(), &mut dependent)?;
    }
    Ok(())
}

/// All that a task waits for once it is landed by hand. A prerequisite that it was finished without does not hold it back.
pub(crate) fn prerequisites_being_landed(tx: &WriteTx, task: &Task) -> Result<u32> {
    let mut count = 0;
    for (id, state) in tx.prerequisites(task.id)? {
        count += u32::from(!state.is_final() && tx.task(id)?.land_request.is_some());
    }
    Ok(count)
}

/// Gives `task` a reason to be blocked. If it is blocked already no change of state will tell
/// of the new reason, so that is done here.
pub fn set_block(tx: &WriteTx, by: &Name, task: &mut Task, cause: BlockCause, reason: String) -> Result<()> {
    let bound = task.block.as_ref().is_some_and(|block| block.cause.is_binding());
    task.block = Some(Block::new(cause, reason).over(task.block.take()));
    task.backoff = None;
    task.revision += 1;
    if bound { Ok(()) } else { emit_new_reason(tx, by, task) }
}

/// Lifts one reason for being blocked. Unlike `unblock` it forgives nothing, so any other stays.
pub fn lift_block(tx: &WriteTx, by: &Name, task: &mut Task, cause: BlockCause) -> Result<()> {
    let on_top = task.block.as_ref().is_some_and(|block| block.cause == cause);
    task.block = task.block.take().and_then(|block| block.without(cause));
    if on_top { emit_new_reason(tx, by, task) } else { Ok(()) }
}

fn emit_new_reason(tx: &WriteTx, by: &Name, task: &Task) -> Result<()> {
    match arrival(task) {
        Some(what) if task.state == TaskState::Blocked => tx.emit_task(by, task, what),
        Some(_) | None => Ok(()),
    }
}

/// The event that tells of a task's arrival in its state. The claim tells of `running`.
fn arrival(task: &Task) -> Option<EventData> {
    match task.state {
        TaskState::Waiting => Some(EventData::Waiting {}),
        TaskState::Ready => Some(EventData::Ready {
            retry_at: task.backoff.map(|backoff| backoff.until),
            failures: task.failures,
        }),
        TaskState::Running => None,
        TaskState::Review => Some(match &task.review.requested {
            Some(owed) => EventData::ReviewRequested { reviewer: owed.reviewer.clone() },
            None if task.next_review().is_some() => EventData::Review { owner: None },
            None => EventData::Review { owner: task.current_owner().cloned() },
        }),
        TaskState::Landing => {
            task.landing.as_ref().map(|landing| EventData::Landing { target: landing.target.to_string() })
        }
        TaskState::Blocked => task
            .block
            .as_ref()
            .map(|block| EventData::Blocked { cause: block.cause, reason: excerpt(&block.reason) }),
        TaskState::Done => {
            Some(EventData::Done { by_hand: matches!(task.verdict, Some(Verdict::Completed { .. })) })
        }
        TaskState::Cancelled => Some(EventData::Cancelled { reason: task.cancelled_reason().map(excerpt) }),
    }
}

pub fn settle_and_answer(tx: &WriteTx, by: &Name, mut task: Task) -> Result<Answer> {
    settle(tx, by, &mut task)?;
    Ok(Answer::Task(task.id))
}
