//! One transaction on the board: what it reads, and the events that it appends.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;

use crate::offer::Fleets;
use crate::store::{Census, EventQuery, Record, RecordQuery, RunQuery, Seats, Shelf, Store, TaskQuery};
use crate::store::{Stored, decode, encode};
use crate::{
    Code, Comment, Event, Fleet, HostId, Name, Result, Run, RunId, Surroundings, Task, TaskId, TaskState,
    Time, What,
};

/// A transaction. This file has its reads; the rules that write are in `rules`.
pub struct Tx<'a> {
    pub store: &'a dyn Store,
    pub surroundings: &'a dyn Surroundings,
    /// On a shared board, with the profiles of every host.
    pub fleet: &'a Fleet,
    pub(crate) fleets: &'a Fleets,
    /// The host that it happens on, if the board is shared.
    pub here: Option<HostId>,
    /// The one instant at which the whole transaction happens.
    pub now: Time,
    /// The files whose locks it has put in their lock folders.
    pub(crate) posted: RefCell<Vec<crate::File>>,
    /// The files whose locks it has freed.
    pub(crate) freed: RefCell<Vec<crate::File>>,
    /// It may have given other hosts' daemons something to do.
    pub(crate) has_news: Cell<bool>,
    /// Read only once, since these are written even while it has the lock.
    pub(crate) extensions: OnceCell<Vec<crate::host::Extension>>,
}

impl Tx<'_> {
    pub(crate) fn commit(&self) -> Result<()> {
        self.withdraw_freed()?;
        if let Some(here) = self.here.filter(|_| self.has_news.get()) {
            self.store.wake_daemons(here);
        }
        self.store.commit()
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

    pub fn put<R: Record>(&self, record: &R) -> Result<()> {
        let stored = Stored { group: record.group(), due_at: record.due_at(), doc: encode(record)? };
        self.store.put_record(R::SHELF, &record.key(), Some(&stored))
    }

    pub fn remove<R: Record>(&self, record: &R) -> Result<()> {
        self.store.put_record(R::SHELF, &record.key(), None)
    }

    /// The next id for a record on `shelf`.
    pub fn next_id(&self, shelf: Shelf) -> Result<u64> {
        let key: &str = shelf.into();
        let last = self.store.records(Shelf::Counter, RecordQuery::Key(key))?.pop();
        let next = last.map_or(Ok(0), |doc| decode::<u64>(&doc))? + 1;
        self.store.put_record(
            Shelf::Counter,
            key,
            Some(&Stored { group: None, due_at: None, doc: next.to_string() }),
        )?;
        Ok(next)
    }

    /// Appends an event about a task.
    pub fn tell(&self, by: &Name, task: &Task, what: What) -> Result<()> {
        self.append(by, Some(task.id), None, task.worker.as_ref(), what)
    }

    /// Appends an event about a run.
    pub fn tell_run(&self, by: &Name, run: &Run, what: What) -> Result<()> {
        self.append(by, Some(run.task), Some(run.id), Some(&run.actor), what)
    }

    /// Appends an event about one worker, or with `None` about the whole fleet.
    pub fn tell_fleet(&self, by: &Name, worker: Option<&Name>, what: What) -> Result<()> {
        self.append(by, None, None, worker, what)
    }

    pub fn append(
        &self,
        by: &Name,
        task: Option<TaskId>,
        run: Option<RunId>,
        worker: Option<&Name>,
        what: What,
    ) -> Result<()> {
        self.has_news.set(self.has_news.get() || !what.is_routine());
        self.store.append(&self.event(by, task, run, worker, what))
    }

    pub fn event(
        &self,
        by: &Name,
        task: Option<TaskId>,
        run: Option<RunId>,
        worker: Option<&Name>,
        what: What,
    ) -> Event {
        Event { seq: 0, at: self.now, actor: by.clone(), task, run, worker: worker.cloned(), what }
    }
}
