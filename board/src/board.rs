//! The board and its transactions.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use crate::offer::Fleets;
use crate::store::{Census, EventQuery, Record, RecordQuery, RunQuery, Seats, Shelf, Store, TaskQuery};
use crate::store::{Forecast, Stored, decode, encode};
use crate::{Answer, Caller, Code, Comment, Event, Fleet, Name, Request, Result, Run, RunId, Task, TaskId};
use crate::{HostId, TaskState, Time, What};

/// How often a transaction is run again after its connection broke.
const REPEATS: u32 = 5;

/// What the rules take from the outside world.
pub trait Surroundings: Send {
    fn now(&self) -> Time;
    /// Whether the clock has jumped, and the daemon has yet to move the deadlines along with it.
    fn clock_in_doubt(&self) -> bool {
        false
    }
    /// Bits that nobody can guess.
    fn random(&self) -> u128;
    /// `text` without the secrets that the writer knows of.
    fn mask(&self, text: &str) -> String;
    fn lock_folders(&self) -> &dyn crate::LockFolders;
}

/// One connection to a task board.
pub struct Board {
    store: Box<dyn Store>,
    surroundings: Box<dyn Surroundings>,
    fleets: Fleets,
    here: Option<HostId>,
}

impl Board {
    pub fn new(store: Box<dyn Store>, surroundings: Box<dyn Surroundings>, fleet: Fleet) -> Self {
        Self { store, surroundings, fleets: Fleets::new(fleet), here: None }
    }

    /// The same connection, as that of one host among several.
    pub fn at(self, host: HostId) -> Self {
        Self { here: Some(host), ..self }
    }

    /// This connection's host, if the board is shared.
    pub fn here(&self) -> Option<HostId> {
        self.here
    }

    /// Takes up changed profiles, and with them a changed set of secrets.
    pub fn reconfigure(&mut self, surroundings: Box<dyn Surroundings>, fleet: Fleet) {
        self.surroundings = surroundings;
        self.fleets = Fleets::new(fleet);
    }

    /// Says what the next transaction is likely to read.
    pub fn expect(&mut self, forecast: Forecast<'_>) -> Result<()> {
        // Other hosts' profiles are first read without the lock, which every writer waits for.
        if self.here.is_some() && self.fleets.are_unread() {
            self.read(|_| Ok(()))?;
        }
        self.store.expect(forecast);
        Ok(())
    }

    /// Runs `look` on one consistent state of the board. It must not write, and is run again if the connection breaks.
    pub fn read<T>(&mut self, mut look: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.persevere(|board| {
            board.store.begin_read()?;
            let seen = board.begun().and_then(|tx| look(&tx));
            board.store.rollback();
            seen
        })
    }

    /// As `write`, for a change that can be run again if the connection breaks.
    pub fn write_surely<T>(&mut self, mut change: impl FnMut(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.persevere(|board| board.write(&mut change))
    }

    /// Repeats a transaction that a broken connection cut short. The store does the waiting.
    fn persevere<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = attempt(self);
        for _ in 0..REPEATS {
            if outcome.as_ref().is_err_and(|error| error.code == Code::BoardUnavailable)
                && self.store.was_cut_short()
            {
                outcome = attempt(self);
            }
        }
        outcome
    }

