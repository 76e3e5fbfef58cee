//! The daemon, and processes that nobody keeps.

use drover_tests::Sandbox;
use drover_tests::processes::{Signal, is_alive};
use serde_json::json;

use super::{Report, initialised};
use crate::onlooker::{Background, add_all, one_running, pid_in, until_gone};

#[test]
fn daemon_that_is_stopped_dead_or_stalled_is_told_apart() {
    let sandbox = initialised(Sandbox::new());
    sandbox.kill(sandbox.start());
    Report::of(&sandbox).has("daemon", &["failure daemon_died: last ticked at"]);
    let daemon = sandbox.start();
    sandbox.until("all is well", || Report::of(&sandbox).codes().is_empty());
    sandbox.signal(daemon, Signal::STOP);
    let stalled =
        sandbox.find("it is stalled", || Some(Report::of(&sandbox)).filter(|it| it.0["ok"] == false));
    assert_eq!(stalled.has("daemon", &["failure daemon_stalled: a tick"])[0]["pids"], json!([daemon]));
    sandbox.signal(daemon, Signal::CONT);
    sandbox.ok(&["stop"]);
    Report::of(&sandbox).has("daemon", &["warning daemon_down: no daemon"]);
}

#[test]
fn process_that_outlives_its_run_is_named_and_left_alone() {
    let sandbox = initialised(Sandbox::new());
    one_running(&sandbox, r#"env > "$HOME/env"; echo $$ > "$HOME/pid"; await go"#, "");
    // As `at` does, something outside the worker's tree starts a job with the worker's environment.
    let variables = sandbox.read("env");
    let inherited = variables.lines().filter_map(|line| line.split_once('='));
    let job = Background::start(sandbox.program("sleep").arg("999").envs(inherited));
    Report::of(&sandbox).has("processes", &[]);

    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    let report = Report::of(&sandbox);
    let found = report.has("processes", &["failure stray_process: run 1 of task 1 is over"]);
    assert_eq!(found[0]["pids"], json!([job.pid()]));
    assert!(is_alive(job.pid()));
    // It is nothing to another home.
    Report::of(&initialised(Sandbox::new())).has("processes", &[]);
    drop(job);
    Report::of(&sandbox).has("processes", &[]);
}

#[test]
fn worker_is_astray_without_its_keeper_but_not_without_the_daemon() {
    let sandbox = initialised(Sandbox::new());
    let [_, keeper, _] = one_running(&sandbox, r#"echo $$ > "$HOME/pid"; exec sleep 999"#, "attempts = 1");
    let worker = pid_in(&sandbox, "pid");
    sandbox.ok(&["stop"]);
    Report::of(&sandbox).has("processes", &[]);
    sandbox.kill(keeper);
    let report = Report::of(&sandbox);
    assert_eq!(
        report.has("processes", &["warning keeper_gone: run 1 of task 1"])[0]["pids"],
        json!([worker])
    );
    assert!(is_alive(worker));
    sandbox.start();
    until_gone(&sandbox, worker);
    Report::of(&sandbox).has("processes", &[]);
}

#[test]
fn busy_healthy_fleet_raises_no_alarm_and_loses_nothing() {
    let sandbox = initialised(Sandbox::new());
    // Each run is over while its worker and an orphan still live, and then has a check under another mark.
    sandbox.worker(
        "w",
        "setsid sleep 999 >/dev/null 2>&1 & drover submit early; sleep 0.05",
        "concurrency = 4\nverify = 'sleep 0.02'",
    );
    sandbox.start();
    let mut published = 0;
    for _ in 0..20 {
        add_all(&sandbox, (0..4).map(|_| json!({ "title": "work", "profile": "w" })));
        published += 4;
        let report = Report::of(&sandbox);
        // On a loaded machine, a tick can really be late.
        assert!(report.codes().iter().all(|code| *code == "daemon_stalled"), "{:#}", report.0);
    }
    sandbox.ok(&["wait"]);
    assert_eq!(sandbox.json(&["status"])["tasks"]["done"], published);
}
