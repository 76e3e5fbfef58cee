//! The storage interface in SQLite's SQL.

use std::collections::BTreeSet;

use board::store::{
    Census, Changes, Deletion, EventQuery, EventSearch, ReadStore, RecordQuery, RunQuery, Seats, Shelf,
    Store, Stored, TaskQuery, decode, encode, seated,
};
use board::{Event, HostId, Name, Queue, Result, Run, RunId, Task, TaskId, TaskState, Time};
use rusqlite::{Row, params};

use super::Sqlite;
use super::errors::{failure, get};
use super::rows::{event, in_state, linked, name, select_tasks, signed, state, task, text};

macro_rules! select_events {
    ($rest:literal) => {
        concat!("SELECT seq, at, actor, task, run, worker, doc FROM events ", $rest)
    };
}

/// The condition of the index `events_of_trouble`, which a query must repeat.
const TROUBLE: &str = "substr(doc, 10, 6) IN ('failed', 'expire', 'reject', 'run_bl', 'networ')";

macro_rules! next_id {
    ($row:literal) => {
        concat!(
            "SELECT 1 + max(coalesce((SELECT max(id) FROM ",
            $row,
            "s), 0), ",
            "coalesce((SELECT doc + 0 FROM records WHERE shelf = 'counter' AND key = '",
            $row,
            "'), 0))"
        )
    };
}

impl ReadStore for Sqlite {
    fn next_task_id(&self) -> Result<TaskId> {
        self.one(next_id!("task"), []).map(TaskId)
    }

    fn tasks(&self, query: &TaskQuery<'_>) -> Result<Vec<Task>> {
        match *query {
            TaskQuery::Id(id) => self.all(select_tasks!("WHERE t.id = ?"), [signed(id.0)], task),
            TaskQuery::Head(queue) => self.all(
                select_tasks!("WHERE t.queue = ? ORDER BY t.priority DESC, t.id LIMIT 1"),
                [encode(queue)?],
                task,
            ),
            TaskQuery::Due(by) => {
                self.all(select_tasks!("WHERE t.due_at <= ? ORDER BY t.due_at, t.id"), [by.0], task)
            }
            TaskQuery::Newest(filter) => self.newest(filter),
            TaskQuery::Page { after, limit } => self.all(
                select_tasks!("WHERE t.id > ? ORDER BY t.id LIMIT ?"),
                [signed(after.0), signed(limit)],
                task,
            ),
        }
    }

    fn ids_in(&self, state: TaskState) -> Result<Vec<TaskId>> {
        self.all(&format!("SELECT id FROM tasks t WHERE {} ORDER BY id", in_state(state)), [], |row| {
            Ok(TaskId(get(row, 0)?))
        })
    }

    fn body(&self, task: TaskId) -> Result<String> {
        self.one("SELECT body FROM specs WHERE task = ?", [task.0])
    }

    fn census(&self) -> Result<Census> {
        let rows = self.all("SELECT state, queue, tasks FROM census", [], |row| {
            let queue = Some(text(row, 1)?).filter(|queue| !queue.is_empty()).map(decode).transpose()?;
            Ok((state(row, 0)?, queue, get::<u64>(row, 2)?))
        })?;
        Ok(Census::of(rows))
    }

    fn census_of(&self, queues: &BTreeSet<Queue>) -> Result<Census> {
        self.count_tasks_of(queues)
    }

    fn last_change(&self) -> Result<Option<u64>> {
        self.end_of_journal()
    }

    fn changes_after(&self, last: u64) -> Result<Option<Changes>> {
        self.journal_after(last)
    }

