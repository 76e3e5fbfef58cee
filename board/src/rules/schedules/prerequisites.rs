//! The tasks that schedules come after. Every slot needs them, so they are not forgotten.

use serde::{Deserialize, Serialize};

use crate::schedule::Plan;
use crate::store::{RecordQuery, Shelf, id_key};
use crate::{After, Base, Name, Result, TaskId, Tx, WriteTx, record};

#[derive(Serialize, Deserialize)]
pub struct SchedulePrerequisite {
    schedule: Name,
    pub task: TaskId,
}

record!(SchedulePrerequisite, Shelf::SchedulePrerequisite, key: |it| format!("{} {}", it.schedule, it.task), group: |it| Some(id_key(it.task.0)));

pub(super) fn record(tx: &WriteTx, plan: &Plan) -> Result<()> {
    for draft in &plan.drafts {
        let model = draft.like.and_then(|model| plan.models.get(&model.0));
        let base = draft.base.as_ref().or(model.and_then(|(spec, _)| spec.base.as_ref()));
        for after in draft.after.iter().flatten().chain(base.and_then(Base::after)) {
            match after {
                After::Task(task) => {
                    tx.put(&SchedulePrerequisite { schedule: plan.name.clone(), task: *task })?
                }
                After::Row(_) => {}
            }
        }
    }
    Ok(())
}

/// This does not read the schedule's plan, which may be the damaged thing that is being removed.
pub(super) fn forget(tx: &WriteTx, schedule: &Name) -> Result<()> {
    let all = tx.records::<SchedulePrerequisite>(RecordQuery::All)?;
    all.iter().filter(|each| each.schedule == *schedule).try_for_each(|each| tx.remove(each))
}

/// A schedule whose tasks come after `task`.
pub fn schedule_after(tx: &Tx, task: TaskId) -> Result<Option<Name>> {
    Ok(tx
        .records::<SchedulePrerequisite>(RecordQuery::Group(&id_key(task.0)))?
        .pop()
        .map(|each| each.schedule))
}
