//! A year of schedules in New York, with both clock changes, crashes inside the tick and outages of up to 12 days.

mod almanac;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::LazyLock;

use board::schedule::{Cadence, CatchUp, Order, Overlap};
use board::store::{EventQuery, TaskFilter, TaskQuery};
use board::{Board, Caller, Code, Command, Draft, Exit, Fleet, Host, LaunchId, Policy, RenewOn, Request};
use board::{EventData, RunLimits, Span, Status, Time};
use dispatcher::{Disruption, Input, Mode, Report};
use fastrand::Rng;
use stores::sqlite::Sqlite;

use crate::machine::{Crash, Machine, Mortal};
use crate::world::name;
use almanac::{AUTUMN, Account, DAY, HOUR, MINUTE, NEW_YEAR, Rule, SPRING};

/// A cron expression or an interval, the same in the judge's terms, the policies, and the longest that a job takes.
const SCHEDULES: [(&str, Rule, Overlap, CatchUp, i64); 7] = [
    ("30 2 * * *", Rule::Fixed(|at| (at.hour, at.minute) == (2, 30)), Overlap::Skip, CatchUp::All, 26 * HOUR),
    (
        "30 1 * * *",
        Rule::Fixed(|at| (at.hour, at.minute) == (1, 30)),
        Overlap::Queue,
        CatchUp::Latest,
        30 * HOUR,
    ),
    (
        "0 9 * * MON-FRI",
        Rule::Fixed(|at| (at.hour, at.minute) == (9, 0) && (1..=5).contains(&at.weekday)),
        Overlap::Replace,
        CatchUp::None,
        40 * HOUR,
    ),
    (
        "*/30 1-3 * * 7",
        Rule::Wildcard(|at| at.minute % 30 == 0 && (1..=3).contains(&at.hour) && at.weekday == 0),
        Overlap::Skip,
        CatchUp::None,
        40 * MINUTE,
    ),
    (
        "* 1-3 9 3 *",
        Rule::Wildcard(|at| (1..=3).contains(&at.hour) && at.day_of_year == 68),
        Overlap::Queue,
        CatchUp::Latest,
        30 * MINUTE,
    ),
    (
        "* 1 2 11 *",
        Rule::Wildcard(|at| at.hour == 1 && at.day_of_year == 306),
        Overlap::Replace,
        CatchUp::All,
        2 * MINUTE,
    ),
    ("77h", Rule::Every(77 * HOUR), Overlap::Replace, CatchUp::All, 100 * HOUR),
];

static SLOTS: LazyLock<[VecDeque<Time>; 7]> = LazyLock::new(|| SCHEDULES.map(|(_, rule, ..)| rule.slots()));

/// How long a job takes to stop: long enough for the slot that waits on it to be replaced in its turn.
const DYING: Span = Span::seconds(90);

struct Job {
    launch: LaunchId,
    ends_at: Time,
    replaced: bool,
}

struct Year {
    rng: Rng,
    machine: Machine,
    board: Board,
    accounts: Vec<Account>,
    /// Each schedule's worker, from its start until a tick has been told of its exit.
    jobs: Vec<Option<Job>>,
    /// When the daemon first ticked, unless it has yet to.
    up_since: Option<Time>,
}

fn index(schedule: &board::Name) -> usize {
    schedule.as_str().parse().unwrap()
}

impl Year {
    fn new(seed: u64) -> Self {
        let machine = Machine::new(seed);
        machine.state().clock = Time(NEW_YEAR);
        let limits = RunLimits {
            shell: true,
            renew_on: RenewOn::Alive,
            lease: Span::hours(200),
            ..RunLimits::default()
        };
        let policies = [(name("shell"), Policy { concurrency: 64, limits, ..Policy::default() })].into();
        let store = Mortal { store: Box::new(Sqlite::in_memory().unwrap()), machine: machine.clone() };
        let mut board =
            Board::new(Box::new(store), Box::new(machine.clone()), Fleet { policies, ..Fleet::default() });
        let mut accounts = Vec::new();
        for (nth, (when, _, overlap, catch_up, _)) in SCHEDULES.into_iter().enumerate() {
            let cron = || Cadence::Cron { expression: when.into(), zone: "America/New_York".into() };
            let cadence = when.parse().map_or_else(|_| cron(), Cadence::Every);
            let drafts = vec![Draft { command: Some(Command::Script("work".into())), ..Draft::default() }];
            let order = Order::Add { cadence, overlap, catch_up, drafts, origin: None };
            board
                .apply(&Caller::Operator, None, &Request::Schedule { name: name(&nth.to_string()), order })
                .unwrap();
            let (waiting, owed) = Default::default();
            accounts.push(Account { coming: SLOTS[nth].clone(), overlap, catch_up, waiting, owed });
        }
        let jobs = SCHEDULES.map(|_| None).into();
        Self { rng: Rng::with_seed(seed), machine, board, accounts, jobs, up_since: None }
    }

