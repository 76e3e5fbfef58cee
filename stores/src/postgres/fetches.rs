//! The reads that fill the cache. Any number of them take one round trip.

use std::collections::{BTreeSet, HashMap};

use board::store::{Shelf, damaged};
use board::{Result, Time};
use tokio_postgres::Row;

use super::cache::{Cache, ENTRY_BYTES, Highest, LinkDirection};
use super::columns::{Digest, column, digest, get, group_digest, only, query, split_key};
use super::connection::Step;
use super::counts::{SeatCounts, TaskCounts};
use super::index_prefix::IndexPrefix;
use super::rows::{RunRow, TaskRow, record, select_records, select_runs, select_tasks, state, text};

pub(super) enum Fetch {
    /// The highest ids and what is due next, with the format, the time and the number of the last commit.
    Summary,
    Tasks(Vec<i64>),
    /// The tasks of these runs, and whether each has dependents.
    TasksOfRuns(Vec<i64>),
    /// Some of the tasks that come after this one.
    TasksAfter(i64),
    /// The body of one task, and the short ones of these.
    Bodies(i64, Vec<i64>),
    Links(LinkDirection, Vec<i64>),
    /// So many tasks from the front of each queue.
    Queues(Vec<Digest>, i64),
    Census,
    Runs(Vec<i64>),
    /// The runs of a task, if it has few.
    RunsOf(i64),
    Resumable,
    Seats,
    /// So many of a host's earliest due times.
    Dues(String, i64),
    Shelves(Vec<Shelf>),
    Keys(Vec<(Shelf, String)>),
    Group(Shelf, String),
    /// The agent that has this run.
    AgentOfRun(i64),
    Soonest(Shelf),
}

const FEW_RUNS: i64 = 8;

const SUMMARY: &str = "SELECT
    coalesce((SELECT id FROM tasks ORDER BY id DESC LIMIT 1), 0),
    coalesce((SELECT id FROM runs ORDER BY id DESC LIMIT 1), 0),
    coalesce((SELECT seq FROM events ORDER BY seq DESC LIMIT 1), 0),
    least(
        (SELECT due_at FROM tasks WHERE due_at IS NOT NULL ORDER BY due_at LIMIT 1),
        (SELECT due_at FROM runs WHERE seated = 0 AND host = '' ORDER BY due_at LIMIT 1),
        (SELECT due_at FROM records WHERE NOT daemons AND due_at IS NOT NULL ORDER BY daemons, due_at LIMIT 1)),
    (SELECT version FROM board_format),
    floor(date_part('epoch', clock_timestamp()) * 1000)::bigint,
    coalesce((SELECT number FROM commits ORDER BY number DESC LIMIT 1), 0),
    (SELECT prefix FROM records WHERE NOT daemons AND due_at IS NOT NULL ORDER BY daemons, due_at LIMIT 1)";

