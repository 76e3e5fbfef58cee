//! What a task may come after, and changing that before it has started.

use std::collections::BTreeSet;

use super::settle::lift_block;
use crate::store::{Deletion, RunQuery};
use crate::{
    After, Base, BlockCause, Code, Name, Restart, Result, Task, TaskId, TaskState, Tx, WriteTx, limits,
};

/// Refuses a prerequisite that will never be done.
pub(super) fn require_an_end(id: TaskId, state: TaskState, restart: Option<Restart>) -> Result<()> {
    if state == TaskState::Cancelled {
        return Code::PrerequisiteCancelled.fail(format!(
            "task {id} is cancelled, so a task after it could never start; leave it out of `after`"
        ));
    }
    if restart == Some(Restart::Always) && state != TaskState::Done {
        return Code::InvalidInput.fail(format!(
            "task {id} is a service that is always started again, so a task after it could never start"
        ));
    }
    Ok(())
}

/// Refuses a change that does not fit `task`, whatever it is to come after.
pub(crate) fn check(tx: &Tx, task: &Task, add: &[After], remove: &[TaskId]) -> Result<()> {
    let id = task.id;
    if add.is_empty() && remove.is_empty() {
        return Ok(());
    }
    let fixed = |why: &str| Code::WrongState.fail(format!("task {id} {why}, so its prerequisites stay"));
    if task.owner.is_some() {
        return fixed("has a declared owner");
    }
    if !tx.runs(&RunQuery::Of { task: id, last: 1 })?.is_empty() {
        return fixed("has been claimed");
    }
    let before: BTreeSet<TaskId> = tx.prerequisites(id)?.into_iter().map(|(id, _)| id).collect();
    if add.is_empty() && remove.iter().all(|other| !before.contains(other)) {
        return Code::WrongState
            .fail(format!("task {id} does not come after task {}", crate::text::list(remove, 10)));
    }
    Ok(())
}

/// The caller has refused cycles. It stores `task`, whose base is the one that it is to have.
pub(super) fn relink(
    tx: &WriteTx,
    by: &Name,
    task: &mut Task,
    add: &[After],
    remove: &[TaskId],
) -> Result<()> {
    let id = task.id;
    let mut linked: BTreeSet<TaskId> = tx.prerequisites(id)?.into_iter().map(|(id, _)| id).collect();
    for &other in remove {
        if add.contains(&After::Task(other)) {
            return Code::InvalidInput
                .fail(format!("task {other} is both added and taken away; give one of the two"));
        }
        if task.spec.base == Some(Base::Task(After::Task(other))) {
            return Code::InvalidInput.fail(format!(
                "task {id} starts from the work of task {other}; give it another base as well"
            ));
        }
        if linked.remove(&other) {
            tx.store.delete(Deletion::Link { task: id, prerequisite: other })?;
        }
    }
    for after in add {
        let After::Task(other) = *after else {
            return Code::InvalidInput.fail("an edit names prerequisites by their ids");
        };
        let prerequisite = tx.task(other)?;
        require_an_end(other, prerequisite.state, prerequisite.spec.restart)?;
        if linked.insert(other) {
            limits::PREREQUISITES.check(linked.len())?;

            tx.store.link(id, other)?;
        }
    }
    let states: Vec<TaskState> = tx.prerequisites(id)?.into_iter().map(|(_, state)| state).collect();
    task.unmet = states.iter().filter(|state| **state != TaskState::Done).count() as u32;
    if states.contains(&TaskState::Cancelled) {
        return Ok(());
    }
    lift_block(tx, by, task, BlockCause::PrerequisiteCancelled)
}

/// Refuses to put any of `tasks`, which are in order, after something that comes after it. One walk does for them all.
pub(crate) fn refuse_cycles(tx: &Tx, tasks: &[TaskId], add: &[After]) -> Result<()> {
    let mut seen = BTreeSet::new();
    for after in add {
        let After::Task(other) = *after else { continue };
        let mut ahead = vec![other];
        while let Some(next) = ahead.pop() {
            if tasks.binary_search(&next).is_ok() {
                let why = if next == other {
                    "itself".into()
                } else {
                    format!("task {other}, which comes after it")
                };
                return Code::Cycle
                    .fail(format!("task {next} cannot come after {why}: that would be a cycle"));
            }
            if seen.insert(next) {
                ahead.extend(tx.prerequisites(next)?.into_iter().map(|(id, _)| id));
            }
        }
    }
    Ok(())
}
