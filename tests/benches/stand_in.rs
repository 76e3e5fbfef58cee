//! A stand-in for a host of a shared board: the real rules and dispatcher, with no process started.

use std::time::Duration;

use board::store::Prefetch;
use board::{
    Board, Caller, Command, Draft, Exit, File, Fleet, ForeignLock, Host, HostId, HostLease, LaunchId, Lock,
};
use board::{
    Environment, HostSession, LockFolders, Name, Policy, RenewOn, Request, Run, RunLimits, Span, Status, Time,
};
use dispatcher::{Disruption, Input, Mode, Report};
use stores::postgres::{Address, Postgres, Timeouts};

pub struct Plain;

impl Environment for Plain {
    fn now(&self) -> Time {
        Time::now()
    }

    fn random(&self) -> u128 {
        fastrand::u128(..)
    }

    fn mask(&self, text: &str) -> String {
        text.to_owned()
    }

    fn lock_folders(&self) -> &dyn LockFolders {
        self
    }
}

/// These tasks declare no files.
impl LockFolders for Plain {
    fn foreign(&self, _: &File) -> Option<ForeignLock> {
        None
    }

    fn break_stale(&self, _: &File, _: &ForeignLock) -> bool {
        true
    }

    fn post(&self, _: &Lock, _: Time) -> bool {
        true
    }

    fn withdraw(&self, _: &File) {}
}

pub struct StandIn {
    pub board: Board,
    host: Host,
    reports: Vec<(LaunchId, Report)>,
}

impl StandIn {
    /// A connection of the host `id`, whose runs must heartbeat within `lease`.
    pub fn new(url: &str, id: u64, seats: u32, lease: Span) -> Self {
        let wait = Duration::from_secs(60);
        let timeouts = Timeouts { connect: wait, reconnect: wait, lock: wait, idle: wait };
        let store = Postgres::open(Address::parse(url).unwrap(), timeouts).unwrap();
        let limits = RunLimits { shell: true, lease, renew_on: RenewOn::Heartbeat, ..RunLimits::default() };
        let policy = Policy {
            capabilities: vec!["any".into()],
            concurrency: seats,
            per_host: true,
            limits,
            ..Policy::default()
        };
        let fleet =
            Fleet { policies: [(Name::shell(), policy)].into(), max_workers: seats, ..Fleet::default() };
        let session = HostSession {
            daemon: id,
            place: id.to_string(),
            born: None,
            lease: HostLease(Span::minutes(2)),
            watched: Span::ZERO,
        };
        Self {
            board: Board::new(Box::new(store), Box::new(Plain), fleet).at(HostId(id)),
            host: Host { name: format!("host-{id}"), boot: "0".into(), session: Some(session) },
            reports: Vec::new(),
        }
    }

    /// Adds tasks that any host may take.
    pub fn publish(&mut self, tasks: usize) {
        let command = Some(Command::Argv(vec!["/bin/true".into()]));
        let draft = Draft { command, needs: Some(vec!["any".into()]), ..Draft::default() };
        let request = Request::Publish { drafts: vec![draft; tasks], origin: None };
        self.board.apply(&Caller::Operator, None, &request).unwrap();
    }

    /// Ticks as a daemon does, and returns the runs that it claimed. The next tick hears that they started.
    pub fn tick(&mut self) -> Vec<Run> {
        self.tick_after(None)
    }

    pub fn tick_after(&mut self, disruption: Option<Disruption>) -> Vec<Run> {
        let runs: Vec<_> = self.reports.iter().map(|(launch, _)| launch.run).collect();
        let tick = self.board.here();
        self.board.prefetch(Prefetch { runs: &runs, their_tasks: true, records: &[], tick }).unwrap();
        let input = Input {
            host: &self.host,
            mode: Mode::Dispatch,
            reports: &self.reports,
            disruption,
            watchlist: None,
        };
        let orders = self.board.write(|tx| dispatcher::tick(tx, &input)).unwrap();
        let started = Report::Started { pid: 2, workspace: "/".into() };
        self.reports = orders.start.iter().map(|start| (start.run.launch(), started.clone())).collect();
        orders.start.into_iter().map(|start| start.run).collect()
    }

    /// The next tick also hears that those runs have succeeded.
    pub fn finish_runs(&mut self) {
        let ended = Report::Ended(Exit::bare(Status::Code(0), Time::now()));
        self.reports =
            self.reports.drain(..).flat_map(|start| [start.clone(), (start.0, ended.clone())]).collect();
    }

    /// As a daemon stores those that have reached it together.
    pub fn heartbeats(&mut self, runs: &[&Run]) -> board::Result<()> {
        let callers: Vec<_> = runs.iter().map(|run| Caller::Run(run.token.clone())).collect();
        let beats: Vec<_> = callers.iter().map(|run| (run, None)).collect();
        let plans = Vec::from_iter(self.board.plan_heartbeats(&beats, |_, _| Ok(()))?.into_iter().flatten());
        let stored = plans.iter().zip(self.board.store_renewals(&plans)?).filter(|(_, is_stored)| *is_stored);
        let renewed: Vec<_> = stored.map(|(plan, _)| plan.run.id).collect();
        runs.iter().filter(|run| !renewed.contains(&run.id)).try_for_each(|run| self.heartbeat(run))
    }

    pub fn heartbeat(&mut self, run: &Run) -> board::Result<()> {
        self.board.apply(&Caller::Run(run.token.clone()), None, &Request::Heartbeat { note: None }).map(drop)
    }
}
