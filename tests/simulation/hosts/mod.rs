//! Several hosts on one board, with daemons that die, links that are cut and a board's clock that steps.
//!
//! Keepers here do the least that they promise: a worker whose host has not renewed lives on until
//! SIGKILL. The judge is true time, which the code under test never sees.

mod scenarios;

use std::collections::{BTreeMap, BTreeSet};

use board::rules::hosts::leases;
use board::schedule::{Cadence, CatchUp, Order, Overlap};
use board::store::{EventQuery, Store};
use board::{
    Board, Caller, Command, Draft, EventData, Exit, Fleet, Host, HostId, HostLease, HostOrder, HostSession,
    LaunchId, Name, Policy, RenewOn, Request, RunLimits, Span, Status, TaskId, TaskState, Time,
};
use dispatcher::{Disruption, Input, Mode, Report, Start};
use fastrand::Rng;

use crate::machine::{Crash, Machine, Mortal};
use crate::world::name;

const LEASE: HostLease = HostLease(Span::seconds(60));
/// Each host's profiles besides `shell`.
const PROFILES: [&[&str]; 3] = [&["builder"], &["builder", "checked"], &["checked", "trainer"]];
const CONCURRENCY: u32 = 3;
const POOL: u32 = 4;

struct Worker {
    launch: LaunchId,
    task: TaskId,
    profile: Name,
    ends_at: i64,
    /// How it ended, until the board has that.
    status: Option<Status>,
}

struct Daemon {
    id: u64,
    /// The true time and the board's at its last commit.
    last: Option<(i64, Time)>,
    watching_since: i64,
}

struct Node {
    board: Board,
    daemon: Option<Daemon>,
    boots: u32,
    cut: bool,
    drained: bool,
    /// The true time of the last renewal that its keepers were told of.
    renewed: i64,
    workers: Vec<Worker>,
}

pub struct Cluster {
    rng: Rng,
    machine: Machine,
    time: i64,
    nodes: Vec<Node>,
    /// The host that published each command.
    pinned: BTreeMap<TaskId, usize>,
}

fn fleet(profiles: &[&str]) -> Fleet {
    let policy = |profile: &str| {
        let (shell, renew_on) = (profile == "shell", RenewOn::Alive);
        let limits =
            RunLimits { shell, renew_on, attempts: 1000, backoff: Span::seconds(1), ..RunLimits::default() };
        let pools = if shell { Vec::new() } else { vec![name("api")] };
        let verify = (profile == "checked").then(|| "check".into());
        let policy = Policy {
            concurrency: CONCURRENCY,
            pools,
            verify,
            trip_after: Some(2),
            limits,
            ..Policy::default()
        };
        (name(profile), policy)
    };
    let policies = profiles.iter().copied().chain(["shell"]).map(policy).collect();
    Fleet { policies, pools: [(name("api"), POOL)].into(), ..Fleet::default() }
}

fn draft_for(profile: &str) -> Request {
    let command = (profile == "shell").then(|| Command::Script("work".into()));
    let draft =
        Draft { title: Some("work".into()), profile: Some(name(profile)), command, ..Draft::default() };
    Request::Publish { drafts: vec![draft], origin: None }
}

impl Cluster {
    /// `connect` gives one more connection to the same empty board.
    pub fn new(seed: u64, connect: &dyn Fn() -> Box<dyn Store>) -> Self {
        let machine = Machine::new(seed);
        let node = |(index, profiles): (usize, &&[&str])| {
            let store = Mortal { store: connect(), machine: machine.clone() };
            let board = Board::new(Box::new(store), Box::new(machine.clone()), fleet(profiles))
                .at(HostId(index as u64));
            Node {
                board,
                daemon: None,
                boots: 0,
                cut: false,
                drained: false,
                renewed: 0,
                workers: Vec::new(),
            }
        };
        let nodes = PROFILES.iter().enumerate().map(node).collect();
        let mut cluster =
            Self { rng: Rng::with_seed(seed), machine, time: 0, nodes, pinned: BTreeMap::new() };
        cluster.calm_down();
        cluster
    }

