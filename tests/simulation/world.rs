//! One simulated life of a fleet: a storm of work and faults, and then a calm in which it must all settle.

use std::collections::BTreeSet;

use board::{
    Answer, Board, Caller, Code, Delivery, File, Fleet, ForeignLock, LandMethod, Name, Policy, RenewOn,
    Request, Result, RunLimits, Span, Time,
};
use fastrand::Rng;
use stores::sqlite::Sqlite;

use crate::daemon::Daemon;
use crate::machine::{Crash, Machine, Mortal};
use crate::oracle::Oracle;
use crate::workers::Worker;

pub const PROFILES: [&str; 4] = ["shell", "builder", "reviewer", "flaky"];
pub const AGENTS: [&str; 3] = ["lead", "scout", "visitor"];
const REVIEWERS: [&[&str]; 7] = [
    &[],
    &[],
    &["reviewer"],
    &["reviewer"],
    &["operator"],
    &["reviewer", "operator"],
    &["operator", "flaky"],
];
pub const LEASE: Span = Span::seconds(60);
pub const ATTEMPTS: u32 = 3;

/// What a seed did.
pub struct History {
    pub steps: usize,
    pub tasks: usize,
    pub runs: usize,
    pub faults: usize,
    pub kinds: BTreeSet<&'static str>,
    /// Of every event, in order.
    pub digest: String,
}

pub struct World {
    seed: u64,
    steps: usize,
    pub rng: Rng,
    pub machine: Machine,
    pub board: Board,
    pub fleet: Fleet,
    /// Milliseconds for which the machine has been awake. Unlike its clock, this never jumps.
    pub awake: i64,
    pub boots: u32,
    pub daemon: Option<Daemon>,
    /// Every worker that has a process, a keeper's record, or a belief that it holds a run.
    pub workers: Vec<Worker>,
    /// Whether the program of the profile `flaky` is missing.
    pub broken: bool,
    /// The faults have stopped, and workers do as they should.
    pub calm: bool,
    pub faults: usize,
    pub oracle: Oracle,
    keys: u64,
}

pub fn name(name: &str) -> Name {
    name.parse().unwrap()
}

fn fleet(rng: &mut Rng) -> Fleet {
    let cap = |tokens| board::Cap { tokens: Some(tokens), usd: None };
    let policy = |profile: &str| {
        let shell = profile == "shell";
        let limits = RunLimits {
            shell,
            lease: LEASE,
            renew_on: if shell {
                RenewOn::Alive
            } else {
                [RenewOn::Output, RenewOn::Heartbeat][rng.usize(..2)]
            },
            timeout: (shell || rng.bool()).then_some(Span::minutes(3)),
            attempts: ATTEMPTS,
            cooldown: Span::seconds(30),
            require_submit: !shell && rng.bool(),
            memory_limit: Some(1 << 30),
            ..RunLimits::default()
        };
        let capabilities =
            if matches!(profile, "builder" | "reviewer") { vec!["rust".into()] } else { Vec::new() };
        (
            name(profile),
            Policy {
                capabilities,
                concurrency: rng.u32(1..4),
                pools: if matches!(profile, "builder" | "reviewer") { vec![name("api")] } else { Vec::new() },
                fallback: (!shell && rng.bool()).then(|| name(PROFILES[rng.usize(1..4)])),
                budget: board::Budget { run: cap(250), task: cap(400), day: cap(1500) },
                worktree: profile == "builder",
                delivery: Delivery {
                    review: if shell {
                        Vec::new()
                    } else {
                        REVIEWERS[rng.usize(..REVIEWERS.len())].iter().map(|who| name(who)).collect()
                    },
                    review_rounds: rng.u32(..3),
                    land: (profile == "builder" && rng.u32(..4) > 0).then_some(LandMethod::Squash),
                    remote: None,
                },
                review_limit: (rng.u32(..6) == 0).then_some(3),
                trip_after: rng.bool().then_some(2),
                verify: (rng.u32(..3) == 0).then(|| "check".into()),
                limits,
                ..Policy::default()
            },
        )
    };
    let policies = PROFILES.map(policy).into();
    let default_profile = rng.bool().then(|| name("builder"));
    Fleet {
        policies,
        max_workers: rng.u32(2..8),
        pools: [(name("api"), rng.u32(1..4))].into(),
        default_profile,
        question_timeout: Span::minutes(10),
        ..Fleet::default()
    }
}

