//! Starting and stopping the daemon, and what may happen to it meanwhile.

use std::fs;
use std::time::{Duration, Instant};

use drover_tests::Sandbox;
use drover_tests::processes::{self, Signal, is_alive, state};
use serde_json::json;

use crate::dispatch::endings;
use crate::onlooker::{Background, PATIENT, one_running, pid_in, sh, until_gone};

/// Lets task 1 finish, and checks that its first run was the only one.
#[track_caller]
fn finishes_undisturbed(sandbox: &Sandbox) {
    sandbox.write("go", "");
    assert_eq!(sandbox.until_state("1", "done")["runs"][0]["exit_code"], 0);
    assert_eq!(endings(sandbox, "1"), ["submitted"]);
}

#[track_caller]
fn was_released_at_no_cost(sandbox: &Sandbox, worker: u32) {
    assert_eq!(state(worker), None);
    let task = sandbox.show("1");
    assert_eq!((&task["state"], &task["failures"]), (&json!("ready"), &json!(0)));
    assert_eq!(endings(sandbox, "1"), ["released/shutdown"]);
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn stop_leaves_workers_for_the_next_daemon() {
    let sandbox = Sandbox::new();
    let [daemon, _, worker] = one_running(&sandbox, PATIENT, "");
    assert_eq!(sandbox.json(&["stop"]), json!({ "running": false, "was_running": true, "workers": 1 }));
    until_gone(&sandbox, daemon);
    assert!(is_alive(worker));
    assert_eq!(sandbox.json(&["stop"])["was_running"], false);
    sandbox.start();
    finishes_undisturbed(&sandbox);
}

#[test]
fn sigterm_leaves_workers_for_the_next_daemon() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", PATIENT, "");
    sandbox.add(&["work", "--profile", "w"]);
    let mut daemon = Background::drover(&sandbox, &["daemon"], "said");
    let worker = pid_in(&sandbox, "pid");
    sandbox.signal(daemon.pid(), Signal::TERM);
    assert_eq!(daemon.finish(&sandbox), Some(0));
    assert!(is_alive(worker));
    sandbox.start();
    finishes_undisturbed(&sandbox);
}

#[test]
fn drain_waits_for_workers_and_starts_no_more() {
    let sandbox = Sandbox::new();
    let [daemon, ..] = one_running(&sandbox, PATIENT, "");
    let next = sandbox.add(&["next", "--profile", "w"]);
    let mut stop = Background::drover(&sandbox, &["stop", "--drain"], "said");
    sandbox
        .until("it drains", || sandbox.ok(&["logs", "--daemon"]).contains("once the workers have finished"));
    assert!(is_alive(daemon) && is_alive(stop.pid()));
    finishes_undisturbed(&sandbox);
    assert_eq!(stop.finish(&sandbox), Some(0));
    assert_eq!(sandbox.show(&next)["runs"], json!([]));
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn stop_kill_stops_workers_and_releases_their_runs() {
    let sandbox = Sandbox::new();
    let [.., worker] = one_running(&sandbox, PATIENT, "");
    assert_eq!(sandbox.json(&["stop", "--kill"])["workers"], 0);
    was_released_at_no_cost(&sandbox, worker);
}

#[test]
fn ctrl_c_stops_workers_and_releases_their_runs() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", PATIENT, "");
    sandbox.add(&["work", "--profile", "w"]);
    let mut daemon = Background::drover(&sandbox, &["daemon"], "said");
    let worker = pid_in(&sandbox, "pid");
    sandbox.signal(daemon.pid(), Signal::INT);
    assert_eq!(daemon.finish(&sandbox), Some(0));
    was_released_at_no_cost(&sandbox, worker);
}

#[test]
fn daemon_hears_sigterm_though_it_was_started_with_signals_blocked() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("env");
    command.args(["--ignore-signal", "--block-signal"]).arg(&sandbox.binary).arg("daemon");
    let mut daemon = Background::start(command.stderr(std::process::Stdio::null()));
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    sandbox.signal(daemon.pid(), Signal::TERM);
    assert_eq!(daemon.finish(&sandbox), Some(0));
}

#[test]
fn second_daemon_on_one_home_is_refused() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start();
    for command in ["daemon", "start"] {
        assert!(sandbox.refused(&[command], 4, "daemon_running").contains(&format!("pid {daemon}")));
    }
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(sandbox.json(&["status", "--check"])["daemon"]["pid"], daemon);
}

