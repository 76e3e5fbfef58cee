//! Writes that have not been sent. Those to one table go as one statement, with an array for each column.

use std::collections::BTreeMap;

use board::store::{Shelf, Stored};

use super::cache::{Cache, ENTRY_BYTES};
use super::columns::{column, digest, group_digest, query, split_key};
use super::connection::Step;
use super::counts::{SeatCounts, TaskCounts};
use super::rows::{EventRow, RunRow, SpecRow, TaskRow};

/// Writes whose order does not matter, but for the last one to each row.
#[derive(Default)]
pub(super) struct Changes {
    tasks: BTreeMap<i64, TaskRow>,
    specs: BTreeMap<i64, SpecRow>,
    links: Vec<(i64, i64)>,
    runs: BTreeMap<i64, RunRow>,
    events: Vec<EventRow>,
    deleted_events: Vec<i64>,
    records: BTreeMap<(Shelf, String), Option<Stored>>,
    census: TaskCounts,
    seats: SeatCounts,
    /// Rows that were written without having been read. The server takes their old values out of the counts.
    unread_tasks: Vec<i64>,
    unread_runs: Vec<i64>,
    /// A queue may have lost its last task.
    emptied: bool,
    /// About how much there is.
    pub bytes: usize,
}

/// Takes the tasks `$1` out of the census.
pub(super) const UNCOUNT_TASKS: &str = "INSERT INTO census
    SELECT -count(*), state, coalesce(queue, ''), '' FROM tasks WHERE id = ANY($1) AND NOT archived GROUP BY 2, 3
    ON CONFLICT (state, digest) DO UPDATE SET tasks = census.tasks + excluded.tasks";

/// Queues are without number, but the rows of the states are kept for their next use.
pub(super) const DROP_EMPTY_QUEUES: &str =
    "DELETE FROM census WHERE tasks = 0 AND state > '' AND digest <> ''";

impl Changes {
    pub fn put_task(&mut self, cache: &mut Cache, row: TaskRow, queue: &str) {
        let old = cache.task(row.id);
        self.census.replace(old.flatten(), &row, queue);
        self.unread_tasks.extend(old.is_none().then_some(row.id));
        self.emptied |= old.is_none();
        let left =
            old.flatten().filter(|old| !old.queue.is_empty()).map(|old| (old.state, old.queue.clone()));
        cache.put_task(row.clone(), queue);
        let count = |key| cache.census.as_ref()?.counts.get(&key).copied();
        self.emptied |= left.is_some_and(|key| count(key).is_none_or(|tasks| tasks <= 0));
        self.bytes += ENTRY_BYTES + row.doc.len() + queue.len();
        self.tasks.insert(row.id, row);
    }

    pub fn put_spec(&mut self, cache: &mut Cache, row: SpecRow) {
        cache.keep_spec(row.task, Some(row.doc.clone()));
        cache.bodies.remove(&row.task);
        self.bytes += ENTRY_BYTES + row.doc.len() + row.body.len();
        self.specs.insert(row.task, row);
    }

    pub fn link(&mut self, cache: &mut Cache, task: i64, prerequisite: i64) {
        cache.link(task, prerequisite);
        self.bytes += ENTRY_BYTES;
        self.links.push((task, prerequisite));
    }

    pub fn put_run(&mut self, cache: &mut Cache, mut row: RunRow) {
        let old = cache.run(row.id);
        row.renewable_from =
            row.renewable_from.and(old.flatten().and_then(|old| old.renewable_from.max(old.due_at)));
        self.seats.replace(old.flatten(), &row);
        self.unread_runs.extend(old.is_none().then_some(row.id));
        cache.put_run(row.clone());
        self.bytes += ENTRY_BYTES + row.doc.len();
        self.runs.insert(row.id, row);
    }

    pub fn append(&mut self, cache: &mut Cache, row: EventRow) {
        cache.highest.iter_mut().for_each(|highest| highest.seq = row.seq);
        self.bytes += ENTRY_BYTES + row.doc.len();
        self.events.push(row);
    }