    /// Runs `change` as the only writer. On `Ok` its changes are durable; on `Err` none was made.
    pub fn write<T>(&mut self, change: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<T> {
        self.write_within(None, change)
    }

    /// As `write`, waiting for its turn no longer than `patience`.
    pub fn write_within<T>(
        &mut self,
        patience: Option<Duration>,
        change: impl FnOnce(&Tx<'_>) -> Result<T>,
    ) -> Result<T> {
        self.store.begin_write(patience)?;
        let outcome = self.begun().and_then(|tx| change(&tx).and_then(|value| tx.commit().map(|()| value)));
        if outcome.is_err() {
            self.store.rollback();
        }
        outcome
    }

    /// Carries out a caller's request. What has fallen due is recorded first, and stays recorded
    /// even if the request is refused.
    pub fn apply(&mut self, caller: &Caller, key: Option<&str>, request: &Request) -> Result<Answer> {
        let mut fell_due = false;
        let run = if let Caller::Run(token) = caller { token.run() } else { None };
        if let (Request::Heartbeat { note }, Some(run), Some(_), None) = (request, run, self.here, key)
            && self.beat_from_afar(caller, run, note.as_deref())?
        {
            return Ok(Answer::Run(run));
        }
        let digest = key.filter(|_| self.here.is_some()).map(|key| crate::text::digest(key.as_bytes()));
        let records = digest.as_deref().map(|digest| (Shelf::Key, digest));
        let their_tasks = !matches!(request, Request::Heartbeat { .. });
        let answer = self.persevere(|board| {
            board.expect(Forecast {
                runs: run.as_slice(),
                their_tasks,
                records: records.as_slice(),
                tick: None,
            })?;
            board.write(|tx| {
                fell_due = tx.catch_up()?;
                tx.apply(caller, key, request)
            })
        });
        // A second failure to reach the board would hide the first, which may say that its outcome is unknown.
        if fell_due && answer.as_ref().is_err_and(|error| error.code != Code::BoardUnavailable) {
            self.write(|tx| tx.catch_up())?;
        }
        answer
    }

    /// Heartbeats are most of a large fleet's writes, so on a shared board one is worked out without the lock,
    /// and stored if its run has not changed meanwhile. Returns false if it must be made the usual way.
    fn beat_from_afar(&mut self, caller: &Caller, run: RunId, note: Option<&str>) -> Result<bool> {
        self.store.expect(Forecast { runs: &[run], ..Forecast::default() });
        let plan = self.read(|tx| tx.plan_heartbeat(caller, note))?;
        plan.map_or(Ok(false), |(was, run, event)| self.store.swap_run(&was, &run, &event))
    }

    /// Records what has fallen due, if anything has, so that a reader sees it with no daemon running.
    /// Neither another writer nor a full disk may keep anyone from looking, so then it does nothing.
    pub fn refresh(&mut self) -> Result<()> {
        if !self.read(|tx| tx.is_behind())? {
            return Ok(());
        }
        self.write_if_possible(|tx| tx.catch_up())
    }

    /// Gives new receivers their cursors, so that they hear of what this connection goes on to write,
    /// daemon or no daemon. Like `refresh`, it keeps nobody from looking.
    pub fn enlist_receivers(&mut self) -> Result<()> {
        if self.fleets.own.receivers.is_empty() || self.read(|tx| tx.receivers_are_enlisted())? {
            return Ok(());
        }
        self.write_if_possible(|tx| tx.enlist_receivers())
    }

    fn write_if_possible<T>(&mut self, change: impl FnOnce(&Tx<'_>) -> Result<T>) -> Result<()> {
        match self.write_within(Some(Duration::from_millis(500)), change) {
            Err(error) if !matches!(error.code, Code::BoardBusy | Code::DiskFull) => Err(error),
            Ok(_) | Err(_) => Ok(()),
        }
    }

    /// The time is read only now that the transaction has begun, so a wait for the lock cannot stale it.
    fn begun(&mut self) -> Result<Tx<'_>> {
        if let Some(here) = self.here {
            self.fleets.refresh(&*self.store, here)?;
        }
        let surroundings = &*self.surroundings;
        Ok(Tx {
            store: &*self.store,
            surroundings,
            fleet: self.fleets.whole(),
            fleets: &self.fleets,
            here: self.here,
            now: self.store.clock().unwrap_or_else(|| surroundings.now()),
            freed: RefCell::default(),
            has_news: Cell::new(false),
        })
    }
}

/// A transaction. This file has its reads; the rules that write are in `rules`.
pub struct Tx<'a> {
    pub(crate) store: &'a dyn Store,
    pub(crate) surroundings: &'a dyn Surroundings,
    /// On a shared board, with the profiles of every host.
    pub fleet: &'a Fleet,
    pub(crate) fleets: &'a Fleets,
    /// The host that it happens on, if the board is shared.
    pub here: Option<HostId>,
    /// The one instant at which the whole transaction happens.
    pub now: Time,
    /// The files whose locks it has freed.
    pub(crate) freed: RefCell<Vec<crate::File>>,
    /// It may have given other hosts' daemons something to do.
    has_news: Cell<bool>,
}

impl Tx<'_> {
    fn commit(&self) -> Result<()> {
        self.withdraw_freed()?;
        if let Some(here) = self.here.filter(|_| self.has_news.get()) {
            self.store.wake_daemons(here);
        }
        self.store.commit()
    }

    pub fn task(&self, id: TaskId) -> Result<Task> {
        let found = self.store.tasks(&TaskQuery::Id(id))?.pop();
        found.ok_or_else(|| Code::NoSuchTask.error(format!("there is no task {id}; see `drover list --all`")))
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
        let found = self.store.runs(&RunQuery::Id(id))?.pop();
        found.ok_or_else(|| {
            Code::NoSuchRun.error(format!("there is no run {id}; `drover show TASK` lists a task's runs"))
        })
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

    /// When time alone will next change a task, with or without a daemon.
    pub fn next_due(&self) -> Result<Option<Time>> {
        self.store.next_due()
    }

    pub(crate) fn record<R: Record>(&self, key: &str) -> Result<Option<R>> {
        Ok(self.records(RecordQuery::Key(key))?.pop())
    }

    pub(crate) fn records<R: Record>(&self, query: RecordQuery<'_>) -> Result<Vec<R>> {
        self.store.records(R::SHELF, query)?.iter().map(|doc| decode(doc)).collect()
    }

    pub(crate) fn records_by<R: Record, K: Ord>(&self, key: impl Fn(&R) -> K) -> Result<BTreeMap<K, R>> {
        Ok(self.records(RecordQuery::All)?.into_iter().map(|record| (key(&record), record)).collect())
    }

    pub(crate) fn put<R: Record>(&self, record: &R) -> Result<()> {
        let stored = Stored { group: record.group(), due_at: record.due_at(), doc: encode(record)? };
        self.store.put_record(R::SHELF, &record.key(), Some(&stored))
    }

    pub(crate) fn remove<R: Record>(&self, record: &R) -> Result<()> {
        self.store.put_record(R::SHELF, &record.key(), None)
    }

    /// The next id for a record on `shelf`.
    pub(crate) fn next_id(&self, shelf: Shelf) -> Result<u64> {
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
    pub(crate) fn tell(&self, by: &Name, task: &Task, what: What) -> Result<()> {
        self.append(by, Some(task.id), None, task.worker.as_ref(), what)
    }

    /// Appends an event about a run.
    pub(crate) fn tell_run(&self, by: &Name, run: &Run, what: What) -> Result<()> {
        self.append(by, Some(run.task), Some(run.id), Some(&run.actor), what)
    }

    /// Appends an event about one worker, or with `None` about the whole fleet.
    pub fn tell_fleet(&self, by: &Name, worker: Option<&Name>, what: What) -> Result<()> {
        self.append(by, None, None, worker, what)
    }

    pub(crate) fn append(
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

    pub(crate) fn event(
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
