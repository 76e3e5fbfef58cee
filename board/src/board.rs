//! One connection to the board, which begins, commits and repeats transactions.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::offer::Fleets;
use crate::store::Forecast;
use crate::store::{Shelf, Store};
use crate::{Answer, Caller, Code, Fleet, HostId, Request, Result, RunId, TaskId, Time, Tx};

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

    /// Carries out a request, lets `look` see the outcome, and undoes it all. `look` is also told
    /// the first id that the request could give to a task.
    pub fn rehearse<T>(
        &mut self,
        caller: &Caller,
        key: Option<&str>,
        request: &Request,
        mut look: impl FnMut(&Tx<'_>, &Answer, TaskId) -> Result<T>,
    ) -> Result<T> {
        self.refresh()?;
        self.persevere(|board| {
            board.store.begin_write(None)?;
            let seen = board.begun().and_then(|tx| {
                let first_new = tx.store.next_task_id()?;
                look(&tx, &tx.apply(caller, key, request)?, first_new)
            });
            board.store.rollback();
            seen
        })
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
