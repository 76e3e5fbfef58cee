//! Workers outlive the daemon, and a run outlives its keeper only until its processes are stopped.

use std::fs;
use std::path::PathBuf;

use drover_tests::Sandbox;
use drover_tests::processes::{Signal, command_line, is_alive, parent, state};
use serde_json::{Value, json};

use crate::dispatch::endings;
use crate::onlooker::{Background, PATIENT, can_unshare, one_running, pid_in, sh, until_gone};

/// A first attempt that waits with a child in another session, and a second that lists what is left of them.
const TREE: &str = r#"
    cd "$HOME"
    [ -e pid ] && { for pid in $(cat pid child); do grep -s '^State:.[^ZX]' /proc/$pid/status; done > overlap; exit 0; }
    trap '' TERM
    setsid sleep 999 & echo $! > child
    echo $$ > pid; await go"#;
const BRISK: &str = "kill_grace = '300ms'\nbackoff = '1ms'";

/// A keeper's record is its last argument.
fn record_of(keeper: u32) -> PathBuf {
    command_line(keeper).split_whitespace().last().unwrap().into()
}

#[test]
fn exit_while_the_daemon_is_down_is_recorded_with_all_its_output() {
    let sandbox = Sandbox::new();
    let script = format!(r#"echo ran >> "$HOME/ran"; echo before; {PATIENT}; seq 50000; exit 7"#);
    let [daemon, keeper, _] = one_running(&sandbox, &script, "attempts = 1");
    sandbox.kill(daemon);
    sandbox.write("go", "");
    until_gone(&sandbox, keeper);
    sandbox.start();
    assert_eq!(sandbox.until_state("1", "blocked")["runs"][0]["exit_code"], 7);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit"]);
    let numbers: String = (1..=50_000).map(|number| format!("{number}\n")).collect();
    assert!(sandbox.ok(&["logs", "1"]) == format!("before\n{numbers}"));
    assert_eq!(sandbox.read("ran"), "ran\n");
}

#[test]
fn killed_keeper_has_its_tree_stopped_before_the_task_is_retried() {
    for daemon_down in [false, true] {
        let sandbox = Sandbox::new();
        let [daemon, keeper, _] = one_running(&sandbox, TREE, BRISK);
        if daemon_down {
            sandbox.kill(daemon);
        }
        sandbox.kill(keeper);
        if daemon_down {
            sandbox.start();
        }
        let task = sandbox.until_state("1", "done");
        assert_eq!(endings(&sandbox, "1"), ["failed/lost", "submitted"]);
        assert_eq!((&task["failures"], &task["runs"][0]["exit_code"]), (&json!(1), &Value::Null));
        assert_eq!(fs::read_to_string(sandbox.root.join("overlap")).unwrap(), "");
    }
}

#[test]
fn terminated_keeper_never_reports_success_and_costs_no_failure() {
    let sandbox = Sandbox::new();
    let script = format!("[ $DROVER_RUN = 1 ] || exit 0; trap 'exit 0' TERM; {PATIENT}");
    let [_, keeper, _] = one_running(&sandbox, &script, "attempts = 1");
    sandbox.signal(keeper, Signal::TERM);
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
    assert_eq!(endings(&sandbox, "1"), ["released/shutdown", "submitted"]);
}

#[test]
fn shutdown_that_reaches_the_worker_before_its_keeper_costs_no_failure() {
    for work in ["exec sleep 999", "sleep 999 & wait"] {
        let sandbox = Sandbox::new();
        let script = format!(r#"[ $DROVER_RUN = 1 ] || exit 0; echo $$ > "$HOME/pid"; {work}"#);
        let [_, keeper, worker] = one_running(&sandbox, &script, "attempts = 1");
        // The keeper has reaped the worker by the time of its own signal.
        let shutdown = "kill $0; while kill -0 $0 2>/dev/null; do :; done; kill $1";
        let pids = [worker, keeper].map(|pid| pid.to_string());
        assert!(sandbox.program("sh").args(["-c", shutdown]).args(pids).status().unwrap().success());
        assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
        assert_eq!(endings(&sandbox, "1"), ["released/shutdown", "submitted"]);
    }
}

#[test]
fn task_that_always_terminates_its_keeper_is_not_run_for_ever() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--sh", "kill $PPID; exec sleep 999"]);
    sandbox.start();
    sandbox.until_state("1", "blocked");
    assert_eq!(
        endings(&sandbox, "1"),
        ["released/shutdown", "released/shutdown", "released/shutdown", "failed/lost"]
    );
}

#[test]
fn process_that_now_has_a_recorded_pid_is_not_signalled() {
    let sandbox = Sandbox::new();
    let [daemon, keeper, worker] = one_running(&sandbox, PATIENT, "attempts = 1\nkill_grace = '100ms'");
    let record = record_of(keeper);
    [daemon, keeper, worker].into_iter().for_each(|pid| sandbox.kill(pid));

    // Pids cannot be made to repeat, so the record is changed to name the decoy's with the old start time.
    let start_time = |pid: u32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        format!("\"start\":{}", stat.split(' ').nth(21).unwrap())
    };
    let text = fs::read_to_string(&record).unwrap();
    let decoy = sandbox.find("a decoy is younger than the worker", || {
        let decoy = Background::start(sandbox.program("setsid").args(["sleep", "999"]));
        (!text.contains(&start_time(decoy.pid()))).then_some(decoy)
    });
    let named = |pid: u32| format!("\"pid\":{pid},");
    let text = text.replace(&named(keeper), &named(decoy.pid())).replace(&named(worker), &named(decoy.pid()));
    assert_eq!(text.matches(&named(decoy.pid())).count(), 2);
    fs::write(&record, text).unwrap();

    sandbox.start();
    sandbox.until_state("1", "blocked");
    assert_eq!(endings(&sandbox, "1"), ["failed/lost"]);
    assert!(is_alive(decoy.pid()));
}

