//! Every kind of outage at random, on all hosts and the database at once, while tasks are published.
//!
//! The seed (`DROVER_SEED`) fixes the graph and the dice. The kernel's scheduling is not replayed.

use std::collections::BTreeMap;
use std::thread::{ScopedJoinHandle, sleep};
use std::time::{Duration, Instant};

use drover_tests::processes::Signal;
use drover_tests::proxy::Break;
use fastrand::Rng;
use serde_json::{Value, json};

use super::fleet::{Fleet, Host, SHORT_LEASE};

/// Each profile's name, its seats, its worker, and the rest of its file.
const PROFILES: [(&str, usize, &str, &str); 4] = [
    ("plain", 3, "note begin; sleep $NAP; held; note end", "pools = ['shared']"),
    (
        "detaches",
        3,
        "setsid sleep 999 >/dev/null 2>&1 & note begin; sleep $NAP; held; note end",
        "pools = ['shared']",
    ),
    ("stubborn", 2, r#"trap "" TERM; note begin; sleep $NAP; held; note end"#, ""),
    (
        "submits",
        2,
        "note begin; drover heartbeat || exit 1; held; note end; drover submit done && note submitted",
        "require_submit = true",
    ),
];
/// Longer than it takes for a silent host's runs to be taken from it.
const PAST_THE_LEASE: Duration = Duration::from_secs(11);
/// How many tasks the publisher may be ahead of the workers.
const AHEAD: usize = 40;

#[derive(Clone, Copy, Debug)]
enum Fault {
    DaemonKilled,
    HostKilled,
    DaemonStopped,
    Cut,
    Refused,
}

fn millis(random: &mut Rng, most: u64) -> Duration {
    Duration::from_millis(random.u64(..most))
}

/// Starts a daemon, which fails while the database is down.
fn start(host: &Host) -> u32 {
    let started = host
        .find("the daemon starts", || Some(host.run(&["--json", "start"])).filter(|start| start.code == 0));
    serde_json::from_str::<Value>(&started.stdout).unwrap()["pid"].as_u64().unwrap() as u32
}

/// Every third fault outlasts the lease, and each host has its own turn for that. Returns what it did.
fn plague(host: &Host, mut daemon: u32, rounds: std::ops::Range<usize>, mut random: Rng) -> Vec<String> {
    use Fault::*;
    let round = |round: usize| {
        let long = round.is_multiple_of(3);
        host.proxy.break_at_commit([Break::BeforeCommit, Break::AfterCommit][random.usize(..2)]);
        sleep(millis(&mut random, 3000));
        if long {
            host.hold();
            sleep(millis(&mut random, 1000));
        }
        let fault = [DaemonKilled, HostKilled, DaemonStopped, Cut, Refused][random.usize(..5)];
        match fault {
            DaemonKilled => host.kill(daemon),
            HostKilled => (host.kill(daemon), host.kill_all()).1,
            DaemonStopped => host.signal(daemon, Signal::STOP),
            Cut => host.proxy.cut(),
            Refused => host.proxy.reset(),
        }
        // Some of the others end just as the fence falls.
        sleep(if long { PAST_THE_LEASE } else { millis(&mut random, 8000) });
        host.let_go();
        match fault {
            DaemonKilled | HostKilled => daemon = start(host),
            DaemonStopped => host.signal(daemon, Signal::CONT),
            Cut | Refused => host.proxy.mend(),
        }
        format!("{fault:?}{}", if long { " past the lease" } else { "" })
    };
    rounds.map(round).collect()
}

fn restart_the_database(fleet: &Fleet, times: usize, mut random: Rng) -> Vec<String> {
    let restart = |time: usize| {
        sleep(Duration::from_secs(12) + millis(&mut random, 12_000));
        let (crash, long) = (random.bool(), time % 4 == 3);
        if crash {
            fleet.server.crash()
        } else {
            fleet.server.stop()
        }
        sleep(if long { PAST_THE_LEASE } else { millis(&mut random, 2000) });
        fleet.server.start_again();
        format!(
            "Database{}{}",
            if crash { "Crashed" } else { "Stopped" },
            if long { " past the lease" } else { "" }
        )
    };
    (0..times).map(restart).collect()
}

/// Publishes a few tasks, repeating the `add` until it is acknowledged, and notes their ids.
fn publish(fleet: &Fleet, ids: &mut Vec<u64>, random: &mut Rng) {
    let row = |place: usize| {
        let recent = &ids[ids.len().saturating_sub(20)..];
        let row = json!({
            "title": format!("t{place}"),
            "key": format!("t{place}"),
            "profile": PROFILES[random.usize(..PROFILES.len())].0,
            "after": recent.iter().filter(|_| random.u8(..40) == 0).collect::<Vec<_>>(),
            "env": { "NAP": format!("0.{:03}", random.u32(..400)) },
        });
        format!("{row}\n")
    };
    let rows: String = (ids.len()..ids.len() + 5).map(row).collect();
    let added = fleet.desk.find("the tasks are published", || {
        let outcome = fleet.desk.feed(&["--json", "add", "--from", "-"], rows.as_bytes());
        assert!(outcome.code == 0 || outcome.stderr.contains("board_unavailable"), "{outcome:?}");
        (outcome.code == 0).then_some(outcome.stdout)
    });
    let added: Vec<Value> = serde_json::from_str(&added).unwrap();
    ids.extend(added.iter().map(|task| task["id"].as_u64().unwrap()));
}

fn weather(rounds: usize) {
    let seed = std::env::var("DROVER_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    eprintln!("DROVER_SEED={seed}");
    let mut random = Rng::with_seed(seed);
    let Some(fleet) = &Fleet::new(SHORT_LEASE) else { return };
    PROFILES.iter().for_each(|(name, seats, script, more)| fleet.profile(name, *seats, script, more));
    fleet.profile("slot", 1, "note begin; note end", "");
    let (daemons, began, mut ids) = (fleet.start_all(), Instant::now(), Vec::new());
    fleet.tick_each_second();
    let faults: Vec<String> = std::thread::scope(|scope| {
        let dice = random.fork();
        let mut plagues = vec![scope.spawn(move || restart_the_database(fleet, rounds / 3, dice))];
        for (turn, (host, daemon)) in fleet.hosts.iter().zip(daemons).enumerate() {
            let dice = random.fork();
            plagues.push(scope.spawn(move || plague(host, daemon, turn..turn + rounds, dice)));
        }
        while !plagues.iter().all(ScopedJoinHandle::is_finished) {
            let journal = fleet.journal();
            let ended = journal.iter().filter(|entry| entry.word == "end" && entry.slot.is_none()).count();
            if ids.len() < ended + AHEAD {
                publish(fleet, &mut ids, &mut random);
            }
            sleep(Duration::from_millis(300));
        }
        plagues.into_iter().flat_map(|plague| plague.join().unwrap()).collect()
    });

    let tasks = fleet.judge();
    let published = tasks.iter().filter(|task| task["schedule"].is_null());
    let titles: BTreeMap<_, _> =
        published.map(|task| (task["id"].as_u64().unwrap(), task["title"].clone())).collect();
    assert_eq!(titles, ids.iter().enumerate().map(|(place, &id)| (id, json!(format!("t{place}")))).collect());

    let mut counts = BTreeMap::<_, usize>::new();
    faults.iter().for_each(|fault| *counts.entry(fault).or_default() += 1);
    let starts = fleet.journal().iter().filter(|entry| entry.word == "begin").count();
    let (slots, took) = (tasks.len() - ids.len(), began.elapsed());
    eprintln!("{} tasks and {slots} slots in {took:.0?}: {starts} starts\n{counts:#?}", ids.len());
}

#[test]
fn random_outages_of_hosts_and_the_database_lose_nothing_and_run_nothing_twice_at_once() {
    weather(3);
}

#[test]
#[ignore = "takes minutes"]
fn three_hosts_survive_a_hundred_outages() {
    weather(30);
}
