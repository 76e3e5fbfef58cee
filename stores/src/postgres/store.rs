//! The storage interface, in terms of a `Client`.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use board::store::format::{self, Opener};
use board::store::{
    Census, Deletion, EventQuery, EventSearch, Prefetch, ReadStore, RecordQuery, Renewal, RunQuery, Seats,
    Shelf, Store, Stored, TaskQuery,
};
use board::{Event, HostId, Result, Run, RunId, Task, TaskId, TaskState, Time};

use super::cache::{Cache, LinkDirection};
use super::columns::signed;
use super::outbox::{Barrier, Outbox};
use super::rows::{EventRow, RunRow, SpecRow, TaskRow};
use super::session::{Session, TxKind};
use super::transaction::Client;
use super::{Address, Timeouts};

/// A connection to a board in a PostgreSQL database.
pub struct Postgres(RefCell<Client>);

impl Postgres {
    /// Opens the board at `address`, making it or migrating it if need be.
    pub fn open(address: Address, timeouts: Timeouts) -> Result<Self> {
        Self::open_as(address, timeouts, &Opener::default())
    }

    /// As `open`, for one who may be a host of the board.
    pub fn open_as(address: Address, timeouts: Timeouts, opener: &Opener) -> Result<Self> {
        let mut session = Session::new(address, timeouts);
        let format = session.prepare(opener)?;
        Ok(Self(RefCell::new(Client::new(session, format))))
    }

    /// `None` if the board has yet to be made.
    pub(crate) fn open_to_read(
        address: Address,
        timeouts: Timeouts,
        opener: &Opener,
    ) -> Result<Option<Self>> {
        let mut session = Session::new(address, timeouts);
        let format = session.survey(opener)?;
        Ok((format >= format::OLDEST_USABLE).then(|| Self(RefCell::new(Client::new(session, format)))))
    }

    fn with<T>(&self, call: impl FnOnce(&mut Client) -> Result<T>) -> Result<T> {
        call(self.0.borrow_mut().ready()?)
    }

    fn write(&self, change: impl FnOnce(&mut Outbox, &mut Cache)) -> Result<()> {
        self.with(|client| client.write(change))
    }

    /// For what changes rows that the client cannot name.
    fn write_and_forget(&self, barrier: Barrier) -> Result<()> {
        self.write(|outbox, cache| {
            outbox.push(barrier);
            *cache = Cache::default();
        })
    }
}

impl ReadStore for Postgres {
    fn lock_holder(&self) -> Result<Option<board::store::LockSession>> {
        self.with(Client::lock_holder)
    }

    fn next_task_id(&self) -> Result<TaskId> {
        self.with(|client| client.highest().and_then(|highest| client.id_after(highest.task, "task")))
            .map(TaskId)
    }

    fn tasks(&self, query: &TaskQuery<'_>) -> Result<Vec<Task>> {
        self.with(|client| client.tasks(query))
    }

    fn ids_in(&self, state: TaskState) -> Result<Vec<TaskId>> {
        self.with(|client| client.ids_in(state))
    }

    fn body(&self, task: TaskId) -> Result<String> {
        self.with(|client| client.body(signed(task.0)))
    }

    fn census(&self) -> Result<Census> {
        self.with(Client::census)
    }

