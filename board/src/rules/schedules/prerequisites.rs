//! The tasks that schedules come after. Every slot needs them, so they are not forgotten.

use serde::{Deserialize, Serialize};

use crate::schedule::Plan;
use crate::store::{Record, RecordQuery, Shelf, id_key};
use crate::{After, Base, Name, Result, TaskId, Tx};

#[derive(Serialize, Deserialize)]
pub struct Reliance {
    schedule: Name,
    pub task: TaskId,
}

impl Record for Reliance {
    const SHELF: Shelf = Shelf::Reliance;

    fn key(&self) -> String {
        format!("{} {}", self.schedule, self.task)
    }

    fn group(&self) -> Option<String> {
        Some(id_key(self.task.0))
    }
}

impl Tx<'_> {
    pub(super) fn note_reliance(&self, plan: &Plan) -> Result<()> {
        for draft in &plan.drafts {
            let model = draft.like.and_then(|model| plan.models.get(&model.0));
            let base = draft.base.as_ref().or(model.and_then(|(spec, _)| spec.base.as_ref()));
            for after in draft.after.iter().flatten().chain(base.and_then(Base::after)) {
                match after {
                    After::Task(task) => self.put(&Reliance { schedule: plan.name.clone(), task: *task })?,
                    After::Row(_) => {}
                }
            }
        }
        Ok(())
    }

    /// This does not read the schedule's plan, which may be the damaged thing that is being removed.
    pub(super) fn end_reliance(&self, schedule: &Name) -> Result<()> {
        let all = self.records::<Reliance>(RecordQuery::All)?;
        all.iter().filter(|each| each.schedule == *schedule).try_for_each(|each| self.remove(each))
    }

    /// A schedule whose tasks come after `task`.
    pub fn schedule_after(&self, task: TaskId) -> Result<Option<Name>> {
        Ok(self.records::<Reliance>(RecordQuery::Group(&id_key(task.0)))?.pop().map(|each| each.schedule))
    }
}