    /// Runs a storm and then a calm, and returns every event.
    pub fn live(mut self, steps: usize) -> Vec<EventData> {
        let draft = Draft { title: Some("slot".into()), profile: Some(name("builder")), ..Draft::default() };
        let (cadence, overlap, catch_up) =
            (Cadence::Every(Span::minutes(3)), Overlap::Queue, CatchUp::Latest);
        self.order(
            0,
            Request::Schedule {
                name: name("often"),
                order: Order::Add { cadence, overlap, catch_up, drafts: vec![draft], origin: None },
            },
        );
        for _ in 0..steps {
            let host = self.rng.usize(..self.nodes.len());
            match self.rng.u32(..100) {
                0..82 => self.round(true),
                82..92 => self.publish(host),
                _ => self.fault(host),
            }
        }
        self.calm_down();
        self.order(0, Request::Schedule { name: name("often"), order: Order::Remove });
        for round in 0.. {
            assert!(round < 20_000, "liveness: the hosts never finish the work");
            self.round(false);
            let census = self.nodes[0].board.read(|tx| tx.census()).unwrap();
            if census.states.iter().all(|(state, tasks)| *state == TaskState::Done || *tasks == 0) {
                break;
            }
        }
        self.retire(2);
        let events = self.events();
        let slots: Vec<_> = events
            .iter()
            .filter_map(|what| if let EventData::SlotFired { slot, .. } = what { Some(slot) } else { None })
            .collect();
        assert_eq!(slots.iter().collect::<BTreeSet<_>>().len(), slots.len(), "schedules: a slot fired twice");
        assert!(
            !events.iter().any(|what| matches!(what, EventData::ProfileHeld { .. })),
            "holds: a lost host tripped a profile"
        );
        events
    }

    fn events(&mut self) -> Vec<EventData> {
        let all = EventQuery { after: 0, task: None, limit: usize::MAX };
        self.nodes[0].board.read(|tx| tx.events(&all)).unwrap().into_iter().map(|event| event.data).collect()
    }

    fn calm_down(&mut self) {
        for host in 0..self.nodes.len() {
            self.nodes[host].cut = false;
            self.start_daemon(host);
            self.tick(host, false);
            self.drain(host, false);
        }
    }

    fn order(&mut self, host: usize, request: Request) -> Vec<TaskId> {
        self.nodes[host].board.apply(&Caller::Operator, None, &request).unwrap().tasks().to_vec()
    }

    fn drain(&mut self, host: usize, drained: bool) {
        self.order(
            host,
            Request::Host { host: None, order: if drained { HostOrder::Drain } else { HostOrder::Resume } },
        );
        self.nodes[host].drained = drained;
    }

    fn retire(&mut self, index: usize) {
        let host = self.host(index);
        self.nodes[index].board.write(|tx| leases::leave_host(tx, &host)).unwrap();
        self.order(0, Request::Host { host: Some(host.name), order: HostOrder::Forget });
        assert!(!self.nodes[0].board.read(|tx| Ok(tx.fleet.knows(&name("trainer")))).unwrap());
    }

    fn publish(&mut self, host: usize) {
        let profile = ["shell", "builder", "checked", "trainer"][self.rng.usize(..4)];
        let tasks = self.order(host, draft_for(profile));
        self.pinned.extend(tasks.into_iter().filter(|_| profile == "shell").map(|task| (task, host)));
    }

    fn fault(&mut self, host: usize) {
        match self.rng.u32(..14) {
            0..2 => self.nodes[host].daemon = None,
            2..4 => self.nodes[host].cut = true,
            4 => self.nodes.iter_mut().for_each(|node| node.cut = true),
            5 => {
                let node = &mut self.nodes[host];
                (node.daemon, node.workers, node.boots) = (None, Vec::new(), node.boots + 1);
            }
            6 => self.machine.state().clock.0 += self.rng.i64(-600_000..600_000),
            7 => self.drain(host, !self.nodes[host].drained),
            8..10 => self.nodes.iter_mut().for_each(|node| node.cut = false),
            _ => {
                self.nodes[host].cut = false;
                self.start_daemon(host);
            }
        }
    }

    fn start_daemon(&mut self, host: usize) {
        self.nodes[host].daemon.get_or_insert(Daemon {
            id: self.rng.u64(..),
            last: None,
            watching_since: self.time,
        });
    }

    /// Time passes, and then each daemon that can ticks.
    fn round(&mut self, faulty: bool) {
        let millis = self.rng.i64(500..5000);
        self.time += millis;
        self.machine.state().clock.0 += millis;
        for node in &mut self.nodes {
            let killed_at = node.renewed + LEASE.kill_after().millis();
            for worker in node.workers.iter_mut().filter(|worker| worker.status.is_none()) {
                if self.time >= worker.ends_at.min(killed_at) {
                    worker.status = Some(if worker.ends_at < killed_at {
                        Status::Code(0)
                    } else {
                        Status::Lost("fenced".into())
                    });
                }
            }
        }
        let first = self.rng.usize(..self.nodes.len());
        (0..self.nodes.len()).for_each(|turn| self.tick((first + turn) % PROFILES.len(), faulty));
    }

