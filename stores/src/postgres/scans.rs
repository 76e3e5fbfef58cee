//! The reads that go to the server each time. The tasks and the runs that they find are cached.
//!
//! Where one index must be chosen over another, the query asks for that index's whole order, and bounds its
//! first column from both sides, since with `=` the planner would leave that column out of the order.

use std::collections::BTreeSet;

use board::store::{EventQuery, EventSearch, RunQuery, Shelf, Stored, TaskFilter, TaskQuery};
use board::{Event, Name, Result, Run, Search, Task, TaskId, TaskState, Time};
use tokio_postgres::Row;

use super::columns::{get, host_column, label_lines, only, query, signed, split_key};
use super::connection::Step;
use super::fetches::{keep_runs, keep_tasks};
use super::rows::{event, record, select_records, select_runs, select_tasks, task_id};
use super::session::ExpectedWait;
use super::transaction::Client;

const FEW_CANDIDATES: usize = 500;

/// The spec is looked at only if the filter is about it.
macro_rules! newest {
    ($walk:literal, $order:literal) => {
        select_tasks!(
            " FROM tasks t WHERE ",
            $walk,
            " AND ($3 OR NOT archived) AND (NOT $4 OR (
                SELECT ($5 IS NULL OR coalesce(s.profile, t.worker) = $5) AND ($6 IS NULL OR s.schedule = $6)
                   AND string_to_array(s.labels, chr(10)) @> $7
                   AND (t.id = $10 OR NOT EXISTS (SELECT FROM unnest($8) part
                       WHERE strpos(lower(s.doc COLLATE \"C\"), part) = 0 AND strpos(lower(s.body), part) = 0))
                FROM specs s WHERE s.task = t.id)) ORDER BY ",
            $order,
            " LIMIT $9"
        )
    };
}

/// An event's document starts with its kind. It is not read as JSON, which here may not hold a NUL.
macro_rules! find_events {
    ($walk:literal, $order:literal) => {
        concat!(
            "SELECT seq, at, task, run, actor, worker, doc FROM events WHERE ",
            $walk,
            " AND seq > $2 AND ($4 IS NULL OR worker = $4) AND split_part(doc, '\"', 4) = ANY($5) ORDER BY ",
            $order,
            " LIMIT $6"
        )
    };
}

impl Client {
    fn scan(&mut self, wait: ExpectedWait, step: Step<'_>) -> Result<Vec<Row>> {
        Ok(self.ask(wait, vec![step])?.pop().unwrap_or_default())
    }

    pub fn tasks(&mut self, query: &TaskQuery<'_>) -> Result<Vec<Task>> {
        let step = match *query {
            TaskQuery::Id(id) => return Ok(Vec::from_iter(self.task(signed(id.0))?)),
            TaskQuery::Head(queue) => return Ok(Vec::from_iter(self.head(queue)?)),
            TaskQuery::Newest(filter) => return self.newest(filter),
            TaskQuery::Due(by) => {
                query!(select_tasks!(" FROM tasks t WHERE due_at <= $1 ORDER BY due_at, id"), by.0)
            }
            TaskQuery::Page { after, limit } => query!(
                select_tasks!(" FROM tasks t WHERE id > $1 ORDER BY id LIMIT $2"),
                signed(after.0),
                signed(limit)
            ),
        };
        let rows = self.scan(ExpectedWait::Quick, step)?;
        let ids = keep_tasks(&mut self.cache, &rows)?;
        self.listed(ids)
    }

    fn listed(&mut self, ids: Vec<i64>) -> Result<Vec<Task>> {
        self.prefetcher.follow(ids.iter().copied());
        ids.into_iter().filter_map(|id| self.task(id).transpose()).collect()
    }

    /// One query for each state, so that each can walk an index newest first and stop at the limit.
    fn newest(&mut self, filter: &TaskFilter) -> Result<Vec<Task>> {
        let TaskFilter { states, profile, labels, schedule, search, with_archived, before, limit } = filter;
        let (labels, parts) =
            (label_lines(labels)?, search.as_ref().map(Search::ascii_parts).unwrap_or_default());
        let narrowed = profile.is_some() || schedule.is_some() || search.is_some() || !labels.is_empty();
        let candidates = search.as_ref().map(|search| self.candidates(search)).transpose()?.flatten();
        let step = |state: Option<TaskState>| {
            let sql = if candidates.is_some() {
                newest!("id = ANY($11) AND id + 0 < $2 AND ($1 IS NULL OR state || '' = $1)", "id DESC")
            } else if state.is_none_or(|state| state == TaskState::Done) {
                newest!("id < $2 AND ($1 IS NULL OR state = $1)", "id DESC")
            } else {
                newest!("state <> 'done' AND state >= $1 AND (state, id) < ($1, $2)", "state DESC, id DESC")
            };
            query!(
                sql,
                state.map(<&str>::from),
                before.map_or(i64::MAX, |task| signed(task.0)),
                *with_archived,
                narrowed,
                profile.as_ref().map(Name::as_str),
                schedule.as_ref().map(Name::as_str),
                labels.clone(),
                parts.clone(),
                signed(*limit),
                search.as_ref().and_then(Search::id).map(|task| signed(task.0)),
                candidates.clone(),
            )
        };
        let wanted = TaskState::ALL.iter().filter(|state| states.contains(state)).copied().map(Some);
        let steps = wanted.chain(states.is_empty().then_some(None)).map(step).collect();
        let mut ids = Vec::new();
        for rows in self.ask(ExpectedWait::Slow, steps)? {
            ids.extend(keep_tasks(&mut self.cache, &rows)?);
        }
        ids.sort_unstable_by(|a, b| b.cmp(a));
        ids.truncate(*limit);
        self.listed(ids)
    }

    /// The only tasks that `search` can find, if the text index knows them and they are few. If they are many, a walk from
    /// the newest soon has enough.
    fn candidates(&mut self, search: &Search) -> Result<Option<Vec<i64>>> {
        let has_a_trigram =
            |part: &String| part.as_bytes().windows(3).any(|it| it.iter().all(u8::is_ascii_alphanumeric));
        let parts = search.ascii_parts().into_iter().filter(has_a_trigram);
        let mut patterns: Vec<_> =
            parts.map(|part| format!("%{}%", part.replace('%', r"\%").replace('_', r"\_"))).collect();
        patterns.sort_by_key(|pattern| std::cmp::Reverse(pattern.len()));
        let has_index = query!("SELECT to_regclass('specs_searched') IS NOT NULL");
        if patterns.is_empty() || !get::<bool>(only(&self.scan(ExpectedWait::Quick, has_index)?)?, 0)? {
            return Ok(None);
        }
        let [first, second, third] = [0, 1, 2].map(|nth| patterns[nth % patterns.len()].as_str());
        let find = query!(
            "SELECT task FROM specs WHERE searched(title, doc, body) LIKE $1 AND searched(title, doc, body) LIKE $2
             AND searched(title, doc, body) LIKE $3 LIMIT $4",
            first,
            second,
            third,
            signed(FEW_CANDIDATES)
        );
        // This index has no other kind of scan.
        let bitmaps = |on: &str| Step::Script(format!("SET LOCAL enable_bitmapscan = {on}").into());
        let found = self.ask(ExpectedWait::Slow, vec![bitmaps("on"), find, bitmaps("off")])?.swap_remove(1);
        let ids = found.iter().map(|row| get(row, 0)).chain(search.id().map(|task| Ok(signed(task.0))));
        (found.len() < FEW_CANDIDATES).then(|| ids.collect()).transpose()
    }

    pub fn ids_in(&mut self, state: TaskState) -> Result<Vec<TaskId>> {
        let sql = if state == TaskState::Done {
            "SELECT id FROM tasks WHERE state = $1 ORDER BY id"
        } else {
            "SELECT id FROM tasks WHERE state <> 'done' AND state BETWEEN $1 AND $1 ORDER BY state, id"
        };
        let rows = self.scan(ExpectedWait::Slow, query!(sql, <&str>::from(state)))?;
        let ids = rows.iter().map(|row| get(row, 0)).collect::<Result<Vec<i64>>>()?;
        self.prefetcher.follow(ids.iter().copied());
        Ok(ids.into_iter().map(task_id).collect())
    }

    pub fn runs(&mut self, query: &RunQuery) -> Result<Vec<Run>> {
        let step = match *query {
            RunQuery::Id(id) => return Ok(Vec::from_iter(self.run(signed(id.0))?)),
            RunQuery::Resumable => return self.resumable(),
            RunQuery::Of { task, last } if let Some(ids) = self.cache.runs_of.get(&signed(task.0)) => {
                return self.these_runs(ids.clone().into_iter().skip(ids.len().saturating_sub(last)));
            }
            // A task has few runs, so they are sorted, and not sought among all by id.
            RunQuery::Of { task, last } => {
                query!(
                    select_runs!("WHERE task = $1 ORDER BY id + 0 DESC LIMIT $2"),
                    signed(task.0),
                    signed(last)
                )
            }
            RunQuery::Before { run, last } => {
                query!(select_runs!("WHERE id < $1 ORDER BY id DESC LIMIT $2"), signed(run.0), signed(last))
            }
            RunQuery::Open => query!(select_runs!("WHERE seated IS NOT NULL")),
            RunQuery::Seated(host) => {
                query!(select_runs!("WHERE seated = 1 AND host = $1"), host_column(host))
            }
            RunQuery::Due(host, by) => {
                query!(
                    select_runs!("WHERE seated = 1 AND host = $1 AND due_at <= $2"),
                    host_column(host),
                    by.0
                )
            }
            RunQuery::Unseated(actor) => {
                query!(select_runs!("WHERE seated = 0 AND actor = $1"), actor.as_str())
            }
            RunQuery::Lapsed(by) => {
                query!(select_runs!("WHERE seated = 0 AND host = '' AND due_at <= $1"), by.0)
            }
        };
        let rows = self.scan(ExpectedWait::Quick, step)?;
        let tasks = rows.iter().map(|row| get(row, 1)).collect::<Result<BTreeSet<i64>>>()?;
        if tasks.len() > 1 {
            self.prefetcher.follow(tasks.into_iter());
        }
        let ids = keep_runs(&mut self.cache, &rows)?;
        self.these_runs(ids)
    }

    pub fn events(&mut self, query: &EventQuery) -> Result<Vec<Event>> {
        let (after, limit) = (signed(query.after), signed(query.limit));
        let step = match query.task {
            _ if self.cache.highest.is_some_and(|highest| highest.seq <= after) => return Ok(Vec::new()),
            None => query!(
                "SELECT seq, at, task, run, actor, worker, doc FROM events WHERE seq > $1 ORDER BY seq LIMIT $2",
                after,
                limit
            ),
            Some(task) => query!(
                "SELECT seq, at, task, run, actor, worker, doc FROM events
                 WHERE (task, seq) > ($1, $2) AND task <= $1 ORDER BY task, seq LIMIT $3",
                signed(task.0),
                after,
                limit
            ),
        };
        self.scan(ExpectedWait::Quick, step)?.iter().map(event).collect()
    }

    pub fn find_events(&mut self, search: &EventSearch<'_>) -> Result<Vec<Event>> {
        let sql = match search.task {
            Some(_) => {
                find_events!("task BETWEEN $1 AND $1 AND (task, seq) < ($1, $3)", "task DESC, seq DESC")
            }
            None => find_events!("$1 IS NULL AND seq < $3", "seq DESC"),
        };
        let EventSearch { kinds, after, before, task, worker, limit } = *search;
        let (task, worker) = (task.map(|task| signed(task.0)), worker.map(Name::as_str));
        let step = query!(sql, task, signed(after), signed(before), worker, kinds.to_vec(), signed(limit));
        self.scan(ExpectedWait::Slow, step)?.iter().map(event).collect()
    }

    pub fn due_records(&mut self, shelf: Shelf, by: Time) -> Result<Vec<String>> {
        let sql = select_records!("WHERE daemons = $1 AND due_at <= $2 AND shelf || '' = $3");
        let rows =
            self.scan(ExpectedWait::Quick, query!(sql, shelf.needs_a_daemon(), by.0, <&str>::from(shelf)))?;
        let mut records = rows.iter().map(record).collect::<Result<Vec<_>>>()?;
        records.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        Ok(records.into_iter().map(|(_, record)| record.doc).collect())
    }

    pub fn stored(
        &mut self,
        shelf: Shelf,
        after: Option<&str>,
        limit: usize,
    ) -> Result<Vec<(String, Stored)>> {
        let sql = select_records!(
            "WHERE shelf = $1 AND prefix >= $2 AND ($3 IS NULL OR prefix > $2 OR rest > $3) ORDER BY prefix, rest LIMIT $4"
        );
        let (prefix, rest) = after.map(split_key).unzip();
        let step = query!(sql, <&str>::from(shelf), prefix.unwrap_or_default(), rest, signed(limit));
        self.scan(ExpectedWait::Quick, step)?.iter().map(record).collect()
    }
}
