//! One connection to the board, which begins, commits and repeats transactions.

pub(crate) mod heartbeats;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use crate::rules::hosts::leases;
use crate::rules::uploads::{self, Upload, UploadChunk};
use crate::rules::{alerts, deadlines, locks, opened, requests};
use crate::store::{Prefetch, Record, Shelf, Store, Stored, encode};
use crate::tx::fleets::Fleets;
use crate::{
    Answer, Artifact, Caller, Code, Environment, File, Fleet, HostId, HostLease, LeaseExtension, Request,
    Result, RunId, Safeguards, TaskId, Tx, WriteTx, text,
};

/// How often a transaction is run again after its connection broke.
const REPEATS: u32 = 5;
/// How long a transaction that failed waits for another turn, in which to put the lock folders right.
const REPAIR_TIMEOUT: Duration = Duration::from_secs(2);

/// One connection to a task board.
pub struct Board {
    store: Box<dyn Store>,
    environment: Box<dyn Environment>,
    fleets: Fleets,
    here: Option<HostId>,
    /// What the store said of a write that failed, before the transaction that cleared up after it.
    was_disconnected: bool,
}

impl Board {
    pub fn new(store: Box<dyn Store>, environment: Box<dyn Environment>, fleet: Fleet) -> Self {
        Self { store, environment, fleets: Fleets::new(fleet), here: None, was_disconnected: false }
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
    pub fn reconfigure(&mut self, environment: Box<dyn Environment>, fleet: Fleet) {
        self.environment = environment;
        self.fleets = Fleets::new(fleet);
    }

    /// Says what the next transaction is likely to read.
    pub fn prefetch(&mut self, prefetch: Prefetch<'_>) -> Result<()> {
        // Other hosts' profiles are first read without the lock, which every writer waits for.
        if self.here.is_some() && self.fleets.are_unread() {
            self.read(|_| Ok(()))?;
        }
        self.store.prefetch(prefetch);
        Ok(())
    }

    /// Runs `look` on one consistent state of the board. It must not write, and is run again if the connection breaks.
    pub fn read<T>(&mut self, mut look: impl FnMut(&Tx) -> Result<T>) -> Result<T> {
        // A reader that is suspended keeps SQLite from reusing its log. PostgreSQL ends such a one by itself.
        let _awake = self.here.is_none().then(|| self.environment.defer_suspend());
        self.retry_on_disconnect(|board| {
            board.store.begin_read()?;
            let seen = board.begun().and_then(|tx| look(&tx));
            board.store.rollback();
            seen
        })
    }

    /// As `write`, for a change that can be run again if the connection breaks.
    pub fn write_retrying<T>(&mut self, mut change: impl FnMut(&WriteTx) -> Result<T>) -> Result<T> {
        self.retry_on_disconnect(|board| board.write(&mut change))
    }

    /// Repeats a transaction that a broken connection cut short. The store does the waiting.
    fn retry_on_disconnect<T>(&mut self, mut attempt: impl FnMut(&mut Self) -> Result<T>) -> Result<T> {
        self.was_disconnected = false;
        let mut outcome = attempt(self);
        for _ in 0..REPEATS {
            if outcome.as_ref().is_err_and(|error| error.code == Code::BoardUnavailable)
                && (std::mem::take(&mut self.was_disconnected) || self.store.was_disconnected())
            {
                outcome = attempt(self);
            }
        }
        outcome
    }

    /// Runs `change` as the only writer. On `Ok` its changes are durable; on `Err` none was made.
    pub fn write<T>(&mut self, change: impl FnOnce(&WriteTx) -> Result<T>) -> Result<T> {
        self.write_within(None, change)
    }

    /// As `write`, waiting for its turn no longer than `max_wait`.
    pub fn write_within<T>(
        &mut self,
        max_wait: Option<Duration>,
        change: impl FnOnce(&WriteTx) -> Result<T>,
    ) -> Result<T> {
        // From before the wait, since others queue behind a writer that is only waiting, too.
        let _awake = self.environment.defer_suspend();
        let asked = self.environment.now();
        self.store.begin_write(max_wait)?;
        let (mut posted, mut freed, mut opened, mut tried) = Default::default();
        let began = self.environment.now();
        let outcome = self.begun().map(WriteTx::new).and_then(|tx| {
            // The write ahead may have been refused or killed, and then has spared no lease itself.
            let waited = began.since(asked);
            deadlines::spare_leases(&tx, tx.now - waited, waited)?;
            let outcome = change(&tx).and_then(|value| {
                deadlines::spare_leases(&tx, tx.now, tx.environment.now().since(began))?;
                tried = true;
                locks::withdraw_freed(&tx).and_then(|()| tx.commit()).map(|()| value)
            });
            (posted, freed, opened) = (tx.posted.take(), tx.freed.take(), tx.opened.take());
            outcome
        });
        if let Err(error) = &outcome {
            let in_doubt = tried
                && self.here.is_some()
                && error.code == Code::BoardUnavailable
                && !self.store.was_disconnected();
            self.store.rollback();
            self.repair_lock_folders(&posted, if tried { &freed } else { &[] }, in_doubt);
        } else {
            self.update_registries(opened);
        }
        outcome
    }

    fn update_registries(&mut self, changed: BTreeMap<String, Vec<TaskId>>) {
        let Self { store, environment, fleets, here, .. } = self;
        for (root, tasks) in changed {
            environment.lock_folders().update_registry(&root, &tasks, &mut |ids| {
                store.begin_read()?;
                let tx = Tx::new(&**store, &**environment, fleets, *here);
                let found = ids.iter().filter_map(|&id| opened::describe(&tx, id).transpose()).collect();
                store.rollback();
                found
            });
        }
    }

    /// No rollback reaches the lock folders, so they are made to agree with the board again. That is done
    /// as the only writer, since the next one may have locked the same files meanwhile.
    fn repair_lock_folders(&mut self, posted: &[File], withdrawn: &[File], in_doubt: bool) {
        if posted.is_empty() && withdrawn.is_empty() {
            return;
        }
        let cut_short = self.store.was_disconnected();
        let mended = self.store.begin_write(Some(REPAIR_TIMEOUT)).and_then(|()| {
            let mended = self.begun().and_then(|tx| locks::mirror_locks(&tx, posted.iter().chain(withdrawn)));
            self.store.rollback();
            mended
        });
        self.was_disconnected = cut_short;
        if mended.is_err() && !in_doubt {
            posted.iter().for_each(|file| self.environment.lock_folders().withdraw(file));
        }
    }

    /// Carries out a caller's request. What has fallen due is recorded first, and stays recorded
    /// even if the request is refused.
    pub fn apply(&mut self, caller: &Caller, key: Option<&str>, request: &Request) -> Result<Answer> {
        let safeguards = Safeguards { key: key.map(Into::into), seen: Vec::new() };
        self.apply_and_inspect(caller, &safeguards, request, |_, _| Ok(()))
    }

    /// As `apply`, for a caller that cannot do without something of the outcome. `look` sees it before the
    /// commit, when failing still changes nothing. It is not shown a heartbeat on a shared board.
    pub fn apply_and_inspect(
        &mut self,
        caller: &Caller,
        safeguards: &Safeguards,
        request: &Request,
        mut look: impl FnMut(&Tx, &Answer) -> Result<()>,
    ) -> Result<Answer> {
        let (mut fell_due, key) = (false, safeguards.key.as_ref());
        let run = if let Caller::Run(token) = caller { token.run() } else { None };
        if let (Request::Heartbeat { note }, Some(run), Some(_), None) = (request, run, self.here, key)
            && safeguards.seen.is_empty()
            && self.heartbeat_without_lock(caller, note.as_deref())?
        {
            return Ok(Answer::Run(run));
        }
        let digest = key.filter(|_| self.here.is_some()).map(|key| crate::text::digest(key.as_bytes()));
        let records = digest.as_deref().map(|digest| (Shelf::Key, digest));
        let their_tasks = !matches!(request, Request::Heartbeat { .. });
        let answer = self.retry_on_disconnect(|board| {
            board.prefetch(Prefetch {
                runs: run.as_slice(),
                their_tasks,
                records: records.as_slice(),
                tick: None,
            })?;
            board.write(|tx| {
                fell_due = deadlines::catch_up(tx)?;
                let answer = requests::apply(tx, caller, safeguards, request)?;
                look(tx, &answer).map(|()| answer)
            })
        });
        // A second failure to reach the board would hide the first, which may say that its outcome is unknown.
        if fell_due && answer.as_ref().is_err_and(|error| error.code != Code::BoardUnavailable) {
            self.write(deadlines::catch_up)?;
        }
        answer
    }

    /// Carries out a request, lets `look` see the outcome, and undoes it all. `look` is also told
    /// the first id that the request could give to a task.
    pub fn dry_run<T>(
        &mut self,
        caller: &Caller,
        safeguards: &Safeguards,
        request: &Request,
        mut look: impl FnMut(&Tx, &Answer, TaskId) -> Result<T>,
    ) -> Result<T> {
        self.refresh()?;
        self.write_retrying(|tx| {
            let first_new = tx.next_task_id()?;
            tx.in_savepoint(false, || look(tx, &requests::apply(tx, caller, safeguards, request)?, first_new))
        })
    }

    /// Renews the lease of the home at `place` without waiting for other writers. Returns false if it has none.
    ///
    /// It may cross a transaction that gives the host up for lost. That is safe, since the lease has then run out,
    /// and a renewal that ends so late spares no worker.
    pub fn extend_lease(&mut self, place: &str, lease: HostLease) -> Result<bool> {
        let Some(extension) = self.read(|tx| leases::plan_extension(tx, place, lease))? else {
            return Ok(false);
        };
        let record = Stored { group: None, due_at: None, doc: encode(&extension)? };
        self.store.put_without_lock(LeaseExtension::SHELF, &extension.key(), &record).map(|()| true)
    }

    /// Goes up whenever a shared board answers this connection.
    pub fn answers(&self) -> Arc<AtomicU64> {
        self.store.answers()
    }

    /// Records what has fallen due, if anything has, so that a reader sees it with no daemon running.
    /// Neither another writer nor a full disk may keep anyone from looking, so then it does nothing.
    pub fn refresh(&mut self) -> Result<()> {
        if !self.read(|tx| tx.has_overdue_work())? {
            return Ok(());
        }
        self.write_if_possible(deadlines::catch_up)
    }

    /// Gives new receivers their cursors, so that they hear of what this connection goes on to write,
    /// daemon or no daemon. Like `refresh`, it keeps nobody from looking.
    pub fn register_receivers(&mut self) -> Result<()> {
        if self.fleets.own.receivers.is_empty() || self.read(alerts::receivers_are_registered)? {
            return Ok(());
        }
        self.write_if_possible(alerts::register_receivers)
    }

    fn write_if_possible<T>(&mut self, change: impl FnOnce(&WriteTx) -> Result<T>) -> Result<()> {
        match self.write_within(Some(Duration::from_millis(500)), change) {
            Err(error) if !matches!(error.code, Code::BoardBusy | Code::DiskFull) => Err(error),
            Ok(_) | Err(_) => Ok(()),
        }
    }

    fn begun(&mut self) -> Result<Tx<'_>> {
        if let Some(here) = self.here {
            self.fleets.refresh(&*self.store, here)?;
        }
        Ok(Tx::new(&*self.store, &*self.environment, &self.fleets, self.here))
    }