#[test]
fn workers_are_recognised_after_the_hostname_changes() {
    let sandbox = Sandbox::new();
    if !can_unshare(&sandbox, "workers_are_recognised_after_the_hostname_changes", "-Uru", "hostname renamed")
    {
        return;
    }
    let [daemon, ..] = one_running(&sandbox, PATIENT, "");
    sandbox.kill(daemon);
    sh(&sandbox, r#"unshare -Uru sh -ec 'hostname renamed; exec "$0" start' "$0""#);
    assert_eq!(sandbox.until_state(&sandbox.add(&["--", "true"]), "done")["runs"][0]["host"], "renamed");
    assert_eq!(endings(&sandbox, "1"), ["working"]);
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
}

#[test]
fn workers_can_be_stopped_while_the_daemon_is_down() {
    let commands: [(&[&str], _, _); 3] = [
        (&["reclaim", "1"], "cancelled/reclaim", "ready"),
        (&["cancel", "1", "--force"], "cancelled/cancel", "cancelled"),
        (&["stop", "--kill"], "released/shutdown", "ready"),
    ];
    for ((command, outcome, state), keeper_dead) in
        commands.iter().flat_map(|&case| [(case, false), (case, true)])
    {
        let sandbox = Sandbox::new();
        let [daemon, keeper, worker] = one_running(&sandbox, TREE, BRISK);
        sandbox.kill(daemon);
        if keeper_dead {
            sandbox.kill(keeper);
        }
        sandbox.ok(command);
        assert_eq!([worker, pid_in(&sandbox, "child")].map(is_alive), [false; 2], "{command:?}");
        let task = sandbox.show("1");
        assert_eq!((&task["state"], &task["failures"]), (&json!(state), &json!(0)), "{command:?}");
        assert_eq!(endings(&sandbox, "1"), [outcome]);
        sandbox.until("nothing is left", || sandbox.processes().is_empty());
    }
}

#[test]
fn result_that_came_while_the_daemon_was_down_survives_stop_kill() {
    let sandbox = Sandbox::new();
    let [daemon, keeper, _] = one_running(&sandbox, PATIENT, "");
    sandbox.kill(daemon);
    sandbox.write("go", "");
    until_gone(&sandbox, keeper);
    sandbox.ok(&["stop", "--kill"]);
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
    assert_eq!(sandbox.show("1")["state"], "done");
}

#[test]
fn timeout_is_enforced_while_the_daemon_is_down() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", PATIENT, "timeout = '2s'\nattempts = 1");
    sandbox.add(&["work", "--profile", "w"]);
    let daemon = sandbox.start();
    let worker = pid_in(&sandbox, "pid");
    sandbox.kill(daemon);
    until_gone(&sandbox, worker);
    sandbox.start();
    assert_eq!(sandbox.until_state("1", "blocked")["runs"][0]["signal"], 15);
    assert_eq!(endings(&sandbox, "1"), ["failed/timeout"]);
}

#[test]
fn claim_whose_worker_never_started_costs_no_failure() {
    for daemon_dies in [false, true] {
        let sandbox = Sandbox::new();
        let script = r#"echo "$DROVER_TASK $DROVER_ATTEMPT" >> "$HOME/ran"; echo $$ > "$HOME/pid"; await go"#;
        let [daemon, keeper, worker] = one_running(&sandbox, script, "attempts = 1");
        assert_eq!(parent(worker), Some(keeper));
        sandbox.write("go", "");
        sandbox.until_state("1", "done");
        // The idle keeper is given the next task, and dies without having read of it.
        sandbox.signal(keeper, Signal::STOP);
        sandbox.until("the keeper is stopped", || state(keeper) == Some('T'));
        let task = sandbox.add(&["work", "--profile", "w"]);
        sandbox.until("it is claimed", || !endings(&sandbox, &task).is_empty());
        if daemon_dies {
            sandbox.kill(daemon);
        }
        sandbox.kill(keeper);
        if daemon_dies {
            sandbox.start();
        }
        assert_eq!(sandbox.until_state(&task, "done")["failures"], 0);
        assert_eq!(endings(&sandbox, &task), ["released/shutdown", "submitted"]);
        assert_eq!(sandbox.read("ran"), "1 1\n2 1\n");
    }
}

#[test]
fn worker_whose_keeper_lost_its_files_never_runs_beside_its_retry() {
    let sandbox = Sandbox::new();
    let [daemon, keeper, _] = one_running(&sandbox, TREE, BRISK);
    sandbox.kill(daemon);
    fs::remove_dir_all(record_of(keeper).parent().unwrap()).unwrap();
    sandbox.start();
    sandbox.until_state("1", "done");
    assert_eq!(endings(&sandbox, "1"), ["failed/lost", "submitted"]);
    assert_eq!(fs::read_to_string(sandbox.root.join("overlap")).unwrap(), "");
}
