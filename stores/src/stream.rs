//! A whole board as a stream of rows: out of any store, and into an empty one, in bounded memory.

use board::store::{EventQuery, ReadStore, Record, RunQuery, Shelf, Store, Stored, TaskQuery, encode};
use board::{Code, Event, Result, Run, RunId, Spec, Task, TaskId, Time, text};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// How many rows are read at once. The largest of each kind has some megabytes, but for events.
const EVENTS: usize = 1000;
const ROWS: usize = 100;
const RECORDS: usize = 32;

/// One piece of a board.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    /// A task's own serialised form leaves out its spec, so that is beside it.
    Task {
        task: Box<Task>,
        spec: Box<Spec>,
        body: String,
    },
    Link {
        task: TaskId,
        prerequisite: TaskId,
    },
    Run(Box<Run>),
    Event(Box<Event>),
    Record {
        shelf: Shelf,
        key: String,
        group: Option<String>,
        due_at: Option<Time>,
        doc: String,
    },
    /// The next ids, which are past those of rows that were deleted.
    Next {
        task: TaskId,
        run: RunId,
    },
}

impl Row {
    pub(crate) fn of<R: Record>(record: &R) -> Result<Self> {
        Shelved::of(record).map(Self::from)
    }
}

/// A record of any kind, with its place.
#[derive(Clone)]
pub(crate) struct Shelved {
    pub shelf: Shelf,
    pub key: String,
    pub stored: Stored,
}

impl Shelved {
    pub fn of<R: Record>(record: &R) -> Result<Self> {
        let stored = Stored { group: record.group(), due_at: record.due_at(), doc: encode(record)? };
        Ok(Self { shelf: R::SHELF, key: record.key(), stored })
    }
}

impl From<Shelved> for Row {
    fn from(Shelved { shelf, key, stored: Stored { group, due_at, doc } }: Shelved) -> Self {
        Self::Record { shelf, key, group, due_at, doc }
    }
}

/// Gives every row of a board to `take`, in an order that [`put`] can follow. `store` is in a transaction.
pub fn each(store: &dyn ReadStore, take: &mut dyn FnMut(Row) -> Result<()>) -> Result<()> {
    each_task(store, &mut |mut task| {
        let (id, spec) = (task.id, Box::new(std::mem::take(&mut task.spec)));
        take(Row::Task { body: store.body(id)?, spec, task: Box::new(task) })?;
        let mut prerequisites = store.prerequisites(id)?.into_iter();
        prerequisites.try_for_each(|(prerequisite, _)| take(Row::Link { task: id, prerequisite }))
    })?;
    let next = (store.next_task_id()?, store.next_run_id()?);
    let mut before = Some(next.1);
    while let Some(run) = before {
        let runs = store.runs(&RunQuery::Before { run, last: ROWS })?;
        before = runs.first().map(|oldest| oldest.id);
        runs.into_iter().try_for_each(|run| take(Row::Run(Box::new(run))))?;
    }
    each_event(store, &mut |event| take(Row::Event(Box::new(event))))?;
    Shelf::ALL.iter().try_for_each(|&shelf| each_record(store, shelf, &mut |record| take(record.into())))?;
    take(Row::Next { task: next.0, run: next.1 })
}

pub(crate) fn each_task(store: &dyn ReadStore, take: &mut dyn FnMut(Task) -> Result<()>) -> Result<()> {
    let mut next_page = Some(TaskId(0));
    while let Some(after) = next_page {
        let tasks = store.tasks(&TaskQuery::Page { after, limit: ROWS })?;
        next_page = tasks.last().map(|last| last.id);
        tasks.into_iter().try_for_each(&mut *take)?;
    }
    Ok(())
}

pub(crate) fn each_event(store: &dyn ReadStore, take: &mut dyn FnMut(Event) -> Result<()>) -> Result<()> {
    let mut next_page = Some(0);
    while let Some(after) = next_page {
        let events = store.events(&EventQuery { after, task: None, limit: EVENTS })?;
        next_page = events.last().map(|last| last.seq);
        events.into_iter().try_for_each(&mut *take)?;
    }
    Ok(())
}

