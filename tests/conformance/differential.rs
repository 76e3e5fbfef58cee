//! Random operations, with SQLite as the model. Few ids, keys and times are in play, so that whatever
//! PostgreSQL's cache holds is soon written over and asked for again. `DROVER_SEED=N` replays one seed.

use std::collections::BTreeSet;
use std::fmt::Debug;

use board::store::{Deletion, EventQuery, Prefetch, RecordQuery, RunQuery, Shelf, Store, Stored};
use board::store::{TaskFilter, TaskQuery};
use board::{Event, HostId, Name, Queue, Result, Run, RunId, RunState, Seat, Task, TaskId, TaskState, Time};
use drover_tests::postgres::Server;
use fastrand::Rng;
use serde_json::{from_value, json};
use stores::sqlite::Sqlite;

use crate::rows::{event, noise, record, run, task};
use crate::{PATIENT, open};

const TASKS: u64 = 24;
const RUNS: u64 = 40;
const HOSTS: [Option<HostId>; 3] = [None, Some(HostId(1)), Some(HostId(u64::MAX))];
const SHELVES: [Shelf; 5] = [Shelf::Fleet, Shelf::Profile, Shelf::Lock, Shelf::Question, Shelf::Schedule];
const WORDS: [&str; 5] = ["", "a", "A\0b", "é", "ab"];

#[test]
fn postgres_answers_as_sqlite_does() {
    let Some(server) = Server::start() else { return };
    let chosen = std::env::var("DROVER_SEED").ok().map(|seed| seed.parse().expect("DROVER_SEED is a number"));
    for seed in chosen.map_or(0..=2, |seed| seed..=seed) {
        let (model, tested) = (Sqlite::in_memory().unwrap(), open(&server.database(), PATIENT).unwrap());
        let mut pair =
            Pair { seed, rng: Rng::with_seed(seed), stores: [&model, &tested], links: BTreeSet::new() };
        (0..300).for_each(|_| pair.transaction());
    }
}

struct Pair<'a> {
    seed: u64,
    rng: Rng,
    stores: [&'a dyn Store; 2],
    /// Those that may exist, since none may be made twice.
    links: BTreeSet<(u64, u64)>,
}

