//! The storage interface: rows in, rows out, and no rules.
//!
//! Tasks, runs and events are numerous and hot, so each has its own table. Everything else is a
//! [`Record`]: a JSON document on a named shelf, found by key, by group or by due time. A new kind
//! of record therefore needs no SQL in any database.

mod counts;
pub mod format;
mod query;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Code, Event, HostId, Result, Run, RunId, Task, TaskId, TaskState, Time};

pub use counts::{Census, Seats};
pub use query::{EventQuery, Forecast, RecordQuery, RunQuery, TaskFilter, TaskQuery};

/// A database that holds a board. Rows are read and written only inside a transaction.
pub trait Store: Send {
    /// Says what the next transaction is likely to read, so that a distant store can fetch it as it begins.
    fn expect(&self, _forecast: Forecast<'_>) {}
    /// Begins a transaction that sees one state of the board.
    fn begin_read(&self) -> Result<()>;
    /// Begins a transaction that no other writer overlaps. It waits for its turn no longer than
    /// `patience`, or with `None` for the store's usual time.
    fn begin_write(&self, patience: Option<std::time::Duration>) -> Result<()>;
    /// Returns once the changes would survive a loss of power.
    fn commit(&self) -> Result<()>;
    fn rollback(&self);
    /// Whether the last transaction failed only because its connection broke. It changed nothing, so it may be run again.
    fn was_cut_short(&self) -> bool {
        false
    }
    /// The session of a database server that has kept the writers' lock for longer than a write takes.
    fn lock_holder(&self) -> Result<Option<LockSession>> {
        Ok(None)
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
    /// A whole transaction: if the run is still as it `was`, stores it as `run` and appends `event`, and
    /// returns whether it did. Its seat must be the same in both. A distant store can do this in one trip.
    fn swap_run(&self, was: &Run, run: &Run, event: &Event) -> Result<bool> {
        self.begin_write(None)?;
        let swap = || {
            if self.runs(&RunQuery::Id(was.id))?.first() != Some(was) {
                return Ok(false);
            }
            self.put_run(run).and_then(|()| self.append(event)).and_then(|()| self.commit()).map(|()| true)
        };
        let swapped = swap();
        self.rollback();
        swapped
    }
    /// A whole transaction, which stores a record that has no other writer. A shared store does not wait for its turn.
    fn put_out_of_turn(&self, shelf: Shelf, key: &str, record: &Stored) -> Result<()> {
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
    fn begin_part(&self) -> Result<()>;
    /// Ends the part, and undoes it unless it is to be kept.
    fn end_part(&self, keep: bool) -> Result<()>;

    /// The id after the highest ever given to a task.
    fn next_task_id(&self) -> Result<TaskId>;
    /// Stores a task's progress, with the queue and due time that follow from it.
    fn put_task(&self, task: &Task) -> Result<()>;
    /// Stores what a task asks for.
    fn put_spec(&self, task: &Task, body: &str) -> Result<()>;
    fn tasks(&self, query: &TaskQuery<'_>) -> Result<Vec<Task>>;
    fn ids_in(&self, state: TaskState) -> Result<Vec<TaskId>>;
    fn body(&self, task: TaskId) -> Result<String>;
    fn census(&self) -> Result<Census>;

    fn link(&self, task: TaskId, prerequisite: TaskId) -> Result<()>;
    fn prerequisites(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>>;
    fn dependents(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>>;

    /// The id after the highest ever given to a run.
    fn next_run_id(&self) -> Result<RunId>;
    fn put_run(&self, run: &Run) -> Result<()>;
    /// Oldest first.
    fn runs(&self, query: &RunQuery) -> Result<Vec<Run>>;
    /// The seats of all hosts, with the next due time of `host`.
    fn seats(&self, host: Option<HostId>) -> Result<Seats>;

    /// Appends an event under the next sequence number, or under its own if that is higher.
    fn append(&self, event: &Event) -> Result<()>;
    fn events(&self, query: &EventQuery) -> Result<Vec<Event>>;
    fn last_seq(&self) -> Result<u64>;

    /// Stores a record, or with `None` removes it.
    fn put_record(&self, shelf: Shelf, key: &str, record: Option<&Stored>) -> Result<()>;
    /// The records' documents, in the order of their keys.
    fn records(&self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>>;

    /// The next `limit` records of a shelf, whole and with their keys, for copying the board.
    fn stored(&self, shelf: Shelf, after: Option<&str>, limit: usize) -> Result<Vec<(String, Stored)>>;
    /// Deletes rows for good. Their ids are never given out again.
    fn delete(&self, what: Deletion) -> Result<()>;
    /// Deletes every row, to make way for a backup. A board that other hosts may be using stays as it is.
    fn clear(&self) -> Result<()> {
        Ok(())
    }

    /// The key and the due time of the record that is due first, on a shelf that only a daemon attends to.
    fn soonest(&self, shelf: Shelf) -> Result<Option<(String, Time)>>;

    /// The earliest due time of any task, run without a seat, or record that needs no daemon.
    fn next_due(&self) -> Result<Option<Time>>;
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
    /// Any event but the newest.
    Event(u64),
}

/// The kinds of record.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::IntoStaticStr,
    strum::VariantArray,
    Serialize,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Shelf {
    Agent,
    Comment,
    Effect,
    Lock,
    Freed,
    Message,
    Question,
    Receiver,
    Unread,
    Schedule,
    Plan,
    Underway,
    Reliance,
    Outage,
    Counter,
    Fleet,
    Key,
    Profile,
    LogEnd,
    Parcel,
    Chunk,
    Receipt,
    Host,
    Offer,
    Imported,
    Extension,
}

impl Shelf {
    pub const ALL: &[Self] = <Self as strum::VariantArray>::VARIANTS;

    /// Whether only a daemon acts on its records' due times, so that one in the past is no work for a client.
    pub fn needs_a_daemon(self) -> bool {
        self == Self::Schedule
    }
}

/// A record as the store sees it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Stored {
    pub group: Option<String>,
    pub due_at: Option<Time>,
    pub doc: String,
}

/// Something that is kept on a shelf.
pub trait Record: Serialize + DeserializeOwned {
    const SHELF: Shelf;

    fn key(&self) -> String;

    /// What it is listed under.
    fn group(&self) -> Option<String> {
        None
    }

    /// When time alone will next change it.
    fn due_at(&self) -> Option<Time> {
        None
    }
}

/// How a store files a run: `None` once it is closed; until then 1 if it has a seat, 2 if it wants one back, and else 0.
pub fn seated(run: &Run) -> Option<i16> {
    run.is_open().then_some(if run.is_resumable() { 2 } else { i16::from(run.seat == crate::Seat::Taken) })
}

/// An id as a key that sorts as the number does.
pub fn id_key(id: u64) -> String {
    format!("{id:019}")
}

pub fn encode(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value)
        .map_err(|error| Code::InvalidInput.error(format!("cannot store this: {error}")))
}

pub fn decode<T: DeserializeOwned>(doc: &str) -> Result<T> {
    serde_json::from_str(doc).map_err(damaged)
}

/// The error for a board whose contents make no sense.
pub fn damaged(cause: impl std::fmt::Display) -> crate::Error {
    Code::BoardDamaged.error(format!(
        "the board is damaged ({cause}); restore a backup with `drover restore FILE` (on SQLite that keeps board.db and \
         board.db-wal, which `sqlite3 board.db .recover` may salvage; on PostgreSQL it needs a new database)"
    ))
}