    /// Returns when the daemon asks to be woken, or `None` if it died.
    fn tick(&mut self, now: Time) -> Option<Time> {
        self.machine.state().clock = now;
        let ended = |job: &Job| job.ends_at <= now;
        // One in sixteen fails, and leaves a blocked task that must not count as overlap.
        let exit = |job: &Job| Exit::bare(Status::Code(i32::from(job.ends_at.0 % 16 == 1) * 78), job.ends_at);
        let reports: Vec<_> = self
            .jobs
            .iter()
            .flatten()
            .filter(|job| ended(job))
            .map(|job| (job.launch, Report::Ended(exit(job))))
            .collect();
        let host = Host { name: "simulated".into(), boot: "0".into(), session: None };
        let disruption = self.up_since.is_none().then_some(Disruption::Restart);
        let input =
            Input { host: &host, mode: Mode::Dispatch, reports: &reports, disruption, watchlist: None };
        self.machine.state().crash = (self.rng.u32(..12) == 0).then(|| Crash::After(self.rng.u32(..60)));
        let ticked = self.board.write(|tx| dispatcher::tick(tx, &input));
        self.machine.state().crash = None;
        let orders =
            ticked.inspect_err(|error| assert_eq!(error.code, Code::BoardUnavailable, "{error}")).ok()?;

        let up_since = *self.up_since.get_or_insert(now);
        for (account, job) in self.accounts.iter_mut().zip(&mut self.jobs) {
            job.take_if(|job| ended(job));
            let replaces = account.look(now, up_since, job.is_some());
            if let Some(job) = job {
                // The order to stop is repeated until the job has gone.
                job.replaced |= replaces;
                if orders.stop.iter().any(|run| run.launch() == job.launch) {
                    assert!(job.replaced, "replace: a job was stopped at {now} for no slot");
                    job.ends_at = job.ends_at.min(now + DYING);
                } else {
                    assert!(!job.replaced || job.ends_at <= now + DYING, "replace: a job outlived {now}");
                }
            }
        }
        for start in &orders.start {
            let slot = start.task.spec.slot.as_ref().unwrap();
            let nth = index(&slot.schedule);
            assert_eq!(
                self.accounts[nth].owed.get(&slot.at),
                Some(&"fired"),
                "slots: {slot:?} started at {now}"
            );
            let job = Job {
                launch: start.run.launch(),
                replaced: false,
                ends_at: Time(now.0 + self.rng.i64(1..SCHEDULES[nth].4)),
            };
            assert!(
                self.jobs[nth].replace(job).is_none(),
                "overlap: {slot:?} started beside an earlier slot"
            );
        }
        let wake_at = orders.wake_at.unwrap();
        assert!(wake_at > now, "idle: the daemon spins at {now}");
        let first_slot = self.accounts.iter().filter_map(|account| account.coming.front()).min().unwrap();
        assert!(wake_at <= *first_slot, "slots: the daemon would sleep through {first_slot}");
        Some(wake_at)
    }

    /// With `watchful`, no long outage touches the clock changes.
    fn live(&mut self, watchful: bool) {
        let mut now = Time(NEW_YEAR);
        while now.0 < NEW_YEAR + 365 * DAY {
            let woken = self.tick(now).filter(|_| self.rng.u32(..100) > 0);
            let exits = self.jobs.iter().flatten().map(|job| job.ends_at);
            if let Some(wake_at) = woken {
                now = exits.fold(wake_at, Time::min) + Span::from_millis(self.rng.i64(0..2000));
                continue;
            }
            self.up_since = None;
            let longest = match self.rng.u32(..40) {
                0 => 12 * DAY,
                1..5 => DAY,
                _ => 5 * MINUTE,
            };
            let near = [SPRING, AUTUMN]
                .iter()
                .any(|change| (now.0 - 6 * HOUR..now.0 + longest + DAY).contains(change));
            now.0 += self.rng.i64(0..if watchful && near { 5000 } else { longest });
        }
    }