impl Pair<'_> {
    #[track_caller]
    fn both<T: Debug + PartialEq>(&self, asked: impl Debug, call: impl Fn(&dyn Store) -> Result<T>) -> T {
        let [model, tested] = self.stores.map(call);
        assert_eq!(tested, model, "seed {}: {asked:?}", self.seed);
        model.unwrap()
    }

    fn any<T: Clone>(&mut self, of: &[T]) -> T {
        of[self.rng.usize(..of.len())].clone()
    }

    fn sometimes<T>(&mut self, one_in: u32, make: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u32(..one_in) == 0).then(|| make(self))
    }

    fn time(&mut self) -> Time {
        Time(self.rng.i64(1..30))
    }

    fn name(&mut self) -> Name {
        self.any(&["a", "b"]).parse().unwrap()
    }

    fn key(&mut self) -> String {
        let length = self.any(&[0, 0, 0, 3000]);
        noise(length) + self.any(&WORDS)
    }

    fn transaction(&mut self) {
        let runs: Vec<_> = (0..self.rng.usize(..12)).map(|_| RunId(self.rng.u64(1..=RUNS))).collect();
        let (shelf, key) = (self.any(&SHELVES), self.key());
        let (their_tasks, tick) = (self.rng.bool(), self.any(&HOSTS));
        if self.rng.u32(..4) > 0 {
            self.stores[1].prefetch(Prefetch { runs: &runs, their_tasks, records: &[(shelf, &key)], tick });
        }
        let writes = self.rng.u32(..5) > 0;
        self.both("begin", |store| if writes { store.begin_write(None) } else { store.begin_read() });
        for _ in 0..self.rng.usize(..60) {
            match self.rng.u32(..60) {
                0 if writes => {
                    let keep = self.rng.bool();
                    self.both("begin a part", |store| store.begin_savepoint());
                    (0..self.rng.usize(..8))
                        .for_each(|_| if self.rng.bool() { self.change() } else { self.look() });
                    self.both("end a part", |store| store.end_savepoint(keep));
                }
                1..24 if writes => self.change(),
                _ => self.look(),
            }
        }
        if writes && self.rng.u32(..8) > 0 {
            self.both("commit", |store| store.commit());
        } else {
            self.stores.iter().for_each(|store| store.rollback());
        }
    }

    fn task(&mut self, id: u64) -> Task {
        let mut task = task(id);
        task.state = self.any(TaskState::ALL);
        (task.unmet, task.archived) = (self.any(&[0, 0, 1]), self.rng.u32(..8) == 0);
        task.worker = self.sometimes(2, Self::name);
        task.backoff = self.sometimes(8, |pair| {
            from_value(json!({"until": pair.time(), "length": board::Span::ZERO})).unwrap()
        });
        (task.spec.priority, task.spec.title) = (self.rng.i32(-1..2), self.any(&WORDS).into());
        task.spec.profile = self.sometimes(3, Self::name);
        task.spec.labels = (0..self.rng.usize(..3)).map(|_| self.any(&WORDS).into()).collect();
        task.spec.slot = self.sometimes(3, |pair| board::Slot { schedule: pair.name(), at: Time(0) });
        task
    }

    /// A run never changes its task or its actor.
    fn run(&mut self, id: u64) -> Run {
        let mut run = run(id, (id % TASKS + 1).min(TASKS - 5), self.any(&HOSTS));
        run.actor = ["a", "b"][id as usize % 2].parse().unwrap();
        run.state = self.any(&[RunState::Working, RunState::Working, RunState::Failed]);
        run.seat = self.any(&[Seat::Taken, Seat::Taken, Seat::Free, Seat::Parked]);
        (run.lease_expires_at, run.teardown.stop_at) = (self.time(), self.sometimes(2, Self::time));
        run
    }

    fn queue(&mut self) -> Queue {
        Queue { profile: self.sometimes(3, Self::name), ..Queue::default() }
    }

    fn change(&mut self) {
        let (id, other) = (self.rng.u64(1..=TASKS), self.rng.u64(1..=TASKS));
        match self.rng.u32(..40) {
            0..6 => {
                let (task, body) = (self.task(id), self.any(&WORDS));
                self.both(&task, |store| store.put_spec(&task, body).and_then(|()| store.put_task(&task)));
            }
            6..14 => {
                let (queue, by_id) = (self.queue(), self.rng.bool());
                let query = if by_id { TaskQuery::Id(TaskId(id)) } else { TaskQuery::Head(&queue) };
                let Some(old) = self.both(query, |store| store.tasks(&query)).pop() else { return };
                let mut task = self.task(old.id.0);
                task.spec = old.spec;
                self.both(&task, |store| store.put_task(&task));
            }
            14..24 => {
                let id = self.rng.u64(1..=RUNS);
                if self.rng.u32(..4) > 0 {
                    self.both(id, |store| store.runs(&RunQuery::Id(RunId(id))));
                }
                let run = self.run(id);
                self.both(&run, |store| store.put_run(&run));
            }
            24..33 => {
                let (shelf, key) = (self.any(&SHELVES), self.key());
                let (group, due_at) = (self.sometimes(2, Self::key), self.sometimes(3, Self::time));
                let stored = Some(Stored { group, due_at, ..record(self.rng.u32(..)) })
                    .filter(|_| self.rng.u32(..3) > 0);
                self.both(shelf, |store| store.put_record(shelf, &key, stored.as_ref()));
            }
            33 | 34 if self.links.insert((id, other)) => {
                self.both("link", |store| store.link(TaskId(id), TaskId(other)))
            }
            35 => {
                self.both("append", |store| store.append(&event(None, "the newest")));
                let last = self.both("last_seq", |store| store.last_seq());
                let seq = self.rng.u64(..last);
                let what = self.any(&[Deletion::Task(TaskId(id)), Deletion::Event(seq)]);
                self.both(what, |store| store.delete(what));
            }
            _ => {
                let own = self.sometimes(9, |pair| pair.rng.u64(..2000));
                let event =
                    Event { seq: own.unwrap_or(0), ..event(self.rng.bool().then_some(id), self.any(&WORDS)) };
                self.both(&event, |store| store.append(&event));
            }
        }
    }

    fn look(&mut self) {
        let (task, run) = (TaskId(self.rng.u64(..=TASKS + 1)), RunId(self.rng.u64(..=RUNS + 1)));
        let (time, limit, host) = (self.time(), self.any(&[0, 1, 3, usize::MAX]), self.any(&HOSTS));
        let actor = "a".parse().unwrap();
        let (shelf, key, state) = (self.any(&SHELVES), self.key(), self.any(TaskState::ALL));
        match self.rng.u32(..24) {
            0..4 => {
                let (queue, filter) = (self.queue(), self.filter(task, limit));
                let (head, page) = (TaskQuery::Head(&queue), TaskQuery::Page { after: task, limit });
                let query = self.any(&[
                    TaskQuery::Id(task),
                    head,
                    head,
                    TaskQuery::Due(time),
                    TaskQuery::Newest(&filter),
                    page,
                ]);
                if let Some(found) = self.both(query, |store| store.tasks(&query)).pop() {
                    self.both("body", |store| store.body(found.id));
                    if self.rng.bool() {
                        let query = RunQuery::Of { task: found.id, last: limit };
                        self.both(query, |store| store.runs(&query));
                    }
                }
            }
            4..7 => {
                let query = self.any(&[
                    RunQuery::Id(run),
                    RunQuery::Of { task, last: limit },
                    RunQuery::Before { run, last: limit },
                    RunQuery::Open,
                    RunQuery::Seated(host),
                    RunQuery::Due(host, time),
                    RunQuery::Lapsed(time),
                    RunQuery::Unseated(&actor),
                    RunQuery::Resumable,
                    RunQuery::Resumable,
                ]);
                self.both(query, |store| store.runs(&query));
            }
            7..11 => {
                let (by_key, group) = (RecordQuery::Key(&key), RecordQuery::Group(&key));
                let page = RecordQuery::Page { after: &key, limit };
                let query =
                    self.any(&[by_key, by_key, group, group, RecordQuery::Due(time), page, RecordQuery::All]);
                self.both((shelf, query), |store| store.documents(shelf, query));
            }
            11 => {
                let after = Some(key.as_str()).filter(|_| self.rng.bool());
                self.both((shelf, after), |store| store.stored(shelf, after, limit));
            }
            12 => {
                let after =
                    self.both("last_seq", |store| store.last_seq()).saturating_sub(self.rng.u64(..40));
                let query = EventQuery { after, task: self.rng.bool().then_some(task), limit };
                self.both(query, |store| store.events(&query));
                let (kinds, worker) =
                    (&board::EventData::KINDS[self.rng.usize(..30)..], self.sometimes(3, Self::name));
                let (before, worker) = (after + self.rng.u64(..50), worker.as_ref());
                let search =
                    board::store::EventSearch { kinds, after, before, task: query.task, worker, limit };
                self.both(search, |store| store.find_events(&search));
            }
            13 => drop(self.both(state, |store| store.ids_in(state))),
            14 => drop(self.both(task, |store| Ok((store.prerequisites(task)?, store.dependents(task)?)))),
            15 => drop(self.both("ids", |store| Ok((store.next_task_id()?, store.next_run_id()?)))),
            16 => drop(self.both("soonest", |store| store.soonest(Shelf::Schedule))),
            17 | 18 => drop(self.both("census", |store| store.census())),
            19..22 => drop(self.both(host, |store| store.seats(host))),
            _ => drop(self.both("next_due", |store| store.next_due())),
        }
    }

    fn filter(&mut self, before: TaskId, limit: usize) -> TaskFilter {
        TaskFilter {
            states: (0..self.rng.usize(..4)).map(|_| self.any(TaskState::ALL)).collect(),
            profile: self.sometimes(3, Self::name),
            labels: Vec::from_iter(self.sometimes(3, |pair| pair.any(&WORDS).into())),
            schedule: self.sometimes(4, Self::name),
            search: self.sometimes(3, |pair| board::Search::new(pair.any(&WORDS))),
            with_archived: self.rng.bool(),
            before: self.rng.bool().then_some(before),
            limit,
        }
    }
}