pub(crate) fn each_record(
    store: &dyn ReadStore,
    shelf: Shelf,
    take: &mut dyn FnMut(Shelved) -> Result<()>,
) -> Result<()> {
    let mut after: Option<String> = None;
    loop {
        let records = store.stored(shelf, after.as_deref(), RECORDS)?;
        let Some((last, _)) = records.last() else { return Ok(()) };
        after = Some(last.clone());
        records.into_iter().try_for_each(|(key, stored)| take(Shelved { shelf, key, stored }))?;
    }
}

/// Makes sure that a board has never held anything, and drops the receivers' cursors that merely looking at it has left.
pub fn require_empty(store: &dyn Store) -> Result<()> {
    let not_empty = |what: String| Code::WrongState.fail(format!("it is not empty: it has {what}"));
    if store.last_seq()? > 0 || store.next_task_id()? > TaskId(1) {
        let tasks = text::count(store.next_task_id()?.0 - 1, "task");
        return not_empty(format!("had {tasks} and {}", text::count(store.last_seq()?, "event")));
    }
    for &shelf in Shelf::ALL {
        while let Some((key, _)) = store.stored(shelf, None, 1)?.pop() {
            if shelf != Shelf::Receiver {
                return not_empty(format!("records of the kind `{}`", <&str>::from(shelf)));
            }
            store.put_record(shelf, &key, None)?;
        }
    }
    Ok(())
}

/// Adds a row to a board that was empty when the stream began. `store` is in a write transaction.
pub fn put(store: &dyn Store, row: Row) -> Result<()> {
    match row {
        Row::Task { task, spec, body } => {
            let task = Task { spec: *spec, ..*task };
            store.put_task(&task).and_then(|()| store.put_spec(&task, &body))
        }
        Row::Link { task, prerequisite } => store.link(task, prerequisite),
        Row::Run(run) => store.put_run(&run),
        Row::Event(event) => store.append(&event),
        Row::Record { shelf, key, group, due_at, doc } => {
            store.put_record(shelf, &key, Some(&Stored { group, due_at, doc }))
        }
        // The counters came among the records, so there is only this to make sure of.
        Row::Next { task, run } if (store.next_task_id()?, store.next_run_id()?) == (task, run) => Ok(()),
        Row::Next { task, run } => Code::BoardDamaged
            .fail(format!("the copy would not go on from task {task} and run {run}, as the original does")),
    }
}

/// What a stream held. Two boards with the same tally are the same, in whatever order their rows came.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
pub struct RowCounts {
    pub tasks: u64,
    pub links: u64,
    pub runs: u64,
    pub events: u64,
    pub records: u64,
    #[serde(skip)]
    sum: u128,
}

impl RowCounts {
    pub fn add(&mut self, row: &Row) -> Result<()> {
        match row {
            Row::Task { .. } => self.tasks += 1,
            Row::Link { .. } => self.links += 1,
            Row::Run(_) => self.runs += 1,
            Row::Event(_) => self.events += 1,
            Row::Record { .. } => self.records += 1,
            Row::Next { .. } => {}
        }
        let hash = Sha256::digest(encode(row)?);
        self.sum = self.sum.wrapping_add(u128::from_le_bytes(std::array::from_fn(|index| hash[index])));
        Ok(())
    }

    pub fn rows(&self) -> u64 {
        self.tasks + self.links + self.runs + self.events + self.records
    }

    pub fn digest(&self) -> String {
        format!("{:032x}", self.sum)
    }
}

impl std::fmt::Display for RowCounts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { tasks, links, runs, events, records, .. } = *self;
        let [tasks, links, runs, events, records] =
            [(tasks, "task"), (links, "link"), (runs, "run"), (events, "event"), (records, "other record")]
                .map(|(n, noun)| text::count(n, noun));
        write!(f, "{tasks}, {links}, {runs}, {events} and {records}")
    }
}