    fn prerequisites(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>> {
        let sql = "SELECT id, state FROM links CROSS JOIN tasks ON id = prerequisite WHERE task = ? ORDER BY prerequisite";
        self.all(sql, [task.0], linked)
    }

    fn dependents(&self, task: TaskId) -> Result<Vec<(TaskId, TaskState)>> {
        self.all(
            "SELECT id, state FROM links CROSS JOIN tasks ON id = task WHERE prerequisite = ? ORDER BY task",
            [task.0],
            linked,
        )
    }

    fn next_run_id(&self) -> Result<RunId> {
        self.one(next_id!("run"), []).map(RunId)
    }

    fn runs(&self, query: &RunQuery) -> Result<Vec<Run>> {
        let run = |row: &Row<'_>| decode::<Run>(text(row, 0)?);
        let mut runs = match *query {
            RunQuery::Id(id) => self.all("SELECT doc FROM runs WHERE id = ?", [signed(id.0)], run),
            RunQuery::Of { task, last } => self.all(
                "SELECT doc FROM runs WHERE task = ? ORDER BY id DESC LIMIT ?",
                params![task.0, signed(last)],
                run,
            ),
            RunQuery::Before { run: id, last } => self.all(
                "SELECT doc FROM runs WHERE id < ? ORDER BY id DESC LIMIT ?",
                [signed(id.0), signed(last)],
                run,
            ),
            RunQuery::Open => self.all("SELECT doc FROM runs WHERE seated IS NOT NULL", [], run),
            RunQuery::Seated(host) => {
                self.all("SELECT doc FROM runs WHERE seated = 1 AND host IS ?", [host_column(host)], run)
            }
            RunQuery::Due(host, by) => self.all(
                "SELECT doc FROM runs WHERE seated = 1 AND host IS ? AND due_at <= ?",
                params![host_column(host), by.0],
                run,
            ),
            RunQuery::Lapsed(by) => {
                self.all("SELECT doc FROM runs WHERE seated = 0 AND due_at <= ?", [by.0], run)
            }
            RunQuery::Unseated(actor) => {
                self.all("SELECT doc FROM runs WHERE seated = 0 AND actor = ?", [actor.as_str()], run)
            }
            RunQuery::Resumable => self.all("SELECT doc FROM runs WHERE seated = 2", [], run),
        }?;
        runs.sort_by_key(|run| run.id);
        Ok(runs)
    }

    fn seats(&self, host: Option<HostId>) -> Result<Seats> {
        let rows = self.all(
            "SELECT host, actor, count(*), min(due_at) FROM runs WHERE seated = 1 GROUP BY host, actor",
            [],
            |row| {
                let on = get::<Option<i64>>(row, 0)?.map(|id| HostId(id.cast_unsigned()));
                Ok((on, name(get(row, 1)?)?, get::<u32>(row, 2)?, get::<Option<i64>>(row, 3)?))
            },
        )?;
        let next_due = rows.iter().filter(|row| row.0 == host).filter_map(|row| row.3).min().map(Time);
        let mut seats = Seats { next_due, ..Seats::default() };
        rows.iter().for_each(|(on, actor, taken, _)| seats.add(*on, actor, *taken));
        Ok(seats)
    }

    fn events(&self, query: &EventQuery) -> Result<Vec<Event>> {
        let (after, limit) = (signed(query.after), signed(query.limit));
        match query.task {
            None => self.all(select_events!("WHERE seq > ? ORDER BY seq LIMIT ?"), [after, limit], event),
            Some(task) => self.all(
                select_events!("WHERE task = ? AND seq > ? ORDER BY seq LIMIT ?"),
                [signed(task.0), after, limit],
                event,
            ),
        }
    }

    fn find_events(&self, search: &EventSearch<'_>) -> Result<Vec<Event>> {
        let is_trouble =
            |kind: &&str| kind.get(..6).is_some_and(|start| TROUBLE.contains(&format!("'{start}'")));
        let walk = match search.task {
            Some(_) => "WHERE task = ?1".into(),
            None if self.is_migrated() && search.kinds.iter().all(is_trouble) => {
                format!("INDEXED BY events_of_trouble WHERE ?1 IS NULL AND {TROUBLE}")
            }
            None => "WHERE ?1 IS NULL".into(),
        };
        let sql = format!(
            "{} {walk} AND seq > ?2 AND seq < ?3 AND (?4 IS NULL OR worker = ?4)
               AND doc ->> 'kind' IN (SELECT value FROM json_each(?5)) ORDER BY seq DESC LIMIT ?6",
            select_events!("")
        );
        let EventSearch { kinds, after, before, task, worker, limit } = *search;
        let (task, worker) = (task.map(|task| signed(task.0)), worker.map(Name::as_str));
        self.all(
            &sql,
            params![task, signed(after), signed(before), worker, encode(&kinds)?, signed(limit)],
            event,
        )
    }

    fn last_seq(&self) -> Result<u64> {
        self.one("SELECT coalesce(max(seq), 0) FROM events", [])
    }

    fn documents(&self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>> {
        let (daemons, shelf): (_, &str) = (shelf.needs_a_daemon(), shelf.into());
        let doc = |row: &Row<'_>| get(row, 0);
        match query {
            RecordQuery::Key(key) => {
                self.all("SELECT doc FROM records WHERE shelf = ? AND key = ?", [shelf, key], doc)
            }
            RecordQuery::Group(group) => self.all(
                "SELECT doc FROM records WHERE shelf = ? AND grp = ? ORDER BY key",
                [shelf, group],
                doc,
            ),
            RecordQuery::Due(by) => self.all(
                "SELECT doc FROM records INDEXED BY records_due WHERE daemons = ? AND due_at <= ? AND shelf = ? ORDER BY key",
                params![daemons, by.0, shelf],
                doc,
            ),
            RecordQuery::Page { after, limit } => self.all(
                "SELECT doc FROM records WHERE shelf = ? AND key > ? ORDER BY key LIMIT ?",
                params![shelf, after, signed(limit)],
                doc,
            ),
            RecordQuery::All => {
                self.all("SELECT doc FROM records WHERE shelf = ? ORDER BY key", [shelf], doc)
            }
        }
    }

    fn stored(&self, shelf: Shelf, after: Option<&str>, limit: usize) -> Result<Vec<(String, Stored)>> {
        self.all(
            "SELECT key, grp, due_at, doc FROM records
             WHERE shelf = ?1 AND key >= coalesce(?2, '') AND key IS NOT ?2 ORDER BY key LIMIT ?3",
            params![<&str>::from(shelf), after, signed(limit)],
            |row| {
                let due_at = get::<Option<i64>>(row, 2)?.map(Time);
                Ok((get(row, 0)?, Stored { group: get(row, 1)?, due_at, doc: get(row, 3)? }))
            },
        )
    }

    fn soonest(&self, shelf: Shelf) -> Result<Option<(String, Time)>> {
        let sql = "SELECT key, due_at FROM records INDEXED BY records_due
                   WHERE daemons = 1 AND due_at IS NOT NULL AND shelf = ? ORDER BY due_at, key LIMIT 1";
        Ok(self.all(sql, [<&str>::from(shelf)], |row| Ok((get(row, 0)?, Time(get(row, 1)?))))?.pop())
    }

    fn next_due(&self) -> Result<Option<Time>> {
        let sql = "SELECT min(due_at) FROM tasks WHERE due_at IS NOT NULL
                   UNION ALL SELECT min(due_at) FROM runs WHERE seated = 0
                   UNION ALL SELECT min(due_at) FROM records WHERE daemons = 0 AND due_at IS NOT NULL";
        Ok(self.all(sql, [], |row| get::<Option<i64>>(row, 0))?.into_iter().flatten().min().map(Time))
    }
}

impl Store for Sqlite {
    fn begin_read(&self) -> Result<()> {
        self.require_in_place()?;
        self.execute("BEGIN", [])?;
        // A newer release may have migrated the board since it was opened.
        self.version().map(drop).inspect_err(|_| self.finish())
    }

    fn begin_write(&self, max_wait: Option<std::time::Duration>) -> Result<()> {
        self.enter(max_wait)?;
        self.require_in_place()
            .and_then(|()| {
                self.connection.busy_timeout(max_wait.unwrap_or(self.max_wait)).map_err(failure)?;
                let begun = self.execute("BEGIN IMMEDIATE", []);
                self.connection.busy_timeout(self.max_wait).map_err(failure)?;
                begun
            })
            .and_then(|_| self.sync_folder())
            .and_then(|()| self.version())
            .map(drop)
            .inspect_err(|_| self.finish())
    }

    fn commit(&self) -> Result<()> {
        let committed = self.execute("COMMIT", []);
        self.finish();
        committed
    }

    fn rollback(&self) {
        self.finish();
    }

    fn is_in_place(&self) -> bool {
        self.require_in_place().is_ok()
    }

    fn rescue(&self, to: &std::path::Path) -> Result<bool> {
        self.save_what_is_open(to)
    }

    fn begin_savepoint(&self) -> Result<()> {
        self.execute("SAVEPOINT part", [])
    }

    fn end_savepoint(&self, keep: bool) -> Result<()> {
        if !keep {
            self.execute("ROLLBACK TO part", [])?;
        }
        self.execute("RELEASE part", [])
    }

    fn put_task(&self, task: &Task) -> Result<()> {
        let queue = task.counted_in().map(|queue| encode(&queue)).transpose()?;
        let (state, due_at): (&str, _) = (task.state.into(), task.due_at().map(|due| due.0));
        self.execute(
            "INSERT INTO tasks VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (id) DO UPDATE
             SET state = ?2, queue = ?3, priority = ?4, due_at = ?5, archived = ?6, doc = ?7",
            params![task.id.0, state, queue, task.spec.priority, due_at, task.archived, encode(task)?],
        )
    }

    fn put_spec(&self, task: &Task, body: &str) -> Result<()> {
        self.index_text(task, body)?;
        self.execute(
            "INSERT OR REPLACE INTO specs VALUES (?, ?, ?)",
            params![task.id.0, encode(&task.spec)?, body],
        )
    }

    fn link(&self, task: TaskId, prerequisite: TaskId) -> Result<()> {
        self.execute("INSERT INTO links VALUES (?, ?)", [task.0, prerequisite.0])
    }

    fn put_run(&self, run: &Run) -> Result<()> {
        self.execute(
            "INSERT INTO runs VALUES (?1, ?2, ?3, ?7, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE SET host = ?7, seated = ?4, due_at = ?5, doc = ?6",
            params![run.id.0, run.task.0, run.seat_holder().as_str(), seated(run), run.due_at().map(|due| due.0), encode(run)?, host_column(run.place.host_id)],
        )
    }

    fn append(&self, event: &Event) -> Result<()> {
        board::store::format::admit(event, || self.version())?;
        let (task, run) = (event.task.map(|task| task.0), event.run.map(|run| run.0));
        let worker = event.worker.as_ref().map(Name::as_str);
        let own = event.seq > 0 && event.seq > self.last_seq()?;
        self.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![
                own.then_some(event.seq),
                event.at.0,
                event.actor.as_str(),
                task,
                run,
                worker,
                encode(&event.data)?
            ],
        )
    }

    fn put_record(&self, shelf: Shelf, key: &str, record: Option<&Stored>) -> Result<()> {
        if shelf == Shelf::Profile {
            self.journal_profile(key)?;
        }
        let (daemons, shelf): (_, &str) = (shelf.needs_a_daemon(), shelf.into());
        match record {
            Some(Stored { group, due_at, doc }) => self.execute(
                "INSERT INTO records VALUES (?1, ?2, ?3, ?4, ?6, ?5) ON CONFLICT DO UPDATE SET grp = ?3, due_at = ?4, doc = ?5",
                params![shelf, key, group, due_at.map(|due| due.0), doc, daemons],
            ),
            None => self.execute("DELETE FROM records WHERE shelf = ? AND key = ?", [shelf, key]),
        }
    }

    fn delete(&self, what: Deletion) -> Result<()> {
        self.delete_rows(what)
    }

    fn clear(&self) -> Result<()> {
        self.delete_all()
    }
}

fn host_column(host: Option<HostId>) -> Option<i64> {
    host.map(|id| id.0.cast_signed())
}
