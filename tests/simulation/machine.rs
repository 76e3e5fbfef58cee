//! What the board sees of the simulated machine: its clock, its entropy, a lock folder, and a
//! database that can fail at any call.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use board::store::ReadStore;
use board::store::{Census, EventQuery, RecordQuery, RunQuery, Seats, Shelf, Store, Stored, TaskQuery};
use board::{
    Code, Environment, Event, File, ForeignLock, Lock, LockFolders, Result, Run, RunId, Task, TaskId,
    TaskState, Time,
};

/// Where the process that is using the database dies.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Crash {
    /// After this many more calls.
    After(u32),
    /// With the commit made, and before hearing so.
    OnceCommitted,
}

pub struct State {
    pub clock: Time,
    pub crash: Option<Crash>,
    pub crashes: usize,
    /// The lock folder: somebody else's lock, or `None` for one of ours.
    pub folder: BTreeMap<File, Option<ForeignLock>>,
    /// The rows that were written, so that the oracle need not trust the events to find them.
    pub written_tasks: BTreeSet<TaskId>,
    pub written_runs: BTreeSet<RunId>,
    entropy: fastrand::Rng,
}

#[derive(Clone)]
pub struct Machine(Arc<Mutex<State>>);

impl Machine {
    pub fn new(seed: u64) -> Self {
        let (folder, written_tasks, written_runs) = Default::default();
        let entropy = fastrand::Rng::with_seed(!seed);
        Self(Arc::new(Mutex::new(State {
            clock: Time(1_900_000_000_000),
            crash: None,
            crashes: 0,
            folder,
            written_tasks,
            written_runs,
            entropy,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn crash_if(&self, now: impl FnOnce(&mut Crash) -> bool) -> Result<()> {
        let mut state = self.state();
        if state.crash.take_if(now).is_none() {
            return Ok(());
        }
        state.crashes += 1;
        Code::BoardUnavailable.fail("the process died here")
    }
}

impl Environment for Machine {
    fn now(&self) -> Time {
        self.state().clock
    }

    fn random(&self) -> u128 {
        self.state().entropy.u128(..)
    }

    fn mask(&self, text: &str) -> String {
        text.to_owned()
    }

    fn lock_folders(&self) -> &dyn LockFolders {
        self
    }
}

impl LockFolders for Machine {
    fn foreign(&self, file: &File) -> Option<ForeignLock> {
        self.state().folder.get(file).cloned().flatten()
    }

    fn break_stale(&self, file: &File, _: &ForeignLock) -> bool {
        self.state().folder.remove(file).is_some()
    }

    fn post(&self, lock: &Lock, _: Time) -> bool {
        self.state().folder.entry(lock.file.clone()).or_default().is_none()
    }

    fn withdraw(&self, file: &File) {
        self.state().folder.retain(|locked, lock| locked != file || lock.is_some());
    }
}

/// It keeps back the database's own clock, so that the machine's is used.
pub struct Mortal {
    pub store: Box<dyn Store>,
    pub machine: Machine,
}

impl Mortal {
    fn call(&self) -> Result<&dyn Store> {
        let due = |crash: &mut Crash| match crash {
            Crash::After(calls) => calls.checked_sub(1).map(|left| *calls = left).is_none(),
            Crash::OnceCommitted => false,
        };
        self.machine.crash_if(due).map(|()| &*self.store)
    }
}

macro_rules! pass_on {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        $(fn $name(&self, $($argument: $type),*) -> Result<$result> {
            self.call()?.$name($($argument),*)
        })*
    };
}

impl ReadStore for Mortal {
    pass_on! {
        next_task_id() -> TaskId;
        tasks(query: &TaskQuery<'_>) -> Vec<Task>;
        ids_in(state: TaskState) -> Vec<TaskId>;
        body(task: TaskId) -> String;

        prerequisites(task: TaskId) -> Vec<(TaskId, TaskState)>;
        dependents(task: TaskId) -> Vec<(TaskId, TaskState)>;
        next_run_id() -> RunId;
        runs(query: &RunQuery) -> Vec<Run>;
        seats(host: Option<board::HostId>) -> Seats;
        events(query: &EventQuery) -> Vec<Event>;
        find_events(search: &board::store::EventSearch<'_>) -> Vec<Event>;
        last_seq() -> u64;

        stored(shelf: Shelf, after: Option<&str>, limit: usize) -> Vec<(String, Stored)>;
        soonest(shelf: Shelf) -> Option<(String, Time)>;
        next_due() -> Option<Time>;
    }

    // A tick with a watchlist reads less of these. They bring no crash nearer, so a life goes the same way without one.
    fn census(&self) -> Result<Census> {
        self.store.census()
    }

    fn census_of(&self, queues: &BTreeSet<board::Queue>) -> Result<Census> {
        self.store.census_of(queues)
    }

    fn last_change(&self) -> Result<Option<u64>> {
        self.store.last_change()
    }

    fn changes_after(&self, last: u64) -> Result<Option<board::store::Changes>> {
        self.store.changes_after(last)
    }

    fn documents(&self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>> {
        if matches!(shelf, Shelf::Profile | Shelf::Fleet) { &*self.store } else { self.call()? }
            .documents(shelf, query)
    }
}

impl Store for Mortal {
    pass_on! {
        begin_read() -> ();
        begin_write(timeout: Option<Duration>) -> ();
        begin_savepoint() -> ();
        end_savepoint(keep: bool) -> ();
        put_spec(task: &Task, body: &str) -> ();
        link(task: TaskId, prerequisite: TaskId) -> ();
        append(event: &Event) -> ();
        put_record(shelf: Shelf, key: &str, record: Option<&Stored>) -> ();
        delete(what: board::store::Deletion) -> ();
    }

    fn prefetch(&self, prefetch: board::store::Prefetch<'_>) {
        self.store.prefetch(prefetch);
    }

    fn commit(&self) -> Result<()> {
        self.call()?.commit()?;
        self.machine.crash_if(|crash| *crash == Crash::OnceCommitted)
    }

    fn rollback(&self) {
        self.store.rollback();
    }

    fn put_task(&self, task: &Task) -> Result<()> {
        self.machine.state().written_tasks.insert(task.id);
        self.call()?.put_task(task)
    }

    fn put_run(&self, run: &Run) -> Result<()> {
        self.machine.state().written_runs.insert(run.id);
        self.call()?.put_run(run)
    }
}