impl Fetch {
    /// There are no joins here: with only look-ups to choose from, the planner cannot choose badly.
    pub fn step(&self) -> Step<'_> {
        match self {
            Self::Summary => query!(SUMMARY),
            Self::Tasks(ids) => query!(select_tasks!(" FROM tasks t WHERE id = ANY($1)"), ids.clone()),
            Self::TasksOfRuns(ids) => query!(
                select_tasks!(
                    ", (SELECT task FROM links WHERE prerequisite = t.id LIMIT 1) FROM tasks t
                     WHERE id = ANY(ARRAY(SELECT task FROM runs WHERE id = ANY($1)))"
                ),
                ids.clone()
            ),
            Self::TasksAfter(id) => query!(
                select_tasks!(
                    " FROM tasks t
                     WHERE id = ANY(ARRAY(SELECT task FROM links WHERE prerequisite = $1 LIMIT 32))"
                ),
                *id
            ),
            Self::Bodies(id, ids) => query!(
                "SELECT task, body FROM specs WHERE task = ANY($2) AND (task + 0 = $1 OR octet_length(body) < 16384)",
                *id,
                ids.clone()
            ),
            Self::Links(LinkDirection::Prerequisites, ids) => query!(
                "SELECT task, prerequisite, (SELECT state FROM tasks WHERE id = prerequisite)
                 FROM links WHERE task = ANY($1)",
                ids.clone()
            ),
            Self::Links(LinkDirection::Dependents, ids) => query!(
                "SELECT prerequisite, task, (SELECT state FROM tasks WHERE id = task)
                 FROM links WHERE prerequisite = ANY($1)",
                ids.clone()
            ),
            Self::Queues(queues, depth) => query!(
                select_tasks!(
                    " FROM unnest($1) q, LATERAL (
                        SELECT * FROM tasks WHERE queue = q ORDER BY priority DESC, id LIMIT $2) t"
                ),
                queues.clone(),
                *depth
            ),
            Self::Census => {
                query!("SELECT state, digest, queue, tasks FROM census WHERE tasks > 0 ORDER BY state")
            }
            Self::Runs(ids) => query!(select_runs!("WHERE id = ANY($1)"), ids.clone()),
            Self::RunsOf(task) => query!(select_runs!("WHERE task = $1 LIMIT $2"), *task, FEW_RUNS),
            Self::Resumable => query!(select_runs!("WHERE seated = 2")),
            Self::Seats => query!("SELECT host, actor, runs FROM seats WHERE runs > 0 ORDER BY host"),
            Self::Dues(host, depth) => query!(
                "SELECT due_at, id FROM runs WHERE seated = 1 AND host = $1 AND due_at IS NOT NULL
                 ORDER BY due_at, id LIMIT $2",
                host.as_str(),
                *depth
            ),
            Self::Shelves(shelves) => {
                query!(select_records!("WHERE shelf = ANY($1)"), column(&shelves.iter(), <&str>::from))
            }
            Self::Keys(keys) => query!(
                select_records!(
                    "WHERE ctid = ANY(ARRAY(
                        SELECT (SELECT ctid FROM records WHERE (shelf, prefix, digest) = (k.s, k.p, k.d))
                        FROM unnest($1, $2, $3) k (s, p, d)))"
                ),
                column(&keys.iter(), |(shelf, _)| <&str>::from(shelf)),
                column(&keys.iter(), |(_, key)| split_key(key).0),
                column(&keys.iter(), |(_, key)| digest(split_key(key).1)),
            ),
            Self::Group(shelf, group) => {
                query!(select_records!("WHERE grouped = $1"), group_digest(*shelf, group))
            }
            Self::AgentOfRun(id) => query!(
                select_records!(
                    "WHERE shelf = 'agent'
                     AND prefix = (SELECT convert_to(actor, 'UTF8') FROM runs WHERE id = $1)"
                ),
                *id
            ),
            Self::Soonest(shelf) => query!(
                "SELECT prefix || rest, due_at FROM records
                 WHERE daemons AND due_at IS NOT NULL AND shelf || '' = $1
                 ORDER BY daemons, due_at, prefix, rest LIMIT 1",
                <&str>::from(shelf)
            ),
        }
    }

    /// Takes in the answer, which must come after all of the transaction's writes.
    pub fn fill(self, cache: &mut Cache, rows: &[Row]) -> Result<()> {
        match self {
            Self::Summary => {
                let row = only(rows)?;
                cache.highest = Some(Highest { task: get(row, 0)?, run: get(row, 1)?, seq: get(row, 2)? });
                (cache.next_due, cache.first_due_key) = (Some(get(row, 3)?), get(row, 7)?);
            }
            Self::Tasks(ids) => {
                cache.bytes += ids.len() * ENTRY_BYTES;
                cache.tasks.extend(ids.into_iter().map(|id| (id, None)));
                keep_tasks(cache, rows)?;
            }
            Self::TasksOfRuns(_) => {
                for (id, row) in keep_tasks(cache, rows)?.into_iter().zip(rows) {
                    if get::<Option<i64>>(row, 9)?.is_none() {
                        cache.links.insert((LinkDirection::Dependents, id), Vec::new());
                    }
                }
            }
            Self::TasksAfter(_) => drop(keep_tasks(cache, rows)?),
            Self::Bodies(..) => {
                for row in rows {
                    let body: String = get(row, 1)?;
                    cache.bytes += ENTRY_BYTES + body.len();
                    cache.bodies.insert(get(row, 0)?, body);
                }
            }
            Self::Links(direction, ids) => keep_links(cache, direction, &ids, rows)?,
            Self::Queues(queues, depth) => keep_queues(cache, queues, depth, rows)?,
            Self::Census => {
                let mut census = TaskCounts::default();
                for row in rows {
                    census.counts.insert((state(get(row, 0)?)?, get(row, 1)?), get(row, 3)?);
                    census.queues.insert(get(row, 1)?, get(row, 2)?);
                }
                cache.census = Some(census);
            }
            Self::Runs(ids) => {
                cache.bytes += ids.len() * ENTRY_BYTES;
                cache.runs.extend(ids.into_iter().map(|id| (id, None)));
                keep_runs(cache, rows)?;
            }
            Self::RunsOf(task) => {
                let runs = keep_runs(cache, rows)?;
                cache.runs_of.extend(((runs.len() as i64) < FEW_RUNS).then_some((task, runs)));
            }
            Self::Resumable => cache.resumable = Some(keep_runs(cache, rows)?),
            Self::Seats => {
                let counts = rows.iter().map(|row| Ok(((get(row, 0)?, get(row, 1)?), get(row, 2)?)));
                cache.seats = Some(SeatCounts(counts.collect::<Result<_>>()?));
            }
            Self::Dues(host, depth) => {
                let places = rows.iter().map(|row| Ok((get(row, 0)?, get(row, 1)?)));
                cache.dues.insert(host, IndexPrefix::of(places.collect::<Result<_>>()?, depth));
            }
            Self::Shelves(shelves) => {
                keep_records(cache, rows)?;
                shelves.into_iter().for_each(|shelf| cache.shelf(shelf).whole = true);
            }
            Self::Keys(keys) => {
                keys.into_iter().for_each(|(shelf, key)| cache.keep_record(shelf, key, None));
                keep_records(cache, rows)?;
            }
            Self::Group(shelf, group) => {
                cache.bytes += ENTRY_BYTES + group.len();
                cache.shelf(shelf).begin_group(group);
                keep_records(cache, rows)?;
            }
            Self::AgentOfRun(_) => keep_records(cache, rows)?,
            Self::Soonest(shelf) => {
                let soonest: Option<Result<_>> =
                    rows.first().map(|row| Ok((text(get(row, 0)?)?, Time(get(row, 1)?))));
                cache.shelf(shelf).soonest = Some(soonest.transpose()?);
            }
        }
        Ok(())
    }
}

