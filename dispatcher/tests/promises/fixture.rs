//! A board with two profiles, `a` and `b`, that have two seats each.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use board::{
    Board, Caller, Draft, Environment, Exit, File, Fleet, ForeignLock, Host, Lock, LockFolders, Name, Policy,
    Request, Run, Span, Status, Task, TaskId, Time,
};
use drover_dispatcher::{Disruption, Input, Mode, Orders, Report};
use stores::sqlite::Sqlite;

#[derive(Clone)]
struct Clock(Arc<AtomicI64>);

impl Environment for Clock {
    fn now(&self) -> Time {
        Time(self.0.load(Ordering::Relaxed))
    }

    fn random(&self) -> u128 {
        0
    }

    fn mask(&self, text: &str) -> String {
        text.to_owned()
    }

    fn lock_folders(&self) -> &dyn LockFolders {
        &NoLockFolders
    }
}

struct NoLockFolders;

impl LockFolders for NoLockFolders {
    fn foreign(&self, _: &File) -> Option<ForeignLock> {
        None
    }

    fn break_stale(&self, _: &File, _: &ForeignLock) -> bool {
        false
    }

    fn post(&self, _: &Lock, _: Time) -> bool {
        true
    }

    fn withdraw(&self, _: &File) {}
}

pub fn name(given: &str) -> Name {
    given.parse().unwrap()
}

pub fn policy<'a>(fleet: &'a mut Fleet, profile: &str) -> &'a mut Policy {
    fleet.policies.get_mut(&name(profile)).unwrap()
}

pub fn started(orders: &Orders) -> Vec<TaskId> {
    orders.start.iter().map(|start| start.task.id).collect()
}

pub struct Fixture {
    pub board: Board,
    clock: Clock,
    pub watchlist: Option<drover_dispatcher::Watchlist>,
}

impl Fixture {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    pub fn with(change: impl FnOnce(&mut Fleet)) -> Self {
        let policies =
            ["a", "b"].map(|profile| (name(profile), Policy { concurrency: 2, ..Policy::default() }));
        let mut fleet = Fleet { policies: policies.into(), ..Fleet::default() };
        change(&mut fleet);
        let clock = Clock(Arc::new(AtomicI64::new(1_900_000_000_000)));
        Self {
            board: Board::new(Box::new(Sqlite::in_memory().unwrap()), Box::new(clock.clone()), fleet),
            clock,
            watchlist: None,
        }
    }

    pub fn now(&self) -> Time {
        self.clock.now()
    }

    pub fn wait(&self, span: Span) {
        self.clock.0.fetch_add(span.millis(), Ordering::Relaxed);
    }

    pub fn add(&mut self, profile: &str) -> TaskId {
        self.add_with(profile, Draft::default())
    }

    pub fn add_with(&mut self, profile: &str, draft: Draft) -> TaskId {
        let drafts = vec![Draft { title: Some("work".into()), profile: Some(name(profile)), ..draft }];
        self.board.apply(&Caller::Operator, None, &Request::Publish { drafts, origin: None }).unwrap().tasks()
            [0]
    }

    pub fn order(&mut self, request: Request) {
        self.board.apply(&Caller::Operator, None, &request).unwrap();
    }

    pub fn task(&mut self, id: TaskId) -> Task {
        self.board.read(|tx| tx.task(id)).unwrap()
    }

    pub fn tick(&mut self) -> Orders {
        self.tick_with(Mode::Dispatch, None, None)
    }

    pub fn tick_with(
        &mut self,
        mode: Mode,
        disruption: Option<Disruption>,
        ended: Option<(&Run, i32)>,
    ) -> Orders {
        let report = |(run, code): (&Run, i32)| {
            (run.launch(), Report::Ended(Exit::bare(Status::Code(code), self.now())))
        };
        let reports = Vec::from_iter(ended.map(report));
        let input = Input {
            host: &Host::default(),
            mode,
            reports: &reports,
            disruption,
            watchlist: self.watchlist.as_ref(),
        };
        let orders = self.board.write(|tx| drover_dispatcher::tick(tx, &input)).unwrap();
        self.watchlist.clone_from(&orders.watchlist);
        orders
    }

    /// The first run that a tick starts.
    pub fn start(&mut self) -> Run {
        self.tick().start.remove(0).run
    }

    /// The tick that hears of the end of `run`.
    pub fn exit(&mut self, run: &Run, code: i32) -> Orders {
        self.tick_with(Mode::Dispatch, None, Some((run, code)))
    }
}
