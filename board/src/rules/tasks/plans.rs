//! Plans: the tasks that a run publishes while its own result still needs approval.

use crate::{Mutation, Name, Result, Run, Task, TaskState, Verdict, WriteTx, limits};

/// The task whose plan the publications of `run` are part of, if they have to wait.
pub(super) fn planner_of(run: &Run) -> Option<crate::TaskId> {
    (!run.review.delivery.review.is_empty() && !Mutation::StartAnUnapprovedPlan.is_on()).then_some(run.task)
}

pub(super) fn extend(tx: &WriteTx, run: &Run, tasks: impl Iterator<Item = crate::TaskId>) -> Result<()> {
    let Some(mut planner) = planner_of(run).map(|id| tx.task(id)).transpose()? else { return Ok(()) };
    planner.plan.extend(tasks);
    limits::PLANNED.check(planner.plan.len())?;
    tx.store.put_task(&planner)
}

/// Releases or cancels what waits for `planner`, if its state decides that. The caller settles those that are returned.
/// All are marked first, so that none is blocked on its way to being cancelled.
pub(super) fn decide(tx: &WriteTx, by: &Name, planner: &Task) -> Result<Vec<crate::TaskId>> {
    let mut decided = Vec::new();
    if !planner.state.is_final() && planner.state != TaskState::Landing {
        return Ok(decided);
    }
    for &id in &planner.plan {
        let Some(mut task) = tx.find_task(id)?.filter(|task| task.awaits_plan.is_some()) else { continue };
        task.awaits_plan = None;
        if planner.state == TaskState::Cancelled && task.verdict.is_none() {
            let reason = format!("it was part of the plan of task {}, which was cancelled", planner.id);
            task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: Some(reason) });
        }
        tx.store.put_task(&task)?;
        decided.push(id);
    }
    Ok(decided)
}