impl World {
    pub fn live(seed: u64, steps: usize) -> History {
        Self::live_on(Box::new(Sqlite::in_memory().unwrap()), seed, steps)
    }

    pub fn live_on(store: Box<dyn board::store::Store>, seed: u64, steps: usize) -> History {
        let mut rng = Rng::with_seed(seed);
        let (machine, fleet) = (Machine::new(seed), fleet(&mut rng));
        let store = Mortal { store, machine: machine.clone() };
        let board = Board::new(Box::new(store), Box::new(machine.clone()), fleet.clone());
        let (workers, oracle) = Default::default();
        let mut world = Self {
            seed,
            steps: 0,
            rng,
            machine,
            board,
            fleet,
            awake: 0,
            boots: 0,
            daemon: None,
            workers,
            broken: false,
            calm: false,
            faults: 0,
            oracle,
            keys: 0,
        };
        world.enroll_all();
        while world.steps < steps {
            world.storm();
        }
        world.settle_down();
        world.forget_the_past();
        let faults = world.faults + world.machine.state().crashes;
        let oracle = &world.oracle;
        History {
            steps: world.steps,
            tasks: oracle.tasks.len(),
            runs: oracle.runs.len(),
            faults,
            kinds: oracle.kinds.clone(),
            digest: oracle.digest.clone(),
        }
    }

    fn storm(&mut self) {
        match self.rng.u32(..106) {
            100.. => self.lander_acts(),
            0..38 => self.some_worker_acts(),
            38..56 => self.daemon_acts(),
            56..70 => {
                let longest = [50, 2_000, 20_000, 90_000][self.rng.usize(..4)];
                let millis = self.rng.i64(0..longest);
                self.pass(millis);
            }
            70..76 => self.publish(None),
            76..82 => self.agent_pulls(),
            82 => self.operator_schedules(),
            83..94 => self.somebody_commands(),
            94..96 => self.late_write(),
            _ => self.fault(),
        }
        self.check();
    }

    pub fn check(&mut self) {
        self.steps += 1;
        self.observe();
        if self.steps.is_multiple_of(300) {
            self.audit();
        }
    }

    fn fault(&mut self) {
        self.faults += 1;
        match self.rng.u32(..20) {
            0..5 => {
                self.daemon = None;
                self.oracle.repository.kill_the_lander();
            }
            5..8 => self.kill_a_keeper(),
            8..10 => self.broken = !self.broken && self.rng.bool(),
            10..12 => {
                let step = self.rng.i64(-3_600_000..3_600_000);
                self.jump(step, dispatcher::Disruption::ClockStep(step));
            }
            12..14 => {
                let sleep = self.rng.i64(2_000..8 * 3_600_000);
                self.jump(sleep, dispatcher::Disruption::Stall);
            }
            14 => self.reboot(),
            _ => self.stranger_locks(),
        }
    }

    /// An agent that knows nothing of the board takes or drops a lock in the repository's folder.
    fn stranger_locks(&mut self) {
        let (file, expires_at) = (self.some_file(), self.now() + Span::minutes(self.rng.i64(1..30)));
        // A transaction that died may have withdrawn our lock early, and that is then fair game.
        let ours =
            self.workers.iter().any(|worker| self.oracle.holds(worker) && worker.files.contains(&file));
        let folder = &mut self.machine.state().folder;
        match folder.get(&file) {
            None if !ours => {
                drop(folder.insert(
                    file,
                    Some(ForeignLock { task: "t".into(), agent: "stranger".into(), expires_at }),
                ))
            }
            Some(Some(_)) => drop(folder.remove(&file)),
            Some(None) | None => {}
        }
    }

