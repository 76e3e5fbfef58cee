//! Reading the merge queues: which host serves each, what keeps one from working, and what is next in it.

use crate::rules::tasks::contributions::{self, Contribution};
use crate::store::RecordQuery;
use crate::{HostId, Landing, MergeQueue, Name, QueuedTask, Result, Task, TaskId, Tx};

/// What keeps the tasks of one profile from landing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Hindrance {
    FleetPaused,
    Paused,
    /// The host that serves the queue cannot read the profile, which has its check.
    NoProfile,
    MissingSecret(String),
}

/// A task that is landing, with all that is needed to make its commit.
#[derive(Debug, Clone)]
pub struct Entry {
    pub task: Task,
    pub landing: Landing,
    pub summary: Option<String>,
    pub branch: String,
    /// Where its run found the repository.
    pub repository: Option<String>,
    pub carried: Vec<Contribution>,
    pub built_on: Vec<String>,
    /// A confined run has worked on it.
    pub is_confined: bool,
}

pub fn all(tx: &Tx) -> Result<Vec<MergeQueue>> {
    tx.records(RecordQuery::All)
}

/// Oldest first.
pub fn tasks_in(tx: &Tx, key: &str) -> Result<Vec<QueuedTask>> {
    tx.records(RecordQuery::Group(key))
}

pub fn of_task(tx: &Tx, task: &Task) -> Result<Option<MergeQueue>> {
    let queued = task.landing.as_ref().and_then(|landing| landing.queued.as_ref());
    queued.map_or(Ok(None), |queued| tx.record(&queued.queue))
}

/// The host that serves `queue`: the one with its commits, or else the one that has been up longest of those that have
/// one of its profiles. It is `None` on a board that is not shared, or if there is no such host.
pub fn server(tx: &Tx, queue: &MergeQueue) -> Result<Option<HostId>> {
    if tx.here.is_none() || queue.host.is_some() {
        return Ok(queue.host.filter(|_| tx.here.is_some()));
    }
    tx.longest_up(|fleet| queue.profiles.keys().any(|name| fleet.policies.contains_key(name)))
}

/// What keeps `host` from landing the tasks of `profile`.
pub fn hindrance(tx: &Tx, host: Option<HostId>, profile: &Name) -> Result<Option<Hindrance>> {
    let state = tx.profile_state(profile)?;
    Ok(if tx.fleet_paused()? {
        Some(Hindrance::FleetPaused)
    } else if state.paused {
        Some(Hindrance::Paused)
    } else if !tx.fleet_of(host).unwrap_or(tx.fleet).policies.contains_key(profile) {
        Some(Hindrance::NoProfile)
    } else {
        state.missing_secret_on(host).map(|reason| Hindrance::MissingSecret(reason.into()))
    })
}

/// Whether `host` has anything to do for `queue`. Even a pause does not leave an intent in doubt.
pub fn has_work_for(tx: &Tx, host: Option<HostId>, queue: &MergeQueue) -> Result<bool> {
    if server(tx, queue)? != host {
        return Ok(false);
    }
    for profile in queue.profiles.keys() {
        if hindrance(tx, host, profile)?.is_none() {
            return Ok(true);
        }
    }
    Ok(queue.intent.is_some())
}

/// `None` unless the task is landing.
pub fn entry(tx: &Tx, id: TaskId) -> Result<Option<Entry>> {
    let Some(task) = tx.find_task(id)? else { return Ok(None) };
    let is_landing = |landing: &Landing| landing.queued.is_some() || task.is_with_its_forge();
    let Some(landing) = task.landing.clone().filter(is_landing) else { return Ok(None) };
    let run = tx.run(landing.result)?;
    let checkout = run.place.checkout.clone().unwrap_or_default();
    let summary = match &task.earlier_verdict {
        Some(crate::Verdict::Completed { summary, .. }) => Some(summary.clone()),
        Some(_) | None => run.result.summary.clone(),
    };
    let repository = checkout.repository.filter(|_| !tx.is_elsewhere(&run));
    Ok(Some(Entry {
        carried: contributions::carried(tx, &task, &checkout.merged)?,
        built_on: checkout.built_on,
        is_confined: tx.runs_of(id)?.iter().any(|run| run.limits.sandbox && !run.is_review()),
        task,
        landing,
        summary,
        branch: run.place.branch.unwrap_or_default(),
        repository,
    }))
}
