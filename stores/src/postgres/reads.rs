//! The reads that the cache answers, after a round trip if it must.

use board::store::{Census, RecordQuery, Seats, Shelf, damaged, decode, encode};
use board::{HostId, Queue, Result, Run, Task, TaskId, TaskState, Time};

use super::cache::{Cache, Highest, LinkDirection};
use super::columns::{digest, host_column, unescape};
use super::fetches::Fetch;
use super::prefetch::SMALL_SHELVES;
use super::rows::{RunRow, task_id};
use super::transaction::Client;

impl Client {
    /// What `look` finds in the cache, if need be after fetching `fetches`.
    fn known<T>(
        &mut self,
        look: impl Fn(&Cache) -> Option<T>,
        fetches: impl FnOnce(&Self) -> Vec<Fetch>,
    ) -> Result<T> {
        if let Some(found) = look(&self.cache) {
            return Ok(found);
        }
        self.fetch(fetches(self))?;
        look(&self.cache).ok_or_else(|| damaged("a row is missing"))
    }

    pub fn highest(&mut self) -> Result<Highest> {
        self.known(|cache| cache.highest, |_| vec![Fetch::Summary])
    }

    /// The id after `highest`, or after that of a deleted row, which is on the shelf of counters as `counter`.
    pub fn id_after(&mut self, highest: i64, counter: &str) -> Result<u64> {
        let deleted = self.records(Shelf::Counter, RecordQuery::Key(counter))?.pop();
        Ok(deleted.map_or(Ok(0), |doc| decode::<u64>(&doc))?.max(highest.unsigned_abs()) + 1)
    }

    pub fn next_due(&mut self) -> Result<Option<Time>> {
        Ok(self.known(|cache| cache.next_due, |_| vec![Fetch::Summary])?.map(Time))
    }

    pub fn task(&mut self, id: i64) -> Result<Option<Task>> {
        let look = |cache: &Cache| {
            let Some(row) = cache.task(id)? else { return Some(None) };
            Some(cache.specs.get(&id)?.as_ref().map(|spec| row.decode(spec)))
        };
        self.known(look, |client| vec![Fetch::Tasks(client.prefetcher.around_task(id))])?.transpose()
    }

    pub fn body(&mut self, id: i64) -> Result<String> {
        let look = |cache: &Cache| cache.bodies.get(&id).map(|body| unescape(body));
        self.known(look, |client| client.prefetcher.around_body(id))?
    }

    pub fn head(&mut self, queue: &Queue) -> Result<Option<Task>> {
        let queue = digest(encode(queue)?.as_bytes());
        self.prefetcher.note_head(&queue);
        let first = self.known(
            |cache| cache.queues.get(&queue)?.first(),
            |client| vec![client.prefetcher.around_queue(&queue, &client.cache)],
        )?;
        first.map_or(Ok(None), |(_, id)| self.task(id))
    }

    pub fn linked(&mut self, direction: LinkDirection, id: i64) -> Result<Vec<(TaskId, TaskState)>> {
        let look = |cache: &Cache| {
            let now = |&(id, then): &(i64, Option<TaskState>)| {
                Some((id, cache.task(id).map_or(then, |row| row.map(|row| row.state))?))
            };
            Some(cache.links.get(&(direction, id))?.iter().filter_map(now).collect::<Vec<_>>())
        };
        let linked = self.known(look, |client| match direction {
            LinkDirection::Prerequisites => vec![Fetch::Links(direction, client.prefetcher.around_task(id))],
            LinkDirection::Dependents => vec![Fetch::Links(direction, vec![id]), Fetch::TasksAfter(id)],
        })?;
        if linked.len() > 1 && (direction == LinkDirection::Dependents || !self.prefetcher.is_following(id)) {
            self.prefetcher.follow(linked.iter().map(|&(id, _)| id));
        }
        Ok(linked.into_iter().map(|(id, state)| (task_id(id), state)).collect())
    }

    pub fn census(&mut self) -> Result<Census> {
        self.known(|cache| Some(cache.census.as_ref()?.census()), |_| vec![Fetch::Census])?
    }

    pub fn run(&mut self, id: i64) -> Result<Option<Run>> {
        let look = |cache: &Cache| Some(cache.run(id)?.map(RunRow::decode));
        self.known(look, |_| vec![Fetch::Runs(vec![id])])?.transpose()
    }

    pub fn resumable(&mut self) -> Result<Vec<Run>> {
        let ids = self.known(|cache| cache.resumable.clone(), |_| vec![Fetch::Resumable])?;
        self.these_runs(ids)
    }

    pub fn these_runs(&mut self, ids: impl IntoIterator<Item = i64>) -> Result<Vec<Run>> {
        ids.into_iter().filter_map(|id| self.run(id).transpose()).collect()
    }

    pub fn seats(&mut self, host: Option<HostId>) -> Result<Seats> {
        let host = host_column(host);
        let look = |cache: &Cache| Some((cache.dues.get(&host)?.first()?, cache.seats.as_ref()?.seats()));
        let (first, seats) = self.known(look, |_| vec![Fetch::Seats, Fetch::Dues(host.clone(), 16)])?;
        Ok(Seats { next_due: first.map(|(due, _)| Time(due)), ..seats? })
    }

    pub fn records(&mut self, shelf: Shelf, query: RecordQuery<'_>) -> Result<Vec<String>> {
        let look = |cache: &Cache| cache.shelves.get(&shelf)?.answer(query);
        if let Some(docs) = look(&self.cache) {
            return Ok(docs);
        }
        let fetch = match query {
            _ if SMALL_SHELVES.contains(&shelf) => Fetch::Shelves(vec![shelf]),
            RecordQuery::All => Fetch::Shelves(vec![shelf]),
            RecordQuery::Key(key) => Fetch::Keys(vec![(shelf, key.to_owned())]),
            RecordQuery::Group(group) => Fetch::Group(shelf, group.to_owned()),
            RecordQuery::Due(by) => return self.due_records(shelf, by),
            RecordQuery::Page { after, limit } => {
                return Ok(self
                    .stored(shelf, Some(after), limit)?
                    .into_iter()
                    .map(|(_, record)| record.doc)
                    .collect());
            }
        };
        self.known(look, |_| vec![fetch])
    }

    pub fn read_ahead(&mut self, shelf: Shelf, keys: &[String]) -> Result<()> {
        let is_unknown =
            |key: &&String| self.cache.shelves.get(&shelf).is_none_or(|known| known.get(key).is_none());
        let unknown: Vec<_> = keys.iter().filter(is_unknown).map(|key| (shelf, key.clone())).collect();
        if unknown.is_empty() { Ok(()) } else { self.fetch(vec![Fetch::Keys(unknown)]) }
    }

    pub fn soonest(&mut self, shelf: Shelf) -> Result<Option<(String, Time)>> {
        self.known(|cache| cache.shelves.get(&shelf)?.soonest.clone(), |_| vec![Fetch::Soonest(shelf)])
    }
}
