//! The services, as `status` lists them.

use serde::Serialize;

use crate::rules::services::{self, CRASH_LOOP};
use crate::store::RunQuery;
use crate::{Restart, Result, TaskId, TaskState, Time, Tx};

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "Service")]
pub struct ServiceView {
    pub task: TaskId,
    pub title: String,
    pub restart: Option<Restart>,
    pub state: TaskState,
    /// Since when its program has been running, while it is.
    pub up_since: Option<Time>,
    pub pid: Option<u32>,
    pub host: Option<String>,
    pub restarts: u32,
    pub crash_loop: bool,
    /// When it starts again, while it backs off.
    pub retry_at: Option<Time>,
    /// How its program last ended.
    pub last_exit: Option<String>,
}

/// Those that are not finished, oldest first.
pub fn all(tx: &Tx) -> Result<Vec<ServiceView>> {
    let view = |id| {
        let (task, runs) = (tx.task(id)?, tx.runs(&RunQuery::Of { task: id, last: 2 })?);
        // A run that only waits for what its program left behind is not up.
        let live = runs.iter().find(|run| run.state.is_live() && run.teardown.leftovers.is_empty());
        let is_steady = live.is_some_and(|run| tx.now.since(run.started_at) >= services::STEADY);
        Ok(ServiceView {
            task: id,
            restart: task.spec.restart,
            state: task.state,
            up_since: live.map(|run| run.started_at),
            pid: live.and_then(|run| run.place.pid),
            host: live.map(|run| run.place.host.clone()),
            restarts: task.tries.saturating_sub(1),
            crash_loop: task.failures >= CRASH_LOOP && !is_steady && task.block.is_none(),
            retry_at: task.backoff.map(|backoff| backoff.until),
            last_exit: runs.iter().rev().find_map(|run| run.detail.clone()),
            title: task.spec.title,
        })
    };
    services::all(tx)?.into_iter().map(view).collect()
}
