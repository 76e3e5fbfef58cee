//! A transaction that reads: tasks, runs, events and records as they are stored.

use std::cell::OnceCell;

use super::fleets::Fleets;
use crate::store::{ReadStore, RunQuery, Seats, Store, TaskQuery};
use crate::{
    Code, Environment, Event, EventData, Fleet, HostId, Name, Remedy, Result, Run, RunId, Task, TaskId, Time,
    advice,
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

impl<'a> std::ops::Deref for Tx<'a> {
    type Target = dyn ReadStore + 'a;

    fn deref(&self) -> &Self::Target {
        self.store
    }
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
        self.find_task(id)?.ok_or_else(|| {
            Code::NoSuchTask
                .error(advice!("there is no task {id}; see `{}`", Remedy::ListTasks { state: None }))
        })
    }

    /// As `task`, where it may have been forgotten.
    pub fn find_task(&self, id: TaskId) -> Result<Option<Task>> {
        Ok(self.store.tasks(&TaskQuery::Id(id))?.pop())
    }

    pub fn run(&self, id: RunId) -> Result<Run> {
        self.find_run(id)?.ok_or_else(|| {
            Code::NoSuchRun.error(advice!("there is no run {id}; `{}` lists a task's runs", Remedy::ShowTask))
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

    /// The runs that hold `task`.
    pub fn open_runs(&self, task: &Task) -> Result<Vec<Run>> {
        task.open.iter().map(|&run| self.run(run)).collect()
    }

    pub fn seats(&self) -> Result<Seats> {
        self.store.seats(self.here)
    }

    /// An event about nothing in particular, which is yet to be appended.
    pub fn event(&self, by: &Name, data: EventData) -> Event {
        Event { seq: 0, at: self.now, actor: by.clone(), task: None, run: None, worker: None, data }
    }

    pub(crate) fn run_event(&self, by: &Name, run: &Run, data: EventData) -> Event {
        Event {
            task: Some(run.task),
            run: Some(run.id),
            worker: Some(run.actor.clone()),
            ..self.event(by, data)
        }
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
}