    fn prerequisites(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>> {
        self.with(|client| client.linked(LinkDirection::Prerequisites, signed(task.0)))
    }

    fn dependents(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>> {
        self.with(|client| client.linked(LinkDirection::Dependents, signed(task.0)))
    }

    fn next_run_id(&self) -> Result<RunId> {
        self.with(|client| client.highest().and_then(|highest| client.id_after(highest.run, "run")))
            .map(RunId)
    }

    fn runs(&self, query: &RunQuery) -> Result<Vec<Run>> {
        self.with(|client| client.runs(query))
    }

    fn seats(&self, host: Option<HostId>) -> Result<Seats> {
        self.with(|client| client.seats(host))
    }

    fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        self.with(|client| client.events(query))
    }

    fn find_events(&self, search: &EventSearch<'_>) -> Result<Vec<Event>> {
        self.with(|client| client.find_events(search))
    }

    fn last_seq(&self) -> Result<u64> {
        Ok(self.with(Client::highest)?.seq.unsigned_abs())
    }

    fn documents(&self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>> {
        self.with(|client| client.records(shelf, query))
    }

    fn read_ahead(&self, shelf: Shelf, keys: &[String]) -> Result<()> {
        self.with(|client| client.read_ahead(shelf, keys))
    }

    fn stored(&self, shelf: Shelf, after: Option<&str>, limit: usize) -> Result<Vec<(String, Stored)>> {
        self.with(|client| client.stored(shelf, after, limit))
    }

    fn soonest(&self, shelf: Shelf) -> Result<Option<(String, Time)>> {
        self.with(|client| client.soonest(shelf))
    }

    fn next_due(&self) -> Result<Option<Time>> {
        self.with(Client::next_due)
    }
}

impl Store for Postgres {
    fn prefetch(&self, prefetch: Prefetch<'_>) {
        self.0.borrow_mut().prefetcher.prefetch(prefetch);
    }

    fn begin_read(&self) -> Result<()> {
        self.0.borrow_mut().begin(TxKind::Read)
    }

    fn begin_write(&self, max_wait: Option<Duration>) -> Result<()> {
        self.0.borrow_mut().begin(TxKind::Write(max_wait))
    }

    fn commit(&self) -> Result<()> {
        self.0.borrow_mut().commit()
    }

    fn rollback(&self) {
        self.0.borrow_mut().roll_back();
    }

    fn swap_run(&self, was: &Run, run: &Run, event: Option<&Event>) -> Result<bool> {
        let event = event.map(|event| EventRow::of(0, event)).transpose()?;
        let renewed_at = run.heartbeat_at.unwrap_or(run.started_at).0;
        self.0.borrow_mut().swap_run(&RunRow::of(was)?, &RunRow::of(run)?, renewed_at, event.as_ref())
    }

    fn renew_without_lock(&self, renewals: &[Renewal]) -> Result<Vec<RunId>> {
        self.0.borrow_mut().renew_without_lock(renewals)
    }

    fn put_without_lock(&self, shelf: Shelf, key: &str, record: &Stored) -> Result<()> {
        self.0.borrow_mut().put_without_lock(shelf, key, record)
    }

    fn answers(&self) -> Arc<AtomicU64> {
        Arc::clone(&self.0.borrow().session.answers)
    }

    fn was_disconnected(&self) -> bool {
        self.0.borrow().disconnected
    }

    fn clock(&self) -> Option<Time> {
        self.0.borrow().began_at()
    }

    fn wake_daemons(&self, except: HostId) {
        self.0.borrow_mut().wake_daemons(except);
    }

    fn begin_savepoint(&self) -> Result<()> {
        self.write(|outbox, _| outbox.push(Barrier::Savepoint))
    }

    fn end_savepoint(&self, keep: bool) -> Result<()> {
        if keep {
            return self.write(|outbox, _| outbox.push(Barrier::Release));
        }
        // All that came after the last barrier is the part's.
        self.write(|outbox, _| outbox.latest = Default::default())?;
        self.write_and_forget(Barrier::RollBack)
    }

    fn put_task(&self, task: &Task) -> Result<()> {
        let (row, queue) = TaskRow::of(task)?;
        self.write(|outbox, cache| outbox.latest.put_task(cache, row, &queue))
    }

    fn put_spec(&self, task: &Task, body: &str) -> Result<()> {
        let row = SpecRow::of(task, body)?;
        self.write(|outbox, cache| outbox.latest.put_spec(cache, row))
    }

    fn link(&self, task: TaskId, prerequisite: TaskId) -> Result<()> {
        self.write(|outbox, cache| outbox.latest.link(cache, signed(task.0), signed(prerequisite.0)))
    }

    fn put_run(&self, run: &Run) -> Result<()> {
        let row = RunRow::of(run)?;
        self.write(|outbox, cache| outbox.latest.put_run(cache, row))
    }

    fn append(&self, event: &Event) -> Result<()> {
        format::admit(event, || Ok(self.0.borrow().format))?;
        let row = EventRow::of(signed(event.seq.max(self.last_seq()? + 1)), event)?;
        self.write(|outbox, cache| outbox.latest.append(cache, row))
    }

    fn put_record(&self, shelf: Shelf, key: &str, record: Option<&Stored>) -> Result<()> {
        self.write(|outbox, cache| outbox.latest.put_record(cache, shelf, key, record))
    }

    fn delete(&self, what: Deletion) -> Result<()> {
        match what {
            Deletion::Task(id) => self.write_and_forget(Barrier::DeleteTask(signed(id.0))),
            Deletion::Run(id) => self.write_and_forget(Barrier::DeleteRun(signed(id.0))),
            Deletion::Link { task, prerequisite } => self.write(|outbox, cache| {
                let (task, prerequisite) = (signed(task.0), signed(prerequisite.0));
                cache.link(task, prerequisite);
                outbox.push(Barrier::DeleteLink(task, prerequisite));
            }),
            Deletion::Event(seq) => self.write(|outbox, _| outbox.latest.delete_event(signed(seq))),
        }
    }
}
