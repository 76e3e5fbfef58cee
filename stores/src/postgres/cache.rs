//! What one transaction knows of the board. Nobody else can change what it sees, so all of this is exact:
//! each of its own writes either brings an entry up to date or drops it.
//!
//! Throughout, an outer `None` means "not known", and an inner one "there is none".

use std::collections::{BTreeSet, HashMap};

use board::TaskState;
use board::store::{Shelf, Stored};

use super::columns::{Digest, split_key};
use super::counts::{SeatCounts, TaskCounts};
use super::index_prefix::IndexPrefix;
use super::rows::{Place, RunRow, TaskRow};
use super::shelves::CachedShelf;

/// About what an entry takes beside its text.
pub(super) const ENTRY_BYTES: usize = 256;

/// The highest ids in the tables.
#[derive(Clone, Copy)]
pub(super) struct Highest {
    pub task: i64,
    pub run: i64,
    pub seq: i64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum LinkDirection {
    Prerequisites,
    Dependents,
}

/// Tasks' ids in order, each with the state that it had when they were read, if it existed.
pub(super) type Linked = Vec<(i64, Option<TaskState>)>;

#[derive(Default)]
pub(super) struct Cache {
    pub highest: Option<Highest>,
    pub next_due: Option<Option<i64>>,
    /// How the key begins of the record that was due first when that was read.
    pub first_due_key: Option<Vec<u8>>,
    pub tasks: HashMap<i64, Option<TaskRow>>,
    pub specs: HashMap<i64, Option<String>>,
    /// As they are stored, with their escapes.
    pub bodies: HashMap<i64, String>,
    pub links: HashMap<(LinkDirection, i64), Linked>,
    pub queues: HashMap<Digest, IndexPrefix<Place>>,
    pub census: Option<TaskCounts>,
    pub runs: HashMap<i64, Option<RunRow>>,
    /// By task, the ids of all its runs.
    pub runs_of: HashMap<i64, BTreeSet<i64>>,
    pub seats: Option<SeatCounts>,
    /// By host, the due times and the ids of its runs.
    pub dues: HashMap<String, IndexPrefix<(i64, i64)>>,
    pub resumable: Option<BTreeSet<i64>>,
    pub shelves: HashMap<Shelf, CachedShelf>,
    /// About how much has been put in.
    pub bytes: usize,
}

impl Cache {
    pub fn task(&self, id: i64) -> Option<Option<&TaskRow>> {
        let beyond = self.highest.is_some_and(|highest| id > highest.task);
        self.tasks.get(&id).map(Option::as_ref).or(beyond.then_some(None))
    }

    pub fn run(&self, id: i64) -> Option<Option<&RunRow>> {
        let beyond = self.highest.is_some_and(|highest| id > highest.run);
        self.runs.get(&id).map(Option::as_ref).or(beyond.then_some(None))
    }

    pub fn shelf(&mut self, shelf: Shelf) -> &mut CachedShelf {
        self.shelves.entry(shelf).or_default()
    }

    pub fn keep_task(&mut self, row: TaskRow) {
        self.bytes += ENTRY_BYTES + row.doc.len();
        self.tasks.insert(row.id, Some(row));
    }

    pub fn keep_spec(&mut self, task: i64, doc: Option<String>) {
        self.bytes += ENTRY_BYTES + doc.as_ref().map_or(0, String::len);
        self.specs.insert(task, doc);
    }

    pub fn keep_run(&mut self, row: RunRow) {
        self.bytes += ENTRY_BYTES + row.doc.len();
        self.runs.insert(row.id, Some(row));
    }

    pub fn keep_record(&mut self, shelf: Shelf, key: String, record: Option<Stored>) {
        self.bytes += ENTRY_BYTES + key.len() + record.as_ref().map_or(0, |record| record.doc.len());
        self.shelf(shelf).set(key, record);
    }

    pub fn put_task(&mut self, new: TaskRow, queue: &str) {
        match self.task(new.id).map(|old| old.cloned()) {
            Some(old) => {
                self.census.iter_mut().for_each(|census| census.replace(old.as_ref(), &new, queue));
                self.move_due(old.as_ref().and_then(|old| old.due_at), new.due_at);
                if let Some(old) = old
                    && let Some(prefix) = self.queues.get_mut(&old.queue)
                {
                    prefix.remove(old.place());
                }
            }
            // Every task in a prefix is known, so this one is in none.
            None => (self.census, self.next_due) = (None, None),
        }
        if let Some(prefix) = self.queues.get_mut(&new.queue) {
            prefix.insert(new.place());
        }
        self.highest.iter_mut().for_each(|highest| highest.task = highest.task.max(new.id));
        self.keep_task(new);
    }

    pub fn put_run(&mut self, new: RunRow) {
        match self.run(new.id).map(|old| old.cloned()) {
            Some(old) => {
                self.seats.iter_mut().for_each(|seats| seats.replace(old.as_ref(), &new));
                self.move_due(old.as_ref().and_then(RunRow::lapses_at), new.lapses_at());
                if let Some((prefix, place)) =
                    old.and_then(|old| self.dues.get_mut(&old.host).zip(old.place()))
                {
                    prefix.remove(place);
                }
            }
            None => (self.seats, self.next_due, self.dues) = (None, None, HashMap::new()),
        }
        if let Some((prefix, place)) = self.dues.get_mut(&new.host).zip(new.place()) {
            prefix.insert(place);
        }
        if let Some(runs) = self.runs_of.get_mut(&new.task) {
            runs.insert(new.id);
        }
        if let Some(resumable) = &mut self.resumable {
            if new.is_resumable() {
                resumable.insert(new.id)
            } else {
                resumable.remove(&new.id)
            };
        }
        self.highest.iter_mut().for_each(|highest| highest.run = highest.run.max(new.id));
        self.keep_run(new);
    }

    pub fn put_record(&mut self, shelf: Shelf, key: &str, new: Option<&Stored>) {
        let due_at = |record: Option<&Stored>| Some(record?.due_at?.0);
        match self.shelf(shelf).get(key).map(due_at) {
            _ if shelf.needs_a_daemon() => self.shelf(shelf).soonest = None,
            Some(old) => self.move_due(old, due_at(new)),
            None if self.first_due_key.as_deref() == Some(split_key(key).0) => self.next_due = None,
            None => self.move_due(None, due_at(new)),
        }
        self.keep_record(shelf, key.to_owned(), new.cloned());
    }

    pub fn link(&mut self, task: i64, prerequisite: i64) {
        self.links.remove(&(LinkDirection::Prerequisites, task));
        self.links.remove(&(LinkDirection::Dependents, prerequisite));
    }

    /// Something that was due at `old` is now due at `new`.
    fn move_due(&mut self, old: Option<i64>, new: Option<i64>) {
        let Some(earliest) = self.next_due else { return };
        let put_off = old.is_some() && old == earliest && (new.is_none() || new > old);
        self.next_due = (!put_off).then(|| earliest.into_iter().chain(new).min());
    }
}
