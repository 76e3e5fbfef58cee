//! Deriving a task's state from its facts.

use super::turns;
use crate::text::excerpt;
use crate::{Answer, Block, BlockCause, EventData, Name, Result, Task, TaskState, Verdict, WriteTx};

/// Stores `task` in the state that its facts add up to. A change of state is told as an event,
/// and passed on to the tasks that come after it.
pub fn settle(tx: &WriteTx, by: &Name, task: &mut Task) -> Result<()> {
    let before = task.state;
    task.state = task.due_state();
    task.update_wait_start(tx.now);
    if task.state == before {
        return tx.store.put_task(task);
    }
    task.for_review |= task.state == TaskState::Review;
    if task.state.is_final() {
        task.finished_at = Some(tx.now);
    }
    tx.store.put_task(task)?;
    if let Some(what) = arrival(task) {
        tx.emit_task(by, task, what)?;
    }
    turns::track_scheduled(tx, task)?;
    if task.state.is_final() { update_dependents(tx, task) } else { Ok(()) }
}

/// This never goes deeper than one step, since it makes no dependent final.
fn update_dependents(tx: &WriteTx, finished: &Task) -> Result<()> {
    for (id, state) in tx.dependents(finished.id)? {
        if state.is_final() {
            continue;
        }
        let mut dependent = tx.task(id)?;
        if dependent.verdict.is_some() {
            continue;
        }
        if finished.state == TaskState::Done {
            dependent.unmet = dependent.unmet.saturating_sub(1);
        } else {
            let reason =
                format!("its prerequisite, task {}, was cancelled, so it can never start", finished.id);
            set_block(tx, &Name::drover(), &mut dependent, BlockCause::PrerequisiteCancelled, reason)?;
        }
        settle(tx, &Name::drover(), &mut dependent)?;
    }
    Ok(())
}

/// Gives `task` a reason to be blocked. If it is blocked already no change of state will tell
/// of the new reason, so that is done here.
pub fn set_block(tx: &WriteTx, by: &Name, task: &mut Task, cause: BlockCause, reason: String) -> Result<()> {
    let bound = task.block.as_ref().is_some_and(|block| block.cause.is_binding());
    task.block = Some(Block::new(cause, reason).over(task.block.take()));
    task.backoff = None;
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
        TaskState::Review => Some(EventData::Review { owner: task.current_owner().cloned() }),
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
