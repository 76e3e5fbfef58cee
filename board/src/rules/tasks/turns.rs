//! Which of a schedule's tasks may be at work, and whose turn it is.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::schedule::Schedule;
use crate::store::{RecordQuery, Shelf, decode, id_key};
use crate::{Name, Result, Run, RunState, Slot, Task, TaskId, TaskState, Tx, WriteTx, record};

/// A scheduled task that may be at work. A slot looks only at these, so a month of blocked tasks costs it nothing.
#[derive(Serialize, Deserialize)]
pub struct ScheduledTask {
    schedule: Name,
    pub task: TaskId,
}

record!(ScheduledTask, Shelf::ScheduledTask, key: |it| id_key(it.task.0), group: |it| Some(it.schedule.to_string()));

/// Follows a scheduled task into its new state.
pub(super) fn track_scheduled(tx: &WriteTx, task: &Task) -> Result<()> {
    let Some(slot) = &task.spec.slot else { return Ok(()) };
    let scheduled = ScheduledTask { schedule: slot.schedule.clone(), task: task.id };
    if task.state.is_final() || task.needs_a_person() {
        tx.remove(&scheduled).and_then(|()| wake_schedule(tx, task))
    } else {
        tx.put(&scheduled)
    }
}

/// `task` has stopped working, so the tick should look whether a slot's turn has come.
pub(crate) fn wake_schedule(tx: &WriteTx, task: &Task) -> Result<()> {
    let Some(slot) = &task.spec.slot else { return Ok(()) };
    match schedule_of(tx, slot)? {
        Some(schedule) if !schedule.waiting.is_empty() => tx.put(&Schedule { nudged: true, ..schedule }),
        Some(_) | None => Ok(()),
    }
}

/// The schedule that published `slot`, unless it was removed or cannot be read.
fn schedule_of(tx: &Tx, slot: &Slot) -> Result<Option<Schedule>> {
    let doc = tx.document(Shelf::Schedule, slot.schedule.as_str())?;
    Ok(doc.and_then(|doc| decode(&doc).ok()))
}

/// The task of another slot that keeps those of `slot` from starting, if there is one. A slot that stopped for a
/// person may find a later one at work when it is set going again.
///
/// Ready tasks are in the way only if their slot has the turn, so two slots never wait for each other.
pub fn task_in_the_way(tx: &Tx, slot: Option<&Slot>) -> Result<Option<Task>> {
    let Some(slot) = slot else { return Ok(None) };
    let Some(Schedule { name, turn, .. }) = schedule_of(tx, slot)? else { return Ok(None) };
    if turn.contains(&slot.at) {
        return Ok(None);
    }
    let is_working =
        |run: &Run| run.awaits_check() || (run.state != RunState::WaitingOnOwner && !run.is_resumable());
    let (mut own, mut waiting) = (BTreeSet::new(), Vec::new());
    for scheduled in tx.records::<ScheduledTask>(RecordQuery::Group(name.as_str()))? {
        let Some(task) = tx.find_task(scheduled.task)? else { continue };
        match task.spec.slot.as_ref().map(|other| other.at) {
            Some(at) if at == slot.at => drop(own.insert(task.id)),
            Some(at) if turn.contains(&at) && task.state == TaskState::Waiting => waiting.push(task),
            Some(at) if turn.contains(&at) && advances(tx, &task, &own)? => return Ok(Some(task)),
            Some(_) if tx.open_runs(&task)?.iter().any(is_working) => return Ok(Some(task)),
            Some(_) | None => {}
        }
    }
    // One that comes after a task of `slot` itself would wait for ever.
    for task in waiting {
        if advances(tx, &task, &own)? {
            return Ok(Some(task));
        }
    }
    Ok(None)
}

/// As `task_in_the_way`, for a parked run that has its answer. A check only ends work that was done in its turn.
pub fn task_in_the_way_of(tx: &Tx, run: &Run) -> Result<Option<Task>> {
    if run.awaits_check() || run.is_review() || !run.is_resumable() {
        return Ok(None);
    }
    task_in_the_way(tx, tx.task(run.task)?.spec.slot.as_ref())
}

/// Gives the turn to the slot of `task`, which is starting with nothing in its way.
pub(crate) fn take_turn(tx: &WriteTx, task: &Task) -> Result<()> {
    let Some(slot) = &task.spec.slot else { return Ok(()) };
    match schedule_of(tx, slot)?.filter(|schedule| !schedule.turn.contains(&slot.at)) {
        Some(schedule) => tx.put(&Schedule { turn: vec![slot.at], ..schedule }),
        None => Ok(()),
    }
}

/// A ready task counts even if its profile is paused or missing: otherwise each slot would add
/// another, and they would all start together.
pub(crate) fn advances(tx: &Tx, task: &Task, stuck: &BTreeSet<TaskId>) -> Result<bool> {
    let (mut frontier, mut seen) = (vec![(task.id, task.state)], BTreeSet::new());
    while let Some((id, state)) = frontier.pop() {
        match state {
            _ if stuck.contains(&id) => return Ok(false),
            _ if !seen.insert(id) => {}
            TaskState::Review if tx.task(id)?.needs_a_person() => return Ok(false),
            TaskState::Ready | TaskState::Review | TaskState::Landing | TaskState::Done => {}
            TaskState::Blocked | TaskState::Cancelled => return Ok(false),
            TaskState::Waiting => frontier.extend(tx.prerequisites(id)?),
            TaskState::Running => {
                let runs = tx.open_runs(&tx.task(id)?)?;
                if runs.iter().all(|run| run.state == RunState::WaitingOnOwner) {
                    return Ok(false);
                }
            }
        }
    }
    Ok(true)
}
