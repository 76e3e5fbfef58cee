//! A transaction that may write: storing records, and appending events.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use crate::store::{Record, Shelf, Store, Stored, encode};
use crate::{Class, Event, EventData, File, Name, ProfileState, Result, Run, Task, TaskId, Tx};

/// A transaction that no other writer overlaps. It reads as a [`Tx`] does.
pub struct WriteTx<'a> {
    read: Tx<'a>,
    pub store: &'a dyn Store,
    /// The files whose locks it has put in their lock folders.
    pub(crate) posted: RefCell<Vec<crate::File>>,
    /// The files whose locks it has freed.
    pub(crate) freed: RefCell<Vec<crate::File>>,
    /// The opened tasks that it has changed, by the roots of their repositories.
    pub(crate) opened: RefCell<BTreeMap<String, Vec<TaskId>>>,
    /// It may have given other hosts' daemons something to do.
    has_news: Cell<bool>,
}

impl<'a> std::ops::Deref for WriteTx<'a> {
    type Target = Tx<'a>;

    fn deref(&self) -> &Tx<'a> {
        &self.read
    }
}

impl<'a> WriteTx<'a> {
    /// The store of `read` must be in a write transaction.
    pub(crate) fn new(read: Tx<'a>) -> Self {
        let (posted, freed, opened, has_news) = Default::default();
        Self { store: read.store, read, posted, freed, opened, has_news }
    }

    pub(crate) fn commit(&self) -> Result<()> {
        if let Some(here) = self.here.filter(|_| self.has_news.get()) {
            self.store.wake_daemons(here);
        }
        self.store.commit()
    }

    /// Undoes what `change` wrote if it is refused, or if it is not to be kept. The transaction goes on.
    pub(crate) fn in_savepoint<T>(&self, keep: bool, change: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.begin_savepoint()?;
        let (freed, outcome) = (self.freed.borrow().len(), change());
        if outcome.as_ref().is_err_and(|error| error.code.class() == Class::Failed) {
            return outcome;
        }
        let keep = keep && outcome.is_ok();
        self.store.end_savepoint(keep)?;
        if !keep {
            self.freed.borrow_mut().truncate(freed);
        }
        outcome
    }

    /// Has the registries that list `task` brought up to date after the commit, if it was opened.
    pub(crate) fn note_opened(&self, task: &Task) {
        if !task.spec.opened {
            return;
        }
        for root in task.spec.files.iter().filter_map(File::root).chain(&task.spec.opened_in) {
            let mut opened = self.opened.borrow_mut();
            let tasks = opened.entry(root.clone()).or_default();
            tasks.extend((tasks.last() != Some(&task.id)).then_some(task.id));
        }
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
        let next = self.counter(key)? + 1;
        let stored = Stored { group: None, due_at: None, doc: next.to_string() };
        self.store.put_record(Shelf::Counter, key, Some(&stored))?;
        Ok(next)
    }

    /// Appends an event about a task.
    pub fn emit_task(&self, by: &Name, task: &Task, data: EventData) -> Result<()> {
        self.emit(Event { task: Some(task.id), worker: task.worker.clone(), ..self.event(by, data) })
    }

    /// Appends an event about a run.
    pub fn emit_run(&self, by: &Name, run: &Run, data: EventData) -> Result<()> {
        self.emit(self.run_event(by, run, data))
    }

    /// Appends an event about one worker, or with `None` about the whole fleet.
    pub fn emit_fleet(&self, by: &Name, worker: Option<&Name>, data: EventData) -> Result<()> {
        self.emit(Event { worker: worker.cloned(), ..self.event(by, data) })
    }

    pub(crate) fn emit(&self, event: Event) -> Result<()> {
        self.has_news.set(self.has_news.get() || !event.data.is_routine());
        self.store.append(&event)
    }

    pub(crate) fn put_profile_state(&self, state: &ProfileState) -> Result<()> {
        self.put(&state.to_stored(self.here))
    }
}
