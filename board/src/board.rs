//! One connection to the board, which begins, commits and repeats transactions.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::host::{Extension, HostLease};
use crate::offer::Fleets;
use crate::store::Forecast;
use crate::store::{Record, Shelf, Store, Stored, encode};
use crate::{Answer, Caller, Code, File, Fleet, HostId, Request, Result, RunId, TaskId, Time, Tx};

/// How often a transaction is run again after its connection broke.
const REPEATS: u32 = 5;
/// How long a transaction that failed waits for another turn, in which to put the lock folders right.
const MENDING_PATIENCE: Duration = Duration::from_secs(2);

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
    /// Keeps Ctrl-Z from suspending this process until the result is dropped.
    fn put_off_suspension(&self) -> Box<dyn Any> {
        Box::new(())
    }
}

/// One connection to a task board.
pub struct Board {
    store: Box<dyn Store>,
    surroundings: Box<dyn Surroundings>,
    fleets: Fleets,
    here: Option<HostId>,
    /// What the store said of a write that failed, before the transaction that cleared up after it.
    was_cut_short: bool,
}

impl Board {
    pub fn new(store: Box<dyn Store>, surroundings: Box<dyn Surroundings>, fleet: Fleet) -> Self {
        Self { store, surroundings, fleets: Fleets::new(fleet), here: None, was_cut_short: false }
    }

    /// The same connection, as that of one host among several.
    pub fn at(self, host: HostId) -> Self {
        Self { here: Some(host), ..self }
    }

    /// This connection's host, if the board is shared.
    pub fn here(&self) -> Option<HostId> {
        self.here
    }

    /// Whether the files that this connection has open are still the board's.
    pub fn is_in_place(&self) -> bool {
        self.store.is_in_place()
    }

    /// Saves what can be saved of a board whose files were deleted or replaced under this connection.
    /// Returns whether that took a copy in the empty file `to`.
    pub fn rescue(&self, to: &std::path::Path) -> Result<bool> {
        self.store.rescue(to)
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
        // A reader that is suspended keeps SQLite from reusing its log. PostgreSQL ends such a one by itself.
        let _awake = self.here.is_none().then(|| self.surroundings.put_off_suspension());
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
        self.was_cut_short = false;
        let mut outcome = attempt(self);
        for _ in 0..REPEATS {
            if outcome.as_ref().is_err_and(|error| error.code == Code::BoardUnavailable)
                && (std::mem::take(&mut self.was_cut_short) || self.store.was_cut_short())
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
        // From before the wait, since others queue behind a writer that is only waiting, too.
        let _awake = self.surroundings.put_off_suspension();
        self.store.begin_write(patience)?;
        let (mut posted, mut freed, mut tried) = Default::default();
        let outcome = self.begun().and_then(|tx| {
            let outcome = change(&tx).and_then(|value| {
                tried = true;
                tx.commit().map(|()| value)
            });
            (posted, freed) = (tx.posted.take(), tx.freed.take());
            outcome
        });
        if let Err(error) = &outcome {
            let in_doubt = tried
                && self.here.is_some()
                && error.code == Code::BoardUnavailable
                && !self.store.was_cut_short();
            self.store.rollback();
            self.mend_lock_folders(&posted, if tried { &freed } else { &[] }, in_doubt);
        }
        outcome
    }

    /// No rollback reaches the lock folders, so they are made to agree with the board again. That is done
    /// as the only writer, since the next one may have locked the same files meanwhile.
    fn mend_lock_folders(&mut self, posted: &[File], withdrawn: &[File], in_doubt: bool) {
        if posted.is_empty() && withdrawn.is_empty() {
            return;
        }
        let cut_short = self.store.was_cut_short();
        let mended = self.store.begin_write(Some(MENDING_PATIENCE)).and_then(|()| {
            let mended = self.begun().and_then(|tx| tx.mirror_locks(posted.iter().chain(withdrawn)));
            self.store.rollback();
            mended
        });
        self.was_cut_short = cut_short;
        if mended.is_err() && !in_doubt {
            posted.iter().for_each(|file| self.surroundings.lock_folders().withdraw(file));
        }
    }

    /// Carries out a caller's request. What has fallen due is recorded first, and stays recorded
    /// even if the request is refused.
    pub fn apply(&mut self, caller: &Caller, key: Option<&str>, request: &Request) -> Result<Answer> {
        self.apply_and_look(caller, key, request, |_, _| Ok(()))
    }

    /// As `apply`, for a caller that cannot do without something of the outcome. `look` sees it before the
    /// commit, when failing still changes nothing. It is not shown a heartbeat on a shared board.
    pub fn apply_and_look(
        &mut self,
        caller: &Caller,
        key: Option<&str>,
        request: &Request,
        mut look: impl FnMut(&Tx<'_>, &Answer) -> Result<()>,
    ) -> Result<Answer> {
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
                let answer = tx.apply(caller, key, request)?;
                look(tx, &answer).map(|()| answer)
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
        let _awake = self.surroundings.put_off_suspension();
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

    /// Renews the lease of the home at `place` without waiting for other writers. Returns false if it has none.
    ///
    /// It may cross a transaction that gives the host up for lost. That is safe, since the lease has then run out,
    /// and a renewal that ends so late spares no worker.
    pub fn extend_lease(&mut self, place: &str, lease: HostLease) -> Result<bool> {
        let Some(extension) = self.read(|tx| tx.plan_extension(place, lease))? else { return Ok(false) };
        let record = Stored { group: None, due_at: None, doc: encode(&extension)? };
        self.store.put_out_of_turn(Extension::SHELF, &extension.key(), &record).map(|()| true)
    }

    /// Goes up whenever a shared board answers this connection.
    pub fn answers(&self) -> Arc<AtomicU64> {
        self.store.answers()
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
            posted: RefCell::default(),
            freed: RefCell::default(),
            has_news: Cell::new(false),
            extensions: Default::default(),
        })
    }
}