#[test]
fn of_many_daemons_started_at_once_exactly_one_runs() {
    let sandbox = Sandbox::new();
    let starts = [0, 1, 2, 3, 4, 5].map(|n| Background::drover(&sandbox, &["start"], &format!("said{n}")));
    let mut codes = starts.map(|mut start| start.finish(&sandbox).unwrap());
    codes.sort();
    assert_eq!(codes, [0, 4, 4, 4, 4, 4]);
}

#[test]
fn daemon_that_cannot_open_its_lock_file_is_refused() {
    let sandbox = Sandbox::new();
    let task = sandbox.add(&["--", "true"]);
    fs::create_dir(sandbox.home.join("daemon.lock")).unwrap();
    for command in ["daemon", "start"] {
        assert!(sandbox.refused(&[command], 1, "io").contains("daemon.lock"));
    }
    assert_eq!(sandbox.show(&task)["runs"], json!([]));
}

#[test]
fn dispatch_goes_on_after_the_binary_is_replaced_and_the_launch_folder_deleted() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", &format!("{PATIENT}; drover heartbeat"), "");
    sandbox.add(&["work", "--profile", "w"]);
    sh(&sandbox, r#"mkdir bin launch; cp "$0" bin/drover; cd launch; ../bin/drover start --home ../home"#);
    pid_in(&sandbox, "pid");
    sh(&sandbox, r#"rmdir launch; cp "$0" bin/new; mv bin/new bin/drover"#);
    let later = sandbox.add(&["--", "drover", "submit", "later"]);
    assert_eq!(sandbox.until_state(&later, "done")["runs"][0]["summary"], "later");
    sh(&sandbox, "bin/drover stop; bin/drover start");
    finishes_undisturbed(&sandbox);
}

#[test]
fn home_may_have_a_long_path_with_spaces_and_accents() {
    for home in ["h".repeat(200), "l'été à Zürich/my home".to_owned()] {
        let sandbox = Sandbox::with_home(&home);
        let [daemon, ..] = one_running(&sandbox, &format!("{PATIENT}; drover heartbeat"), "");
        sandbox.kill(daemon);
        sandbox.start();
        finishes_undisturbed(&sandbox);
        assert_eq!(sandbox.json(&["stop"])["was_running"], true);
    }
}

#[test]
fn status_check_fails_while_the_daemon_is_dead() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["status", "--check"]).code, 1);
    let daemon = sandbox.start();
    sandbox.ok(&["status", "--check"]);
    sandbox.kill(daemon);
    assert_eq!(sandbox.run(&["status", "--check"]).code, 1);
    assert_eq!(sandbox.json(&["status"])["daemon"]["running"], false);
}

#[test]
fn status_check_fails_while_the_daemon_is_stalled() {
    let sandbox = Sandbox::new();
    let daemon = sandbox.start();
    sandbox.signal(daemon, Signal::STOP);
    sandbox.until("the check fails", || sandbox.run(&["status", "--check"]).code == 1);
    let seen = &sandbox.json(&["status"])["daemon"];
    assert_eq!((&seen["running"], &seen["stalled"]), (&json!(true), &json!(true)));
    sandbox.signal(daemon, Signal::CONT);
    sandbox.until("the check passes", || sandbox.run(&["status", "--check"]).code == 0);
}

#[test]
fn fleet_that_was_stopped_for_longer_than_the_lease_is_not_reclaimed() {
    let sandbox = Sandbox::new();
    let script = r#"echo $$ > "$HOME/pid"; until [ -e "$HOME/go" ]; do echo busy; sleep 0.05; done"#;
    let [daemon, keeper, worker] = one_running(&sandbox, script, "lease = '3s'");
    let before = sandbox.events().len();
    [daemon, keeper, worker].into_iter().for_each(|pid| sandbox.signal(pid, Signal::STOP));
    let stopped = Instant::now();
    sandbox.until("the lease has passed", || stopped.elapsed() > Duration::from_millis(3200));
    sandbox.signal(daemon, Signal::CONT);
    sandbox.until("the daemon has judged the lease", || {
        let judged =
            |event: &serde_json::Value| event["kind"] == "lease_refreshed" || event["kind"] == "expired";
        sandbox.events()[before..].iter().any(judged)
    });
    [keeper, worker].into_iter().for_each(|pid| _ = processes::signal(&sandbox.root, pid, Signal::CONT));
    finishes_undisturbed(&sandbox);
}
