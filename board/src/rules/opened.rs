//! What a repository's registry is to say of the tasks that were opened in it.

use crate::store::RunQuery;
use crate::{Conclusion, OpenedTask, Result, TaskId, Tx};

/// `None` for a task that is forgotten, or that was not opened on this host.
pub fn describe(tx: &Tx, id: TaskId) -> Result<Option<OpenedTask>> {
    let Some(task) = tx.find_task(id)?.filter(|task| task.spec.opened) else { return Ok(None) };
    let run = tx.runs(&RunQuery::Of { task: id, last: 1 })?.pop();
    Ok(run.filter(|run| run.place.host_id == tx.here).map(|run| OpenedTask {
        id,
        objective: task.spec.title,
        files: task.spec.files.iter().map(ToString::to_string).collect(),
        opened_at: run.started_at,
        ended: Conclusion::of(&run).zip(run.ended_at),
        changed_files: run.result.changed.into_iter().flatten().map(|change| change.path).collect(),
        result: run.result.summary.or(run.detail),
        agent: run.actor,
    }))
}
