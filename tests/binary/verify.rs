//! A result counts only when its check passes.

use drover_tests::Sandbox;
use drover_tests::processes::{self, is_alive};
use serde_json::json;

use crate::crew::{all, crew, fields, get, ok};
use crate::dispatch::{assert_says, drain, each};
use crate::onlooker::{pid_in, until_gone};

/// A check that says it has begun, and passes once the test has written `go`.
const SLOW: &str =
    r#"verify = 'echo $$ > $HOME/check; echo >> $HOME/checks; until [ -e $HOME/go ]; do sleep 0.02; done'"#;

/// Task 1, with its worker gone and its check running. Returns the pids of the daemon and the check.
fn checking(sandbox: &Sandbox, more_toml: &str) -> (u32, u32) {
    sandbox.worker("w", "echo $DROVER_TASK >> $HOME/worked", &format!("{SLOW}\n{more_toml}"));
    let daemon = sandbox.start();
    sandbox.add(&["t", "--profile", "w", "--file", "f"]);
    (daemon, pid_in(sandbox, "check"))
}

#[test]
fn rejected_result_counts_a_failure_and_the_next_attempt_reads_why() {
    let sandbox = Sandbox::new();
    let verify = r#"verify = 'grep -q 2 answer || { echo "wanted 2, found $(cat answer)"; exit 3; }'"#;
    sandbox.worker(
        "w",
        "cat > $HOME/brief; echo $DROVER_ATTEMPT > answer; echo tried",
        &format!("{verify}\nbackoff = '1ms'"),
    );
    all(&sandbox, &["add t --profile w", "add --after 1 -- true"]);
    drain(&sandbox, 0);
    let task = sandbox.show("1");
    assert_eq!(fields(&task, "state failures"), json!(["done", 1]));
    assert_eq!(each(&task["runs"], "state"), json!(["submitted", "submitted"]));
    assert_eq!(each(&task["runs"], "verified"), json!([false, true]));
    assert_says(
        &sandbox.read("brief"),
        &["submitted (rejected)", "exited with code 3", "wanted 2, found 1", "counts only if"],
    );
    assert_says(&ok(&sandbox, "logs 1 --run 1"), &["tried", "[drover: verify: grep", "wanted 2, found 1"]);
    assert_eq!(sandbox.show("2")["state"], "done");
}

#[test]
fn check_that_always_fails_blocks_with_its_output_and_frees_no_dependent() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--verify", "echo three tests fail; exit 1", "--", "true"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    drain(&sandbox, 1);
    assert_says(sandbox.show("1")["blocked_reason"].as_str().unwrap(), &["rejected", "three tests fail"]);
    assert_eq!(fields(&sandbox.show("1"), "summary state"), json!([null, "blocked"]));
    assert_eq!(sandbox.show("2")["state"], "waiting");
    sandbox.ok(&["edit", "1", "--verify", ""]);
    sandbox.ok(&["retry", "1"]);
    drain(&sandbox, 0);
    assert_eq!(each(&sandbox.show("1")["runs"], "verified"), json!([false, null]));
}

#[test]
fn check_keeps_the_seat_and_the_locks() {
    let sandbox = Sandbox::new();
    checking(&sandbox, "");
    all(&sandbox, &["add urgent --profile w --priority 9", "add --file f -- true"]);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(
        [sandbox.why("1"), sandbox.why("2"), sandbox.why("3")],
        [["verifying"], ["profile_full"], ["lock_held"]]
    );
    sandbox.write("go", "");
    sandbox.ok(&["wait"]);
}

#[test]
fn check_starts_only_once_the_workers_processes_are_gone() {
    let sandbox = Sandbox::new();
    let script = "(trap '' TERM; echo > ready; exec sleep 999) & echo $! > pid; await home/work/1/ready; drover submit";
    sandbox.worker("w", script, "kill_grace = '300ms'\nverify = '! kill -0 $(cat pid)'");
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 0);
    assert_eq!(each(&sandbox.show("1")["runs"], "verified"), json!([true]));
}

