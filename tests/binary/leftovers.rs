//! The processes that a worker leaves running when it exits, and a result that is taken back.

use drover_tests::Sandbox;
use drover_tests::processes::is_alive;
use serde_json::{Value, json};

use crate::dispatch::endings;
use crate::onlooker::{one_running, pid_in};

const WRITES: &str = r#"(while :; do echo more >> "$HOME/out"; sleep 0.02; done) &"#;

/// Runs `script` as task 1, once, and returns the task.
fn outcome(script: &str, more_toml: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.worker("w", script, &format!("attempts = 1\n{more_toml}"));
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.run(&["daemon", "--until-idle"]);
    sandbox.show("1")
}

fn start(sandbox: &Sandbox, script: &str, more_toml: &str) {
    sandbox.worker("w", script, more_toml);
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.start();
}

fn until_awaited(sandbox: &Sandbox, command: &str) {
    sandbox.until("`why` names it", || sandbox.ok(&["why", "1"]).contains(command));
}

#[test]
fn helper_that_outlives_its_script_finishes_before_the_task_is_done() {
    // The second has a session of its own, but still holds the run's stdout.
    for helper in ["sh helper", "setsid sh helper 2>/dev/null"] {
        let sandbox = Sandbox::new();
        sandbox.write("helper", "until [ -e go ]; do sleep 0.02; done; echo whole > archive; echo packed");
        start(&sandbox, &format!("cd; {helper} &"), "exit_grace = '10m'\nlease = '1s'");
        until_awaited(&sandbox, "`sh helper`");
        assert_eq!(sandbox.why("1"), ["stopping"]);
        sandbox.write("go", "");
        let task = sandbox.until_state("1", "done");
        assert_eq!(sandbox.read("archive"), "whole\n");
        assert_eq!([&task["summary"], &task["runs"][0]["stopped"]], [&json!("packed"), &json!([])]);
    }
}

#[test]
fn detached_process_is_stopped_at_once_and_recorded() {
    let script = "setsid sh -c 'touch ~/up; exec sleep 999' >/dev/null 2>&1 & await up";
    let task = outcome(script, "exit_grace = '10m'");
    assert_eq!(task["state"], "done");
    assert!(task["runs"][0]["stopped"][0]["command"].as_str().unwrap().contains("sleep 999"), "{task}");
}

#[test]
fn idle_leftover_is_stopped_after_the_grace_and_the_result_stands() {
    for limit in ["exit_grace = '2s'", "exit_grace = '10m'\ntimeout = '3s'"] {
        let task = outcome("sleep 999 & echo fine", limit);
        let stopped = &task["runs"][0]["stopped"][0];
        assert_eq!(
            [&task["state"], &task["summary"], &stopped["command"], &stopped["busy"]],
            [&json!("done"), &json!("fine"), &json!("sleep 999"), &json!(false)]
        );
    }
}

#[test]
fn leftover_that_is_still_busy_turns_success_into_failure() {
    for helper in [WRITES, "(while :; do :; done) &", "seq 10 | sleep 999 &"] {
        let task = outcome(helper, "exit_grace = '2s'");
        let run = &task["runs"][0];
        assert_eq!([&task["state"], &run["state"]], ["blocked", "failed"], "{helper}");
        assert_eq!(run["stopped"][0]["busy"], true);
        assert!(run["detail"].as_str().unwrap().contains("its output may be cut"), "{run}");
    }
}

#[test]
fn result_that_was_submitted_does_not_count_if_a_busy_leftover_is_cut() {
    for code in [0, 1] {
        let task = outcome(&format!("{WRITES}\ndrover submit packed; exit {code}"), "exit_grace = '2s'");
        assert_eq!([&task["state"], &task["runs"][0]["summary"]], ["blocked", "packed"]);
        assert_eq!([&task["runs"][0]["verified"], &task["summary"]], [&json!(false), &Value::Null]);
    }
}

#[test]
fn upload_that_is_cut_turns_success_into_failure() {
    // The connection is accepted by the kernel, and never read.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let upload = format!("truncate -s 64M big; curl -s -H Expect: -T big http://{address}/ &");
    if std::process::Command::new("curl").arg("--version").output().is_err() {
        return drover_tests::skip("upload_that_is_cut_turns_success_into_failure", "it needs curl");
    }
    assert_eq!(outcome(&upload, "exit_grace = '4s'")["runs"][0]["stopped"][0]["busy"], true);
}

#[test]
fn long_list_of_stopped_processes_says_how_many_it_leaves_out() {
    let run = &outcome("for _ in $(seq 30); do sleep 999 & done", "exit_grace = '2s'")["runs"][0];
    assert_eq!((run["stopped"].as_array().unwrap().len(), &run["stopped_left_out"]), (20, &json!(10)));
}

#[test]
fn stopping_the_fleet_does_not_wait_for_leftovers_and_costs_no_failure() {
    for (helper, ending) in [("yes > /dev/null &", "released/shutdown"), ("sleep 999 &", "submitted")] {
        let sandbox = Sandbox::new();
        start(&sandbox, &format!("{helper} echo $! > ~/helper"), "exit_grace = '10m'");
        until_awaited(&sandbox, &format!("pid {}", pid_in(&sandbox, "helper")));
        sandbox.ok(&["stop", "--kill"]);
        assert!(!is_alive(pid_in(&sandbox, "helper")));
        assert_eq!(
            (endings(&sandbox, "1"), &sandbox.show("1")["failures"]),
            (vec![ending.into()], &json!(0))
        );
    }
}

#[test]
fn keeper_that_dies_while_leftovers_work_leaves_no_result() {
    let sandbox = Sandbox::new();
    let [_, keeper, _] = one_running(
        &sandbox,
        &format!("{WRITES}\necho $$ > ~/pid; await go"),
        "exit_grace = '10m'\nattempts = 1",
    );
    sandbox.write("go", "");
    until_awaited(&sandbox, "has exited");
    sandbox.kill(keeper);
    sandbox.until_state("1", "blocked");
    assert_eq!(endings(&sandbox, "1"), ["failed/lost"]);
}

#[test]
fn block_wins_over_a_submit_by_the_workers_child() {
    let refusals = [
        "drover block 'tests fail' && drover block 'tests fail' && touch ~/heard",
        "touch ~/heard; echo 'tests fail' >&2; exit 78",
    ];
    for (refusal, check) in
        refusals.into_iter().flat_map(|refusal| [(refusal, ""), (refusal, "verify = 'true'")])
    {
        let sandbox = Sandbox::new();
        sandbox.worker(
            "w",
            &format!("[ $DROVER_ATTEMPT = 1 ] || exit 0; sh -c 'drover submit part'; {refusal}"),
            check,
        );
        sandbox.add(&["build", "--profile", "w"]);
        sandbox.add(&["--after", "1", "--", "true"]);
        sandbox.run(&["daemon", "--until-idle"]);
        let task = sandbox.show("1");
        assert_eq!([&task["state"], &task["runs"][0]["summary"]], ["blocked", "part"]);
        assert!(task["blocked_reason"].as_str().unwrap().starts_with("tests fail"));
        assert_eq!([&task["summary"], &sandbox.show("2")["state"]], [&Value::Null, &json!("waiting")]);
        assert!(sandbox.root.join("heard").exists());

        sandbox.ok(&["unblock", "1"]);
        sandbox.ok(&["daemon", "--until-idle"]);
        assert_eq!(endings(&sandbox, "1").len(), 2);
        assert_eq!(sandbox.show("2")["state"], "done");
    }
}