    /// Puts an artifact's content on a shared board, ahead of the result that is to name it. A repeat
    /// sends only what is missing. For a run that is over it does nothing, and leaves `submit` to answer.
    pub fn upload(&mut self, run: RunId, content: &[u8]) -> Result<()> {
        if self.here().is_none() {
            return Ok(());
        }
        let whole = Upload::of(run, content);
        while self.write_retrying(|tx| uploads::add_chunk(tx, &whole, content))? {}
        Ok(())
    }

    /// The content of an artifact of `run`, checked against its digest, if the board has it.
    pub fn download(&mut self, run: RunId, artifact: &Artifact) -> Result<Option<Vec<u8>>> {
        let Some(upload) = self.read(|tx| uploads::find(tx, run, artifact))? else { return Ok(None) };
        let mut content = Vec::new();
        for nth in 0..upload.chunks {
            match self.read(|tx| tx.record::<UploadChunk>(&upload.chunk_key(nth)))? {
                Some(chunk) => content.extend(chunk.bytes),
                None => return Ok(None),
            }
        }
        if text::digest(&content) != upload.digest {
            return Code::BoardDamaged.fail(format!(
                "the board's copy of {}, of run {run}, does not match its digest; the host that made it has it at {}",
                text::quote(&artifact.name),
                artifact.path
            ));
        }
        Ok(Some(content))
    }
}
