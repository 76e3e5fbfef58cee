//! The tables' rows as the client holds them. Documents stay text until they are asked for.

use std::cmp::Reverse;

use board::store::{Stored, damaged, decode, encode, seated};
use board::{Event, Name, Result, Run, RunId, Task, TaskId, TaskState, Time};
use tokio_postgres::Row;

use super::columns::{Digest, digest, escape, get, host_column, label_lines, signed};

macro_rules! select_tasks {
    ($($rest:expr),*) => {
        concat!(
            "SELECT t.id, t.state, t.queue, t.priority, t.due_at, t.archived, t.worker, t.doc, ",
            "(SELECT s.doc FROM specs s WHERE s.task = t.id)",
            $($rest),*
        )
    };
}
pub(super) use select_tasks;

macro_rules! select_runs {
    ($rest:literal) => {
        concat!("SELECT id, task, actor, host, seated, due_at, doc FROM runs ", $rest)
    };
}
pub(super) use select_runs;

macro_rules! select_records {
    ($rest:literal) => {
        concat!("SELECT prefix || rest, grp, due_at, doc, shelf FROM records ", $rest)
    };
}
pub(super) use select_records;

#[derive(Clone)]
pub(super) struct TaskRow {
    pub id: i64,
    pub state: TaskState,
    pub queue: Digest,
    pub priority: i32,
    pub due_at: Option<i64>,
    pub archived: bool,
    pub worker: Option<String>,
    pub doc: String,
}

/// A task's place in its queue.
pub(super) type Place = (Reverse<i32>, i64);

impl TaskRow {
    /// With its queue, encoded, or an empty text.
    pub fn of(task: &Task) -> Result<(Self, String)> {
        let queue = task.counted_in().map(|queue| encode(&queue)).transpose()?.unwrap_or_default();
        let row = Self {
            id: signed(task.id.0),
            state: task.state,
            queue: digest(queue.as_bytes()),
            priority: task.spec.priority,
            due_at: task.due_at().map(|due| due.0),
            archived: task.archived,
            worker: task.worker.as_ref().map(Name::to_string),
            doc: encode(task)?,
        };
        Ok((row, queue))
    }

    /// With its spec's document.
    pub fn read(row: &Row) -> Result<(Self, Option<String>)> {
        let task = Self {
            id: get(row, 0)?,
            state: state(get(row, 1)?)?,
            queue: get::<Option<Digest>>(row, 2)?.unwrap_or_default(),
            priority: get(row, 3)?,
            due_at: get(row, 4)?,
            archived: get(row, 5)?,
            worker: get(row, 6)?,
            doc: get(row, 7)?,
        };
        Ok((task, get(row, 8)?))
    }

    pub fn place(&self) -> Place {
        (Reverse(self.priority), self.id)
    }

    pub fn decode(&self, spec: &str) -> Result<Task> {
        Ok(Task { spec: decode(spec)?, ..decode(&self.doc)? })
    }
}

pub(super) struct SpecRow {
    pub task: i64,
    pub profile: Option<String>,
    pub schedule: Option<String>,
    pub labels: String,
    pub title: String,
    pub doc: String,
    pub body: String,
}

impl SpecRow {
    pub fn of(Task { id, spec, .. }: &Task, body: &str) -> Result<Self> {
        Ok(Self {
            task: signed(id.0),
            profile: spec.profile.as_ref().map(Name::to_string),
            schedule: spec.slot.as_ref().map(|slot| slot.schedule.to_string()),
            labels: label_lines(&spec.labels)?.join("\n"),
            title: escape(&spec.title).into_owned(),
            doc: encode(spec)?,
            body: escape(body).into_owned(),
        })
    }
}

#[derive(Clone)]
pub(super) struct RunRow {
    pub id: i64,
    pub task: i64,
    pub actor: String,
    pub host: String,
    pub seated: Option<i16>,
    pub due_at: Option<i64>,
    pub doc: String,
    /// If a heartbeat may move its due time without the lock: the latest that this transaction has read or written.
    pub renewable_from: Option<i64>,
}

impl RunRow {
    pub fn decode(&self) -> Result<Run> {
        decode(&self.doc).map(|run: Run| run.with_due_time(self.due_at.map(Time)))
    }

    pub fn of(run: &Run) -> Result<Self> {
        let seated = seated(run);
        Ok(Self {
            id: signed(run.id.0),
            task: signed(run.task.0),
            actor: run.seat_holder().to_string(),
            host: host_column(run.place.host_id.filter(|_| seated == Some(1))),
            seated,
            due_at: run.due_at().map(|due| due.0),
            doc: encode(run)?,
            renewable_from: run.is_due_by_its_lease().then_some(run.lease_expires_at.0),
        })
    }

    pub fn read(row: &Row) -> Result<Self> {
        Ok(Self {
            id: get(row, 0)?,
            task: get(row, 1)?,
            actor: get(row, 2)?,
            host: get(row, 3)?,
            seated: get(row, 4)?,
            due_at: get(row, 5)?,
            doc: get(row, 6)?,
            renewable_from: get(row, 5)?,
        })
    }

    pub fn has_a_seat(&self) -> bool {
        self.seated == Some(1)
    }

    pub fn is_resumable(&self) -> bool {
        self.seated == Some(2)
    }

    /// When whoever writes next must look at it.
    pub fn lapses_at(&self) -> Option<i64> {
        self.due_at.filter(|_| self.seated == Some(0))
    }

    /// Its place among the runs that its host must look at.
    pub fn place(&self) -> Option<(i64, i64)> {
        self.due_at.filter(|_| self.has_a_seat()).map(|due| (due, self.id))
    }
}

pub(super) struct EventRow {
    pub seq: i64,
    pub at: i64,
    pub task: Option<i64>,
    pub run: Option<i64>,
    pub actor: String,
    pub worker: Option<String>,
    pub doc: String,
}

impl EventRow {
    pub fn of(seq: i64, event: &Event) -> Result<Self> {
        Ok(Self {
            seq,
            at: event.at.0,
            task: event.task.map(|task| signed(task.0)),
            run: event.run.map(|run| signed(run.0)),
            actor: event.actor.to_string(),
            worker: event.worker.as_ref().map(Name::to_string),
            doc: encode(&event.data)?,
        })
    }
}

pub(super) fn event(row: &Row) -> Result<Event> {
    Ok(Event {
        seq: get::<i64>(row, 0)?.unsigned_abs(),
        at: Time(get(row, 1)?),
        task: get::<Option<i64>>(row, 2)?.map(task_id),
        run: get::<Option<i64>>(row, 3)?.map(|id| RunId(id.unsigned_abs())),
        actor: name(get(row, 4)?)?,
        worker: get::<Option<&str>>(row, 5)?.map(name).transpose()?,
        data: decode(get(row, 6)?)?,
    })
}

/// A record, with its key.
pub(super) fn record(row: &Row) -> Result<(String, Stored)> {
    let group = get::<Option<Vec<u8>>>(row, 1)?.map(text).transpose()?;
    let due_at = get::<Option<i64>>(row, 2)?.map(Time);
    Ok((text(get(row, 0)?)?, Stored { group, due_at, doc: get(row, 3)? }))
}

pub(super) fn text(stored: Vec<u8>) -> Result<String> {
    String::from_utf8(stored).map_err(damaged)
}

pub(super) fn task_id(stored: i64) -> TaskId {
    TaskId(stored.unsigned_abs())
}

pub(super) fn name(stored: &str) -> Result<Name> {
    stored.parse().map_err(damaged)
}

pub(super) fn state(stored: &str) -> Result<TaskState> {
    stored.parse().map_err(damaged)
}