    /// Time passes for everyone.
    pub fn pass(&mut self, millis: i64) {
        self.awake += millis;
        self.machine.state().clock.0 += millis;
        self.keepers_attend();
    }

    pub fn now(&self) -> Time {
        self.machine.state().clock
    }

    /// With the faults over, everything that can finish without a person must.
    fn settle_down(&mut self) {
        (self.calm, self.broken) = (true, false);
        self.machine.state().folder.retain(|_, lock| lock.is_none());
        for profile in [None].into_iter().chain(PROFILES.iter().chain(&AGENTS).map(|who| Some(name(who)))) {
            let _ = self.send(&Caller::Operator, &Request::Resume { profile });
        }
        self.remove_schedules();
        let mut quiet_rounds = 0;
        for round in 0.. {
            assert!(round < 3000, "liveness: the fleet never comes to rest");
            let before = self.oracle.seq;
            self.enroll_all_if_stale();
            self.daemon_acts();
            self.check();
            self.agent_pulls_all();
            self.all_workers_act();
            self.check();
            self.lander_acts();
            self.check();
            quiet_rounds = if self.oracle.seq == before { quiet_rounds + 1 } else { 0 };
            // A clock that stepped back has left deadlines hours away.
            self.pass(if quiet_rounds == 0 { 2_000 } else { 2_000 << quiet_rounds.min(12) });
            if quiet_rounds > 16 {
                break;
            }
        }
        self.audit();
        self.check_rest();
        self.check_landings();
    }

    /// Sends a request as a client that may die at any point, and then is run again with the same key.
    pub fn send(&mut self, caller: &Caller, request: &Request) -> Result<Answer> {
        self.keys += 1;
        let key = format!("key {}", self.keys);
        self.maybe_doom(8);
        let mut answer = self.board.apply(caller, Some(&key), request);
        self.machine.state().crash = None;
        if answer.as_ref().is_err_and(|error| error.code == Code::BoardUnavailable) {
            answer = self.board.apply(caller, Some(&key), request);
        }
        if let Ok(first) = answer.as_ref().map_err(drop).and_then(|first| {
            if self.rng.u32(..10) == 0 && *first != Answer::Nothing { Ok(first) } else { Err(()) }
        }) {
            let before = self.last_seq();
            assert_eq!(
                self.board.apply(caller, Some(&key), request).as_ref(),
                Ok(first),
                "keys: a repeat of {request:?} got another answer"
            );
            assert_eq!(self.last_seq(), before, "keys: a repeat of {request:?} changed something");
        }
        if let Err(error) = &answer {
            assert_ne!(error.code.class(), board::Class::Failed, "{request:?} failed: {error}");
        }
        // One poke in five is lost.
        if let Some(daemon) = self.daemon.as_mut().filter(|_| self.rng.u32(..5) > 0) {
            daemon.poked = true;
        }
        answer
    }

    /// One time in `odds`, has the next user of the database die somewhere.
    pub fn maybe_doom(&mut self, odds: u32) {
        if !self.calm && self.rng.u32(..odds) == 0 {
            let calls = [10, 40, 120][self.rng.usize(..3)];
            self.machine.state().crash = Some(if self.rng.u32(..3) == 0 {
                Crash::OnceCommitted
            } else {
                Crash::After(self.rng.u32(..calls))
            });
        }
    }

    fn last_seq(&mut self) -> u64 {
        self.board.read(|tx| tx.last_seq()).unwrap()
    }

    pub fn some_file(&mut self) -> File {
        File::InRepository { root: "/repo".into(), path: format!("file{}", self.rng.u32(..5)) }
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        self.rng.choice(items).cloned()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("seed {0} failed at step {1}; DROVER_SEED={0} replays it", self.seed, self.steps);
        }
    }
}