    pub fn delete_event(&mut self, seq: i64) {
        self.bytes += ENTRY_BYTES;
        self.deleted_events.push(seq);
    }

    pub fn put_record(&mut self, cache: &mut Cache, shelf: Shelf, key: &str, record: Option<&Stored>) {
        cache.put_record(shelf, key, record);
        self.bytes += ENTRY_BYTES + key.len() + record.map_or(0, |record| record.doc.len());
        self.records.insert((shelf, key.to_owned()), record.cloned());
    }

    pub fn steps(&self) -> impl Iterator<Item = Step<'_>> {
        let tasks = [
            (!self.unread_tasks.is_empty()).then(|| query!(UNCOUNT_TASKS, self.unread_tasks.clone())),
            (!self.tasks.is_empty()).then(|| self.tasks()),
            self.census(),
            self.emptied.then(|| query!(DROP_EMPTY_QUEUES)),
            (!self.specs.is_empty()).then(|| self.specs()),
            (!self.links.is_empty()).then(|| self.links()),
        ];
        let runs = [
            (!self.unread_runs.is_empty()).then(|| self.unseat()),
            (!self.runs.is_empty()).then(|| self.runs()),
            self.seats(),
        ];
        let rest = [
            (!self.events.is_empty()).then(|| self.events()),
            (!self.deleted_events.is_empty())
                .then(|| query!("DELETE FROM events WHERE seq = ANY($1)", self.deleted_events.clone())),
            self.records(),
            self.removed_records(),
        ];
        tasks.into_iter().chain(runs).chain(rest).flatten()
    }

    fn tasks(&self) -> Step<'_> {
        let rows = self.tasks.values();
        query!(
            "INSERT INTO tasks SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (id) DO UPDATE
             SET due_at = excluded.due_at, priority = excluded.priority, archived = excluded.archived,
                 state = excluded.state, queue = excluded.queue, worker = excluded.worker, doc = excluded.doc",
            column(&rows, |row| row.id),
            column(&rows, |row| row.due_at),
            column(&rows, |row| row.priority),
            column(&rows, |row| row.archived),
            column(&rows, |row| <&str>::from(row.state)),
            column(&rows, |row| Some(row.queue.as_slice()).filter(|queue| !queue.is_empty())),
            column(&rows, |row| row.worker.as_deref()),
            column(&rows, |row| row.doc.as_str()),
        )
    }

    fn census(&self) -> Option<Step<'_>> {
        let rows = self.census.counts.iter().filter(|(_, change)| **change != 0);
        rows.clone().next()?;
        Some(query!(
            "INSERT INTO census SELECT * FROM unnest($1, $2, $3, $4)
             ON CONFLICT (state, digest) DO UPDATE SET tasks = census.tasks + excluded.tasks",
            column(&rows, |(_, change)| *change),
            column(&rows, |((state, _), _)| <&str>::from(state)),
            column(&rows, |((_, digest), _)| digest.as_slice()),
            column(&rows, |((_, digest), _)| self.census.queue(digest)),
        ))
    }

    fn specs(&self) -> Step<'_> {
        let rows = self.specs.values();
        query!(
            "INSERT INTO specs SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (task) DO UPDATE
             SET profile = excluded.profile, schedule = excluded.schedule, labels = excluded.labels,
                 title = excluded.title, doc = excluded.doc, body = excluded.body",
            column(&rows, |row| row.task),
            column(&rows, |row| row.profile.as_deref()),
            column(&rows, |row| row.schedule.as_deref()),
            column(&rows, |row| row.labels.as_str()),
            column(&rows, |row| row.title.as_str()),
            column(&rows, |row| row.doc.as_str()),
            column(&rows, |row| row.body.as_str()),
        )
    }

    fn links(&self) -> Step<'_> {
        let rows = self.links.iter();
        query!(
            "INSERT INTO links SELECT * FROM unnest($1, $2)",
            column(&rows, |link| link.0),
            column(&rows, |link| link.1)
        )
    }

    fn unseat(&self) -> Step<'_> {
        query!(
            "INSERT INTO seats SELECT -count(*), host, actor FROM runs WHERE id = ANY($1) AND (seated = 1) IS TRUE
             GROUP BY host, actor ON CONFLICT (host, actor) DO UPDATE SET runs = seats.runs + excluded.runs",
            self.unread_runs.clone()
        )
    }

    /// A due time that has moved since its row was read is a heartbeat's, and is not taken back.
    fn runs(&self) -> Step<'_> {
        let rows = self.runs.values();
        query!(
            "INSERT INTO runs SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (id) DO UPDATE
             SET seated = excluded.seated, host = excluded.host, doc = excluded.doc, due_at = CASE
                 WHEN runs.due_at > excluded.due_at AND runs.due_at > $8[array_position($1, runs.id)] THEN runs.due_at
                 ELSE excluded.due_at END",
            column(&rows, |row| row.id),
            column(&rows, |row| row.task),
            column(&rows, |row| row.due_at),
            column(&rows, |row| row.seated),
            column(&rows, |row| row.host.as_str()),
            column(&rows, |row| row.actor.as_str()),
            column(&rows, |row| row.doc.as_str()),
column(&rows, |row| row.renewable_from),
        )
    }

    fn seats(&self) -> Option<Step<'_>> {
        let rows = self.seats.0.iter().filter(|(_, change)| **change != 0);
        rows.clone().next()?;
        Some(query!(
            "INSERT INTO seats SELECT * FROM unnest($1, $2, $3)
             ON CONFLICT (host, actor) DO UPDATE SET runs = seats.runs + excluded.runs",
            column(&rows, |(_, change)| *change),
            column(&rows, |((host, _), _)| host.as_str()),
            column(&rows, |((_, actor), _)| actor.as_str()),
        ))
    }

    fn events(&self) -> Step<'_> {
        let rows = self.events.iter();
        query!(
            "INSERT INTO events SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7)",
            column(&rows, |row| row.seq),
            column(&rows, |row| row.at),
            column(&rows, |row| row.task),
            column(&rows, |row| row.run),
            column(&rows, |row| row.actor.as_str()),
            column(&rows, |row| row.worker.as_deref()),
            column(&rows, |row| row.doc.as_str()),
        )
    }

    fn records(&self) -> Option<Step<'_>> {
        let rows =
            self.records.iter().filter_map(|((shelf, key), record)| Some((*shelf, key, record.as_ref()?)));
        rows.clone().next()?;
        Some(query!(
            "INSERT INTO records SELECT * FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
             ON CONFLICT (shelf, prefix, digest) DO UPDATE
             SET due_at = excluded.due_at, grouped = excluded.grouped, grp = excluded.grp, doc = excluded.doc",
            column(&rows, |(_, _, record)| record.due_at.map(|due| due.0)),
            column(&rows, |(shelf, _, _)| shelf.needs_a_daemon()),
            column(&rows, |(shelf, _, _)| <&str>::from(shelf)),
            column(&rows, |(_, key, _)| split_key(key).0),
            column(&rows, |(_, key, _)| digest(split_key(key).1)),
            column(&rows, |(shelf, _, record)| record.group.as_ref().map(|group| group_digest(shelf, group))),
            column(&rows, |(_, key, _)| split_key(key).1),
            column(&rows, |(_, _, record)| record.group.as_deref().map(str::as_bytes)),
            column(&rows, |(_, _, record)| record.doc.as_str()),
        ))
    }

    fn removed_records(&self) -> Option<Step<'_>> {
        let keys = self.records.iter().filter(|(_, record)| record.is_none()).map(|(key, _)| key);
        keys.clone().next()?;
        Some(query!(
            "DELETE FROM records WHERE ctid = ANY(ARRAY(
                SELECT (SELECT ctid FROM records WHERE (shelf, prefix, digest) = (k.s, k.p, k.d))
                FROM unnest($1, $2, $3) k (s, p, d)))",
            column(&keys, |(shelf, _)| <&str>::from(shelf)),
            column(&keys, |(_, key)| split_key(key).0),
            column(&keys, |(_, key)| digest(split_key(key).1)),
        ))
    }
}