    fn host(&self, index: usize) -> Host {
        let Node { daemon, boots, .. } = &self.nodes[index];
        let session = daemon.as_ref().map(|daemon| HostSession {
            daemon: daemon.id,
            place: boots.to_string(),
            born: None,
            lease: LEASE,
            watched: Span::from_millis(self.time - daemon.watching_since),
        });
        Host { name: format!("host-{index}"), boot: boots.to_string(), session }
    }

    fn tick(&mut self, index: usize, faulty: bool) {
        let (time, clock) = (self.time, self.machine.state().clock);
        let Node { daemon: Some(daemon), cut: false, .. } = &mut self.nodes[index] else { return };
        let disruption = match daemon.last.map(|(then, its_clock)| (time - then, clock.0 - its_clock.0)) {
            None => Some(Disruption::Restart),
            Some((passed, shown)) if passed != shown => Some(Disruption::ClockStep(shown - passed)),
            Some((passed, _)) => (passed > 2 * LEASE.renew_every().millis())
                .then(|| Disruption::Delay(Span::from_millis(passed))),
        };
        if disruption.is_some() {
            daemon.watching_since = time;
        }
        let host = self.host(index);
        let node = &mut self.nodes[index];
        let seated = node.board.read(|tx| tx.seated_runs()).unwrap();
        let strays = seated
            .iter()
            .filter(|run| node.workers.iter().all(|worker| worker.launch != run.launch()))
            .map(|run| {
                (
                    run.launch(),
                    if run.place.boot.as_ref() == Some(&host.boot) {
                        Status::NeverStarted
                    } else {
                        Status::Lost("restarted".into())
                    },
                )
            });
        let ended = node.workers.iter().filter_map(|worker| Some((worker.launch, worker.status.clone()?)));
        let reports: Vec<_> = strays
            .chain(ended)
            .map(|(launch, status)| (launch, Report::Ended(Exit::bare(status, clock))))
            .collect();
        crate::postgres::expect_a_tick(&mut node.board, &reports);
        if faulty && self.rng.u32(..40) == 0 {
            self.machine.state().crash =
                Some(if self.rng.bool() { Crash::OnceCommitted } else { Crash::After(self.rng.u32(..40)) });
        }
        let input =
            Input { host: &host, mode: Mode::Dispatch, reports: &reports, disruption, watchlist: None };
        let ticked = node.board.write(|tx| dispatcher::tick(tx, &input));
        self.machine.state().crash = None;
        let orders = match ticked {
            Ok(orders) => orders,
            Err(error) => {
                return assert_eq!(error.code, board::Code::BoardUnavailable, "a tick failed: {error}");
            }
        };
        node.daemon.iter_mut().for_each(|daemon| daemon.last = Some((time, clock)));
        node.workers.retain(|worker| worker.status.is_none());
        if orders.renewal.is_some_and(|renewal| renewal.renewed) {
            node.renewed = time;
        }
        orders.start.iter().for_each(|start| self.start(index, start));
    }

    fn start(&mut self, index: usize, Start { run, task, .. }: &Start) {
        let alive: Vec<&Worker> = self
            .nodes
            .iter()
            .flat_map(|node| &node.workers)
            .filter(|worker| worker.status.is_none())
            .collect();
        let count = |of: &dyn Fn(&Worker) -> bool| alive.iter().filter(|worker| of(worker)).count() as u32;
        assert_eq!(count(&|worker| worker.task == task.id), 0, "hosts: task {} runs twice at once", task.id);
        assert!(
            count(&|worker| worker.profile == run.actor) < CONCURRENCY,
            "hosts: {} is past its concurrency",
            run.actor
        );
        assert!(
            run.limits.shell || count(&|worker| worker.profile != Name::shell()) < POOL,
            "hosts: the pool is past its seats"
        );
        assert!(
            run.limits.shell || PROFILES[index].contains(&run.actor.as_str()),
            "hosts: {index} lacks {}",
            run.actor
        );
        assert!(self.pinned.get(&task.id).is_none_or(|&pin| pin == index), "hosts: a command left its host");
        assert!(run.is_checking() || !self.nodes[index].drained, "hosts: a drained host took a task");
        let longest = [3_000, 30_000, 400_000][self.rng.usize(..3)];
        let (launch, profile, ends_at) =
            (run.launch(), run.actor.clone(), self.time + self.rng.i64(0..longest));
        self.nodes[index].workers.push(Worker { launch, task: task.id, profile, ends_at, status: None });
    }
}

/// A cluster on a SQLite file, which several connections can share.
pub fn on_sqlite<T>(seed: u64, live: impl FnOnce(Cluster) -> T) -> T {
    use stores::sqlite::{Role, Sqlite};
    let folder = tempfile::tempdir().unwrap();
    live(Cluster::new(seed, &|| {
        Box::new(Sqlite::open(&folder.path().join("board.db"), Role::Client).unwrap())
    }))
}
