//! Many clients, many workers, and none of either.

use std::path::PathBuf;
use std::time::Duration;

use board::Time;
use drover_tests::{Sandbox, processes};

use crate::figures::{cpu_ms, from_proc, quantile, row, seconds, table};
use crate::peers::{Peer, Queue};

/// `$DROVER_BESIDE` may name another build, to measure in the same run.
pub fn writers() {
    table(&[
        "32 clients, 100 writes each",
        "writes a second",
        "p50 ms",
        "p99 ms",
        "worst ms",
        "jobs a second meanwhile",
        "longest gap between claims, ms",
    ]);
    let beside = std::env::var_os("DROVER_BESIDE").map(PathBuf::from);
    for write in ["add --hold -- true", "comment 30000 noted"] {
        for binary in [drover_tests::binary().to_owned()].into_iter().chain(beside.clone()) {
            let mut sandbox = Sandbox::new();
            sandbox.binary = binary;
            crowd_of_writers(sandbox, &Vec::from_iter(write.split(' ')));
        }
    }
}

fn crowd_of_writers(sandbox: Sandbox, write: &[&str]) {
    const CLIENTS: usize = 32;
    const WRITES: usize = 100;
    let Queue { sandbox, .. } = &Queue::start_in(sandbox, Peer::Drover, 8);
    sandbox.write("jobs.jsonl", "{\"command\":[\"/bin/true\"]}\n".repeat(30_000));
    sandbox.ok(&["add", "--from", "jobs.jsonl"]);
    let began = Time::now();
    let client = || (0..WRITES).map(|_| seconds(|| sandbox.ok(write)) * 1e3).collect::<Vec<_>>();
    let took: Vec<f64> = std::thread::scope(|scope| {
        let clients: Vec<_> = (0..CLIENTS).map(|_| scope.spawn(client)).collect();
        clients.into_iter().flat_map(|client| client.join().expect("no write fails")).collect()
    });
    let ended = Time::now();
    sandbox.ok(&["stop", "--kill"]);
    let claims = sandbox.events().into_iter().filter(|event| event["kind"] == "claimed");
    let times = claims
        .map(|event| event["at"].as_str().unwrap().parse::<Time>().unwrap())
        .filter(|at| (began..ended).contains(at));
    let times: Vec<i64> = [began].into_iter().chain(times).chain([ended]).map(|at| at.0).collect();
    let gap = times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    let a_second = |count: usize| format!("{:.0}", count as f64 * 1e3 / (ended.0 - began.0) as f64);

    let quantiles = [0.5, 0.99, 1.0].map(|share| format!("{:.0}", quantile(&took, share)));
    let dispatch = [a_second(times.len() - 2), gap.to_string()];
    row(
        &format!("`{}`, {}", write[0], sandbox.ok(&["--version"]).trim()),
        [a_second(took.len())].into_iter().chain(quantiles).chain(dispatch),
    );
}

pub fn idle() {
    let queue = Queue::start(Peer::Drover, 8);
    queue.drain(100);
    table(&["Daemon", "resident MiB", "of which not mapped files", "wake-ups a second", "CPU ms a second"]);
    watch_idle(&queue, "idle, after 100 jobs");
    for nth in 1..=10_000 {
        // None of them comes due while the daemon is watched.
        let cron = format!("{} {} 29 2 *", nth % 60, nth % 24);
        queue.sandbox.ok(&["schedule", "add", &format!("s{nth}"), "--cron", &cron, "--", "true"]);
        if nth == 1 {
            watch_idle(&queue, "idle, with 1 schedule");
        }
    }
    watch_idle(&queue, "idle, with 10,000 schedules");
}

fn watch_idle(queue: &Queue, label: &str) {
    const WATCHED: Duration = Duration::from_secs(20);
    let pid = queue.sandbox.json(&["status"])["daemon"]["pid"].to_string();
    let threads =
        || std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().map(|thread| thread.unwrap().file_name());
    queue.sandbox.until("the keepers have left", || queue.sandbox.processes().len() == 1);
    let sleeps = || -> std::collections::BTreeMap<_, f64> {
        threads()
            .map(|id| {
                (
                    id.clone(),
                    from_proc(&format!("{pid}/task/{}/status", id.display()), "voluntary_ctxt_switches:"),
                )
            })
            .collect()
    };
    let (before, cpu_before) = (sleeps(), cpu_ms(&pid));
    std::thread::sleep(WATCHED);
    let woken: f64 = sleeps().iter().map(|(thread, after)| after - before.get(thread).unwrap_or(&0.0)).sum();
    let [resident, own] = ["VmRSS:", "RssAnon:"]
        .map(|field| format!("{:.1}", from_proc(&format!("{pid}/status"), field) / 1024.0));
    let a_second = |amount: f64| format!("{:.2}", amount / WATCHED.as_secs_f64());
    row(label, [resident, own, a_second(woken), a_second(cpu_ms(&pid) - cpu_before)]);
}

pub fn workers() {
    const WORKERS: usize = 1000;
    let sandbox = Sandbox::new();
    sandbox.settings(&format!("max_workers = {WORKERS}"));
    let script = "while drover heartbeat; do echo >> ~/beats; sleep 10; done";
    sandbox.worker(
        "beater",
        script,
        &format!("concurrency = {WORKERS}\nlease = '30s'\nrenew_on = 'heartbeat'"),
    );
    sandbox.write("jobs.jsonl", "{\"title\":\"beat\",\"profile\":\"beater\"}\n".repeat(WORKERS));
    sandbox.ok(&["add", "--from", "jobs.jsonl"]);
    let daemon = sandbox.start();
    sandbox.until("all are running", || sandbox.json(&["status"])["tasks"]["running"] == WORKERS);
    // Two whole leases.
    std::thread::sleep(Duration::from_secs(60));
    let ours = sandbox
        .processes()
        .into_iter()
        .filter(|&pid| pid == daemon || processes::parent(pid) == Some(daemon));
    let kib: f64 = ours.map(|pid| from_proc(&format!("{pid}/smaps_rollup"), "Pss:")).sum();
    let events = sandbox.events();
    let count = |kind: &str| events.iter().filter(|event| event["kind"] == kind).count().to_string();
    table(&["Workers", "KiB (PSS) of daemon and keepers, each", "heartbeats", "expiries"]);
    row(
        "1,000, a heartbeat every 10 s on a 30 s lease",
        [format!("{:.0}", kib / WORKERS as f64), sandbox.read("beats").len().to_string(), count("expired")],
    );
    sandbox.ok(&["stop", "--kill"]);
}
