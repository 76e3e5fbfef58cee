//! A transaction that reads: tasks, runs, events and records as they are stored.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::fleets::Fleets;
use crate::store::{
    Census, EventQuery, Record, RecordQuery, RunQuery, Seats, Shelf, Store, TaskQuery, decode,
};
use crate::{
    Code, Comment, Environment, Event, EventData, Fleet, HostId, Name, Result, Run, RunId, Task, TaskId,
    TaskState, Time,
};

/// One consistent state of the board. It can only be read; a [`WriteTx`](super::WriteTx) can also be written.
pub struct Tx<'a> {
    pub(super) store: &'a dyn Store,
    pub environment: &'a dyn Environment,
    /// On a shared board, with the profiles of every host.
    pub fleet: &'a Fleet,
    pub(crate) fleets: &'a Fleets,
    /// The host that it happens on, if the board is shared.
    pub here: Option<HostId>,
    /// The one instant at which the whole transaction happens.
    pub now: Time,
    /// Read only once, since these are written even while it has the lock.
    pub(super) extensions: OnceCell<Vec<crate::LeaseExtension>>,
}

impl<'a> Tx<'a> {
    /// `store` has begun its transaction, so a wait for the lock cannot stale the time that is read here.
    pub(crate) fn new(
        store: &'a dyn Store,
        environment: &'a dyn Environment,
        fleets: &'a Fleets,
        here: Option<HostId>,
    ) -> Self {
        let now = store.clock().unwrap_or_else(|| environment.now());
        Self { store, environment, fleet: fleets.whole(), fleets, here, now, extensions: OnceCell::new() }
    }

    pub fn task(&self, id: TaskId) -> Result<Task> {
        self.find_task(id)?
            .ok_or_else(|| Code::NoSuchTask.error(format!("there is no task {id}; see `drover list --all`")))
    }

    /// As `task`, where it may have been forgotten.
    pub fn find_task(&self, id: TaskId) -> Result<Option<Task>> {
        Ok(self.store.tasks(&TaskQuery::Id(id))?.pop())
    }

    pub fn tasks(&self, query: &TaskQuery<'_>) -> Result<Vec<Task>> {
        self.store.tasks(query)
    }

    pub fn body(&self, task: TaskId) -> Result<String> {
        self.store.body(task)
    }

    /// The tasks that `task` comes after, oldest first, with their states.
    pub fn prerequisites(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>> {
        self.store.prerequisites(task)
    }

    /// The tasks that come after `task`, oldest first, with their states.
    pub fn dependents(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>> {
        self.store.dependents(task)
    }

    /// The ids of all tasks in `state`, oldest first.
    pub fn ids_in(&self, state: TaskState) -> Result<Vec<TaskId>> {
        self.store.ids_in(state)
    }

    pub fn census(&self) -> Result<Census> {
        self.store.census()
    }

    pub fn run(&self, id: RunId) -> Result<Run> {
        self.find_run(id)?.ok_or_else(|| {
            Code::NoSuchRun.error(format!("there is no run {id}; `drover show TASK` lists a task's runs"))
        })
    }

    /// As `run`, where it may have been forgotten.
    pub fn find_run(&self, id: RunId) -> Result<Option<Run>> {
        Ok(self.store.runs(&RunQuery::Id(id))?.pop())
    }

    /// All the runs of `task`, oldest first.
    pub fn runs_of(&self, task: TaskId) -> Result<Vec<Run>> {
        self.store.runs(&RunQuery::Of { task, last: usize::MAX })
    }

    pub fn runs(&self, query: &RunQuery) -> Result<Vec<Run>> {
        self.store.runs(query)
    }

    /// The runs that hold `task`.
    pub fn open_runs(&self, task: &Task) -> Result<Vec<Run>> {
        task.open.iter().map(|&run| self.run(run)).collect()
    }

    pub fn seats(&self) -> Result<Seats> {
        self.store.seats(self.here)
    }

    pub fn comments(&self, task: TaskId) -> Result<Vec<Comment>> {
        self.records(RecordQuery::Group(&task.to_string()))
    }

    pub fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        self.store.events(query)
    }

    /// The sequence number of the latest event, or 0.
    pub fn last_seq(&self) -> Result<u64> {
        self.store.last_seq()
    }

    pub fn lock_holder(&self) -> Result<Option<crate::store::LockSession>> {
        self.store.lock_holder()
    }

    /// When time alone will next change a task, with or without a daemon.
    pub fn next_due(&self) -> Result<Option<Time>> {
        self.store.next_due()
    }

    pub fn record<R: Record>(&self, key: &str) -> Result<Option<R>> {
        Ok(self.records(RecordQuery::Key(key))?.pop())
    }

    pub fn records<R: Record>(&self, query: RecordQuery<'_>) -> Result<Vec<R>> {
        self.store.records(R::SHELF, query)?.iter().map(|doc| decode(doc)).collect()
    }

    pub fn records_by<R: Record, K: Ord>(&self, key: impl Fn(&R) -> K) -> Result<BTreeMap<K, R>> {
        Ok(self.records(RecordQuery::All)?.into_iter().map(|record| (key(&record), record)).collect())
    }

    pub fn event(
        &self,
        by: &Name,
        task: Option<TaskId>,
        run: Option<RunId>,
        worker: Option<&Name>,
        what: EventData,
    ) -> Event {
        Event { seq: 0, at: self.now, actor: by.clone(), task, run, worker: worker.cloned(), data: what }
    }

    pub(crate) fn live_runs(&self, task: &Task) -> Result<Vec<Run>> {
        Ok(self.open_runs(task)?.into_iter().filter(|run| run.state.is_live()).collect())
    }

    /// The runs that have processes on this host, or are about to.
    pub fn seated_runs(&self) -> Result<Vec<Run>> {
        self.store.runs(&RunQuery::Seated(self.here))
    }

    /// Whether anything has fallen due that needs no daemon.
    pub(crate) fn has_overdue_work(&self) -> Result<bool> {
        Ok(self.store.next_due()?.is_some_and(|due| due <= self.now))
    }

    /// The documents of a shelf, for a caller that must cope with one that cannot be decoded.
    pub fn documents(&self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>> {
        self.store.records(shelf, query)
    }

    pub fn next_task_id(&self) -> Result<TaskId> {
        self.store.next_task_id()
    }

    pub fn next_run_id(&self) -> Result<RunId> {
        self.store.next_run_id()
    }

    /// The store itself, for copying the whole board row by row.
    pub fn copy_source(&self) -> &'a dyn Store {
        self.store
    }
}
