//! The merge queues, as people and programs see them.

use serde::Serialize;

use crate::rules::landing::queues;
use crate::{MergeQueue, Result, StallCause, TaskId, Tx};

const LISTED: usize = 100;

#[derive(Debug, Clone, Serialize, schemars::JsonSchema)]
#[schemars(rename = "MergeQueue")]
pub struct QueueView {
    pub target: String,
    pub remote: Option<String>,
    /// Where its oldest task found the repository.
    pub repository: Option<String>,
    pub length: usize,
    /// Its oldest tasks.
    pub tasks: Vec<TaskId>,
    /// The tasks that are being checked together. It is empty while the target itself is.
    pub checking: Option<Vec<TaskId>>,
    /// Why it cannot go on.
    pub stalled: Option<StallCause>,
    pub detail: Option<String>,
}

pub fn all(tx: &Tx) -> Result<Vec<QueueView>> {
    let view = |MergeQueue { key, target, checking, stall, .. }| {
        let queued = queues::tasks_in(tx, &key)?;
        let landing =
            queued.first().map(|first| tx.task(first.task)).transpose()?.and_then(|task| task.landing);
        let checkout =
            landing.map(|landing| tx.run(landing.result)).transpose()?.and_then(|run| run.place.checkout);
        let (stalled, detail) = stall.map(|stall| (stall.cause, stall.detail)).unzip();
        Ok(QueueView {
            target: target.branch,
            remote: target.remote,
            repository: checkout.and_then(|checkout| checkout.repository),
            length: queued.len(),
            tasks: queued.iter().take(LISTED).map(|queued| queued.task).collect(),
            checking,
            stalled,
            detail,
        })
    };
    queues::all(tx)?.into_iter().map(view).collect()
}