/// Returns their ids, in the rows' order.
pub(super) fn keep_tasks(cache: &mut Cache, rows: &[Row]) -> Result<Vec<i64>> {
    let keep = |row| {
        let (task, spec) = TaskRow::read(row)?;
        let id = task.id;
        cache.keep_task(task);
        cache.keep_spec(id, spec);
        Ok(id)
    };
    rows.iter().map(keep).collect()
}

pub(super) fn keep_runs(cache: &mut Cache, rows: &[Row]) -> Result<BTreeSet<i64>> {
    let keep = |row| {
        let run = RunRow::read(row)?;
        let id = run.id;
        cache.keep_run(run);
        Ok(id)
    };
    rows.iter().map(keep).collect()
}

fn keep_links(cache: &mut Cache, direction: LinkDirection, ids: &[i64], rows: &[Row]) -> Result<()> {
    let mut links: HashMap<i64, Vec<_>> = ids.iter().map(|&id| (id, Vec::new())).collect();
    for row in rows {
        let state = get::<Option<&str>>(row, 2)?.map(state).transpose()?;
        links.entry(get(row, 0)?).or_default().push((get(row, 1)?, state));
    }
    for (id, mut linked) in links {
        linked.sort_unstable();
        cache.bytes += ENTRY_BYTES + size_of_val(linked.as_slice());
        cache.links.insert((direction, id), linked);
    }
    Ok(())
}

fn keep_queues(cache: &mut Cache, queues: Vec<Digest>, depth: i64, rows: &[Row]) -> Result<()> {
    let mut prefixes: HashMap<_, _> = queues.into_iter().map(|queue| (queue, BTreeSet::new())).collect();
    for id in keep_tasks(cache, rows)? {
        if let Some(Some(task)) = cache.task(id) {
            prefixes.entry(task.queue.clone()).or_default().insert(task.place());
        }
    }
    cache.queues.extend(prefixes.into_iter().map(|(queue, places)| (queue, IndexPrefix::of(places, depth))));
    Ok(())
}

fn keep_records(cache: &mut Cache, rows: &[Row]) -> Result<()> {
    for row in rows {
        let (name, (key, record)) = (get::<&str>(row, 4)?, record(row)?);
        let shelf = Shelf::ALL.iter().find(|&shelf| <&str>::from(shelf) == name);
        cache.keep_record(
            *shelf.ok_or_else(|| damaged(format!("no shelf is called {name}")))?,
            key,
            Some(record),
        );
    }
    Ok(())
}