    /// Compares the events and the tasks with the judge's accounts, and returns what became of slots.
    fn audit(&mut self) -> BTreeSet<&'static str> {
        let everything = TaskFilter { limit: usize::MAX, ..TaskFilter::default() };
        let (events, tasks) = self
            .board
            .read(|tx| {
                let events = tx.events(&EventQuery { after: 0, task: None, limit: usize::MAX })?;
                Ok((events, tx.tasks(&TaskQuery::Newest(&everything))?))
            })
            .unwrap();
        let mut told = SCHEDULES.map(|_| BTreeMap::new());
        for slot in tasks.into_iter().filter_map(|task| task.spec.slot) {
            let again = told[index(&slot.schedule)].insert(slot.at, "fired".to_owned());
            assert_eq!(again, None, "slots: {slot:?} fired twice");
        }
        for event in events {
            let EventData::SlotSkipped { schedule, skip, .. } = event.data else { continue };
            let slots = self.accounts[index(&schedule)].owed.range(skip.slots.first..=skip.slots.last);
            assert_eq!(slots.clone().count() as u64, skip.slots.count, "slots: {skip:?} is miscounted");
            for (&slot, _) in slots {
                let again = told[index(&schedule)].insert(slot, skip.reason.to_string());
                assert_eq!(again, None, "slots: {slot} of schedule {schedule} has two fates");
            }
        }
        for (account, told) in self.accounts.iter().zip(&told) {
            assert_eq!(account.owed.len(), told.len(), "slots: one was lost, or made up");
            for (slot, fate) in &account.owed {
                assert_eq!(told[slot], *fate, "slots: {slot} met the wrong fate");
            }
        }
        self.accounts.iter().flat_map(|account| account.owed.values().copied()).collect()
    }
}

fn simulate(seeds: std::ops::Range<u64>) {
    let live = |seed: u64| {
        println!("the year of seed {seed}; DROVER_SEED={seed} replays it");
        let mut year = Year::new(seed);
        year.live(seed.is_multiple_of(2));
        let slots: usize = year.accounts.iter().map(|account| account.owed.len()).sum();
        println!("{slots} slots, {} crashes inside a tick", year.machine.state().crashes);
        year.audit()
    };
    let replayed =
        std::env::var("DROVER_SEED").ok().map(|seed| seed.parse().expect("DROVER_SEED is a number"));
    let fates: BTreeSet<_> = replayed.map_or(seeds, |seed| seed..seed + 1).flat_map(live).collect();
    let all = ["fired", "missed", "overlap", "queue_full", "replaced"];
    assert!(replayed.is_some() || fates == all.into(), "only {fates:?} were reached");
}

#[test]
fn each_slot_of_a_year_fires_or_is_skipped_exactly_once() {
    // In this seed a job ends in the very tick in which the slot that waits on it is replaced.
    simulate(2..3);
}

#[test]
#[ignore = "the long mode: cargo test --test simulation -- --ignored --nocapture twenty_years"]
fn each_slot_of_twenty_years_fires_or_is_skipped_exactly_once() {
    simulate(3..23);
}

#[test]
fn overdue_slot_makes_no_reader_write_and_no_daemon_spin() {
    let Year { machine, mut board, .. } = Year::new(0);
    let now = Time(NEW_YEAR + 30 * DAY);
    machine.state().clock = now;
    assert_eq!(board.read(|tx| tx.next_due()).unwrap(), None);
    board.apply(&Caller::Operator, None, &Request::Pause { profile: None }).unwrap();
    let host = Host { name: "simulated".into(), boot: "0".into(), session: None };
    let mut wake_at = |mode| {
        let input = Input { host: &host, mode, reports: &[], disruption: None, watchlist: None };
        board.write(|tx| dispatcher::tick(tx, &input)).unwrap().wake_at
    };
    assert_eq!([wake_at(Mode::Drain), wake_at(Mode::Kill)], [None, None]);
    assert!(wake_at(Mode::Dispatch) > Some(now));
}

#[test]
fn idle_tick_makes_no_more_calls_for_many_schedules_than_for_few() {
    let Year { machine, mut board, .. } = Year::new(0);
    let host = Host { name: "simulated".into(), boot: "0".into(), session: None };
    let calls = |board: &mut Board| {
        machine.state().crash = Some(Crash::After(u32::MAX));
        let input =
            Input { host: &host, mode: Mode::Dispatch, reports: &[], disruption: None, watchlist: None };
        board.write(|tx| dispatcher::tick(tx, &input)).unwrap();
        machine.state().crash.take()
    };
    let [_, few] = [calls(&mut board), calls(&mut board)];
    for nth in 0..200 {
        let drafts = vec![Draft { title: Some("t".into()), ..Draft::default() }];
        let (cadence, overlap, catch_up) = (Cadence::Every(Span::hours(1)), Overlap::Skip, CatchUp::All);
        let order = Order::Add { cadence, overlap, catch_up, drafts, origin: None };
        board
            .apply(&Caller::Operator, None, &Request::Schedule { name: name(&format!("s{nth}")), order })
            .unwrap();
    }
    assert_eq!(calls(&mut board), few);
}