#[test]
fn interrupted_check_is_repeated_and_the_work_is_not() {
    for interruption in ["keeper killed", "stop --kill", "daemon killed"] {
        let sandbox = Sandbox::new();
        let (daemon, check) = checking(&sandbox, "");
        match interruption {
            "keeper killed" => sandbox.kill(processes::parent(check).unwrap()),
            "daemon killed" => sandbox.kill(daemon),
            command => drop(ok(&sandbox, command)),
        }
        let adopted = interruption == "daemon killed";
        if !adopted {
            until_gone(&sandbox, check);
        }
        sandbox.write("go", "");
        sandbox.run(&["start"]);
        let task = sandbox.until_state("1", "done");
        assert_eq!(
            (each(&task["runs"], "verified"), &task["failures"]),
            (json!([true]), &json!(0)),
            "{interruption}"
        );
        assert_eq!(
            (sandbox.read("worked").as_str(), sandbox.read("checks").len()),
            ("1\n", if adopted { 1 } else { 2 })
        );
    }
}

#[test]
fn check_past_its_timeout_is_stopped_and_rejects() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        "true",
        "verify = 'trap \"exit 0\" TERM; sleep 999 & wait'\nverify_timeout = '200ms'\nattempts = 1",
    );
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 1);
    assert_says(sandbox.show("1")["blocked_reason"].as_str().unwrap(), &["verify_timeout of 200ms"]);
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn decision_about_the_task_stops_its_check_with_or_without_a_daemon() {
    for (command, state) in [
        ("cancel 1", "cancelled"),
        ("block 1 wait", "blocked"),
        ("complete 1 fine", "done"),
        ("reclaim 1", "ready"),
    ] {
        for daemon_lives in [true, false] {
            let sandbox = Sandbox::new();
            let (daemon, check) = checking(&sandbox, "");
            sandbox.ok(&["pause"]);
            if !daemon_lives {
                sandbox.kill(daemon);
            }
            ok(&sandbox, command);
            let task = sandbox.until_state("1", state);
            assert!(!is_alive(check));
            assert_eq!(
                (fields(&task["runs"][0], "state verified verifying"), &task["failures"]),
                (json!(["submitted", null, false]), &json!(0))
            );
            assert_eq!(get(&sandbox, "locks"), json!([]));
        }
    }
}

#[test]
fn drain_and_pause_see_a_check_through() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo $$ > $HOME/pid; await go", "verify = 'true'");
    sandbox.start();
    sandbox.add(&["t", "--profile", "w"]);
    pid_in(&sandbox, "pid");
    sandbox.ok(&["pause"]);
    let mut stop = sandbox.command(&["stop", "--drain"]).spawn().unwrap();
    sandbox.until("it is draining", || sandbox.why("").contains(&"daemon_stopping".into()));
    sandbox.write("go", "");
    assert!(stop.wait().unwrap().success());
    assert_eq!(sandbox.show("1")["state"], "done");
}

#[test]
fn agents_result_waits_for_the_daemon_to_check_it_where_the_agent_worked() {
    let sandbox = crew(&["a"]);
    sandbox.add(&["t", "--profile", "a", "--verify", "test -e proof"]);
    all(&sandbox, &["--as a claim", "--as a submit trust-me"]);
    assert_eq!(sandbox.why("1"), ["verifying", "daemon_down"]);
    sandbox.refused(&["close", "1"], 4, "wrong_state");
    drain(&sandbox, 0);
    sandbox.write("proof", "");
    all(&sandbox, &["retry 1", "--as a claim", "--as a submit proved"]);
    drain(&sandbox, 0);
    let task = sandbox.show("1");
    assert_eq!(
        (fields(&task, "state summary"), each(&task["runs"], "verified")),
        (json!(["review", "proved"]), json!([false, true]))
    );
}

#[test]
fn run_cannot_publish_a_check_of_its_own() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "drover --json add next --verify true 2> $HOME/said; echo $?", "");
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.show("1")["summary"], "4");
    assert_says(&sandbox.read("said"), &["not_allowed", "verify"]);
}
