//! The storage interface: rows in, rows out, and no rules.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use super::{
    Census, Changes, EventQuery, EventSearch, Prefetch, RecordQuery, RunQuery, Seats, Shelf, Stored,
    TaskQuery,
};
use crate::store::{Record, decode};
use crate::{Event, HostId, Queue, Result, Run, RunId, Task, TaskId, TaskState, Time};

/// The reads of a database that holds a board. They are made only inside a transaction.
pub trait ReadStore {
    /// The session of a database server that has kept the writers' lock for longer than a write takes.
    fn lock_holder(&self) -> Result<Option<LockSession>> {
        Ok(None)
    }
    /// The id after the highest ever given to a task.
    fn next_task_id(&self) -> Result<TaskId>;
    fn tasks(&self, query: &TaskQuery<'_>) -> Result<Vec<Task>>;
    /// The ids of all tasks in `state`, oldest first.
    fn ids_in(&self, state: TaskState) -> Result<Vec<TaskId>>;
    fn body(&self, task: TaskId) -> Result<String>;
    fn census(&self) -> Result<Census>;
    /// As `census`, but it may leave out the tasks of any queue that is not among `queues`.
    fn census_of(&self, _queues: &BTreeSet<Queue>) -> Result<Census> {
        self.census()
    }
    /// The number of the latest change, if the store keeps a journal of them.
    fn last_change(&self) -> Result<Option<u64>> {
        Ok(None)
    }
    /// The changes since the one numbered `last`, if the journal still has them all.
    fn changes_after(&self, _last: u64) -> Result<Option<Changes>> {
        Ok(None)
    }

    /// The tasks that `task` comes after, oldest first, with their states.
    fn prerequisites(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>>;
    /// The tasks that come after `task`, likewise.
    fn dependents(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>>;

    /// The id after the highest ever given to a run.
    fn next_run_id(&self) -> Result<RunId>;
    /// Oldest first.
    fn runs(&self, query: &RunQuery) -> Result<Vec<Run>>;
    /// The seats of all hosts, with the next due time of `host`.
    fn seats(&self, host: Option<HostId>) -> Result<Seats>;

    fn events(&self, query: &EventQuery) -> Result<Vec<Event>>;
    fn find_events(&self, search: &EventSearch<'_>) -> Result<Vec<Event>>;
    /// The sequence number of the latest event, or 0.
    fn last_seq(&self) -> Result<u64>;

    /// The records' documents, in the order of their keys.
    fn documents(&self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>>;

    /// Says that these records are about to be read one by one. A distant store fetches them together.
    fn read_ahead(&self, _shelf: Shelf, _keys: &[String]) -> Result<()> {
        Ok(())
    }

    /// The next `limit` records of a shelf, whole and with their keys, for copying the board.
    fn stored(&self, shelf: Shelf, after: Option<&str>, limit: usize) -> Result<Vec<(String, Stored)>>;
    /// The key and the due time of the record that is due first, on a shelf that only a daemon attends to.
    fn soonest(&self, shelf: Shelf) -> Result<Option<(String, Time)>>;

    /// The earliest due time of any task, run without a seat, or record that needs no daemon.
    fn next_due(&self) -> Result<Option<Time>>;
}

impl dyn ReadStore + '_ {
    /// A record as it is stored, for a caller that must cope with one that cannot be decoded.
    pub fn document(&self, shelf: Shelf, key: &str) -> Result<Option<String>> {
        Ok(self.documents(shelf, RecordQuery::Key(key))?.pop())
    }

    pub fn record<R: Record>(&self, key: &str) -> Result<Option<R>> {
        self.document(R::SHELF, key)?.map(|doc| decode(&doc)).transpose()
    }

    pub fn records<R: Record>(&self, query: RecordQuery<'_>) -> Result<Vec<R>> {
        self.documents(R::SHELF, query)?.iter().map(|doc| decode(doc)).collect()
    }

    /// The highest id that a counter has noted, or 0.
    pub fn counter(&self, name: &str) -> Result<u64> {
        self.document(Shelf::Counter, name)?.map_or(Ok(0), |doc| decode(&doc))
    }
}

/// The transactions and the writes of a database that holds a board.
pub trait Store: ReadStore + Send {
    /// Says what the next transaction is likely to read, so that a distant store can fetch it as it begins.
    fn prefetch(&self, _prefetch: Prefetch<'_>) {}
    /// Begins a transaction that sees one state of the board.
    fn begin_read(&self) -> Result<()>;
    /// Begins a transaction that no other writer overlaps. It waits for its turn no longer than
    /// `max_wait`, or with `None` for the store's usual time.
    fn begin_write(&self, max_wait: Option<std::time::Duration>) -> Result<()>;
    /// Returns once the changes would survive a loss of power.
    fn commit(&self) -> Result<()>;
    fn rollback(&self);
    /// Whether the last transaction failed only because its connection broke. It changed nothing, so it may be run again.
    fn was_disconnected(&self) -> bool {
        false
    }
    /// Whether the files that it has open, if any, are still the board's.
    fn is_in_place(&self) -> bool {
        true
    }
    /// Saves what only this connection can still reach, once it is not in place. Returns whether that
    /// took a copy in the empty file `to`.
    fn rescue(&self, _to: &std::path::Path) -> Result<bool> {
        Ok(false)
    }
    /// The time at which this transaction began, if the database has a clock of its own.
    fn clock(&self) -> Option<Time> {
        None
    }
    /// Has this transaction's commit wake the daemons of all hosts but `except`. It is a hint, and may be lost.
    fn wake_daemons(&self, _except: HostId) {}
    /// A whole transaction: if the run is still as it `was`, stores it as `run` and appends any `event`, and
    /// returns whether it did. Its seat must be the same in both. A distant store can do this in one trip.
    fn swap_run(&self, was: &Run, run: &Run, event: Option<&Event>) -> Result<bool> {
        self.begin_write(None)?;
        let swap = || {
            if self.runs(&RunQuery::Id(was.id))?.first() != Some(was) {
                return Ok(false);
            }
            self.put_run(run)
                .and_then(|()| event.map_or(Ok(()), |event| self.append(event)))
                .and_then(|()| self.commit())
                .map(|()| true)
        };
        let swapped = swap();
        self.rollback();
        swapped
    }
    /// A whole transaction, which does not wait for its turn. Returns the runs whose leases it renewed.
    /// It passes over any that is being written, or whose due time has changed or is about to come.
    fn renew_without_lock(&self, _runs: &[Renewal]) -> Result<Vec<RunId>> {
        Ok(Vec::new())
    }
    /// A whole transaction, which stores a record that has no other writer. A shared store does not wait for its turn.
    fn put_without_lock(&self, shelf: Shelf, key: &str, record: &Stored) -> Result<()> {
        self.begin_write(None)?;
        let put = self.put_record(shelf, key, Some(record)).and_then(|()| self.commit());
        self.rollback();
        put
    }
    /// Counts a distant store's answers, by which another thread can tell that this connection is at work.
    fn answers(&self) -> Arc<AtomicU64> {
        Arc::default()
    }
    /// Begins a part of a write transaction that can be undone by itself. Parts do not nest.
    fn begin_savepoint(&self) -> Result<()>;
    /// Ends the part, and undoes it unless it is to be kept.
    fn end_savepoint(&self, keep: bool) -> Result<()>;

    /// Stores a task's progress, with the queue and due time that follow from it.
    fn put_task(&self, task: &Task) -> Result<()>;
    /// Stores what a task asks for.
    fn put_spec(&self, task: &Task, body: &str) -> Result<()>;
    fn link(&self, task: TaskId, prerequisite: TaskId) -> Result<()>;
    fn put_run(&self, run: &Run) -> Result<()>;
    /// Appends an event under the next sequence number, or under its own if that is higher.
    fn append(&self, event: &Event) -> Result<()>;
    /// Stores a record, or with `None` removes it.
    fn put_record(&self, shelf: Shelf, key: &str, record: Option<&Stored>) -> Result<()>;
    /// Deletes rows for good. Their ids are never given out again.
    fn delete(&self, what: Deletion) -> Result<()>;
    /// Deletes every row, to make way for a backup. A board that other hosts may be using stays as it is.
    fn clear(&self) -> Result<()> {
        Ok(())
    }
}

/// A lease that ended at `from` when its run was read, and is to end at `to`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Renewal {
    pub run: RunId,
    pub from: Time,
    pub to: Time,
}

/// A session of a database server that holds the writers' lock.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockSession {
    /// The pid of the server's process for it.
    pub backend: i32,
    /// What its client calls itself. Drover gives its pid and its host.
    pub application: String,
    pub address: Option<String>,
}

/// Which rows to delete.
#[derive(Debug, Clone, Copy)]
pub enum Deletion {
    /// A task with its spec, its links both ways, its runs and its events. None of those may be the newest event.
    Task(TaskId),
    /// A run that is not open, is not the newest, and has no event left.
    Run(RunId),
    Link {
        task: TaskId,
        prerequisite: TaskId,
    },
    /// Any event but the newest.
    Event(u64),
}

/// How a store files a run: `None` once it is closed; until then 1 if it has a seat, 2 if it wants one back, and else 0.
pub fn seated(run: &Run) -> Option<i16> {
    run.is_open().then_some(if run.is_resumable() { 2 } else { i16::from(run.seat == crate::Seat::Taken) })
}
