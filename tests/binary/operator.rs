//! The operator's decisions about tasks, and when they are refused.

use drover_tests::{Sandbox, processes};
use serde_json::{Value, json};

use crate::dispatch::{assert_says, drain, each, endings};

/// A sandbox in which task 1 is running on `w`, and the pid of its worker. Later runs succeed.
fn running() -> (Sandbox, u32) {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "[ $DROVER_RUN != 1 ] || { echo $$ > $HOME/pid; await never; }", "");
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.start();
    let pid = sandbox.until_written("pid").parse().unwrap();
    (sandbox, pid)
}

const DECISIONS: [&[&str]; 8] = [
    &["edit", "1", "--priority", "1"],
    &["complete", "1", "done"],
    &["block", "1", "why"],
    &["unblock", "1"],
    &["retry", "1"],
    &["reclaim", "1"],
    &["reassign", "1", "shell"],
    &["cancel", "1"],
];

#[test]
fn unknown_task_is_exit_3_for_every_command() {
    let sandbox = Sandbox::new();
    for command in DECISIONS.into_iter().chain([&["comment", "1", "x"][..], &["events", "--task", "1"]]) {
        assert_says(&sandbox.refused(command, 3, "no_such_task"), &["task 1"]);
    }
    for command in ["archive", "show", "brief", "why", "logs", "wait"] {
        sandbox.refused(&[command, "1"], 3, "no_such_task");
        sandbox.refused(&[command, "0"], 2, "usage");
    }
}

#[test]
fn unknown_profile_is_exit_3_with_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.add(&["t"]);
    for command in [
        &["pause"][..],
        &["resume"],
        &["reassign", "1"],
        &["edit", "1", "--profile"],
        &["list", "--profile"],
        &["logs", "--worker"],
    ] {
        assert_says(&sandbox.refused(&[command, &["shel"]].concat(), 3, "no_such_profile"), &["`shell`"]);
    }
}

#[test]
fn finished_task_is_final() {
    for finish in [&["complete", "1", "by hand"][..], &["cancel", "1"]] {
        let sandbox = Sandbox::new();
        sandbox.add(&["--", "true"]);
        sandbox.ok(finish);
        let before = sandbox.events();
        for command in DECISIONS {
            sandbox.refused(command, 4, "wrong_state");
        }
        assert_eq!(sandbox.events(), before);
    }
}

#[test]
fn decision_that_does_not_fit_a_ready_task_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "true"]);
    for command in ["unblock", "retry", "reclaim", "archive"] {
        assert_says(&sandbox.refused(&[command, "1"], 4, "wrong_state"), &["task 1 is ready"]);
    }
    for command in ["block", "complete", "comment"] {
        assert_says(&sandbox.refused(&[command, "1", " "], 2, "invalid_input"), &["empty"]);
        sandbox.refused(&[command, "1"], 2, "usage");
    }
    sandbox.refused(&["edit", "1"], 2, "usage");
    sandbox.refused(&["edit", "1", "--after", "1"], 2, "cycle");
}

#[test]
fn live_run_is_not_ended_by_accident() {
    let (sandbox, pid) = running();
    assert_says(&sandbox.refused(&["cancel", "1"], 4, "run_live"), &["--force"]);
    sandbox.refused(&["complete", "1", "done"], 4, "run_live");
    sandbox.refused(&["edit", "1", "--hold"], 4, "run_live");
    sandbox.refused(&["reassign", "1", "nobody"], 3, "no_such_profile");
    sandbox.ok(&["edit", "1", "--title", "renamed"]);
    assert_eq!(endings(&sandbox, "1"), ["working"]);
    assert!(processes::is_alive(pid));
}

#[test]
fn forced_cancel_stops_the_worker() {
    let (sandbox, pid) = running();
    sandbox.ok(&["cancel", "1", "--force"]);
    sandbox.until_state("1", "cancelled");
    assert!(!processes::is_alive(pid));
    assert_eq!(endings(&sandbox, "1"), ["cancelled/cancel"]);
}

#[test]
fn reclaim_stops_the_worker_and_counts_no_failure() {
    let (sandbox, pid) = running();
    sandbox.ok(&["reclaim", "1"]);
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
    assert!(!processes::is_alive(pid));
    assert_eq!(endings(&sandbox, "1"), ["cancelled/reclaim", "submitted"]);
}

#[test]
fn reclaim_works_with_the_daemon_down() {
    let (sandbox, pid) = running();
    sandbox.ok(&["stop"]);
    assert_eq!(sandbox.json(&["reclaim", "1"])["state"], "ready");
    assert!(!processes::is_alive(pid));
}

#[test]
fn reassign_stops_the_worker_and_moves_the_task() {
    let (sandbox, _) = running();
    sandbox.worker("senior", "true", "");
    sandbox.ok(&["reassign", "1", "senior"]);
    assert_eq!(each(&sandbox.until_state("1", "done")["runs"], "actor"), json!(["w", "senior"]));
    assert_eq!(endings(&sandbox, "1"), ["cancelled/reassign", "submitted"]);
}

#[test]
fn block_stops_the_worker_until_unblock() {
    let (sandbox, pid) = running();
    sandbox.ok(&["block", "1", "Wait for the release"]);
    assert_eq!(sandbox.until_state("1", "blocked")["blocked_reason"], "Wait for the release");
    assert!(!processes::is_alive(pid));
    sandbox.ok(&["unblock", "1", "--note", "Go on"]);
    let task = sandbox.until_state("1", "done");
    assert_eq!((&task["blocked_reason"], each(&task["comments"], "text")), (&Value::Null, json!(["Go on"])));
    assert_eq!(endings(&sandbox, "1"), ["cancelled/block", "submitted"]);
}

#[test]
fn unblock_returns_a_task_to_waiting_if_prerequisites_remain() {
    let sandbox = Sandbox::new();
    sandbox.add(&["first"]);
    assert_eq!(sandbox.json(&["add", "second", "--after", "1", "--hold"])["state"], "blocked");
    assert_eq!(sandbox.json(&["unblock", "2"])["state"], "waiting");
}

#[test]
fn only_unblock_retry_and_reassign_reset_the_failures() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "false"]);
    for reset in [&["unblock", "1"][..], &["retry", "1"], &["reassign", "1", "shell"]] {
        drain(&sandbox, 1);
        sandbox.ok(&["comment", "1", "hm"]);
        let edited = sandbox.json(&["edit", "1", "--priority", "2"]);
        assert_eq!((&edited["state"], &edited["failures"]), (&json!("blocked"), &json!(1)));
        let task = sandbox.json(reset);
        assert_eq!((&task["state"], &task["failures"]), (&json!("ready"), &json!(0)), "{reset:?}");
    }
}

#[test]
fn complete_records_that_it_was_by_hand_and_frees_dependents() {
    let sandbox = Sandbox::new();
    sandbox.add(&["first", "--hold"]);
    sandbox.add(&["second", "--after", "1"]);
    assert_eq!(sandbox.json(&["complete", "1", "Restored it myself"])["state"], "done");
    assert_eq!(sandbox.show("1")["completed_by"], "operator");
    assert_eq!(sandbox.show("2")["state"], "ready");
    assert_says(&sandbox.ok(&["brief", "2"]), &["by hand", "Restored it myself"]);
}

#[test]
fn edit_changes_what_it_names_and_nothing_else() {
    let sandbox = Sandbox::new();
    let mut task = sandbox.json(&["add", "t", "--body", "B", "--label", "l", "--", "false"]);
    (task["priority"], task["command"], task["revision"]) = (json!(-3), json!(["echo", "mended"]), json!(1));
    assert_eq!(sandbox.json(&["edit", "1", "--priority", "-3", "--", "echo", "mended"]), task);
    drain(&sandbox, 0);
    assert_eq!(sandbox.ok(&["logs", "1"]), "mended\n");
}

#[test]
fn cascade_cancels_all_that_comes_after_and_nothing_else() {
    let sandbox = Sandbox::new();
    for arguments in [&["a"][..], &["b"], &["c", "--after", "1,2"], &["d", "--after", "3"]] {
        sandbox.add(arguments);
    }
    sandbox.ok(&["cancel", "1", "--cascade"]);
    assert_eq!(
        each(&sandbox.json(&["list"]), "state"),
        json!(["cancelled", "ready", "cancelled", "cancelled"])
    );
}

#[test]
fn archived_task_is_hidden_but_not_lost() {
    let sandbox = Sandbox::new();
    sandbox.add(&["t"]);
    sandbox.ok(&["cancel", "1"]);
    sandbox.ok(&["archive", "1"]);
    assert_eq!(sandbox.json(&["list"]), json!([]));
    assert_eq!(each(&sandbox.json(&["list", "--all"]), "id"), json!([1]));
    assert_eq!(sandbox.show("1")["state"], "cancelled");
    assert_eq!(sandbox.add(&["t"]), "2");
}

#[test]
fn every_write_repeated_with_its_key_changes_nothing_more() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "true"]);
    sandbox.add(&["t"]);
    let writes: [&[&str]; 10] = [
        &["comment", "1", "x"],
        &["edit", "1", "--priority", "1"],
        &["block", "1", "x"],
        &["unblock", "1", "--note", "x"],
        &["reassign", "1", "shell"],
        &["pause"],
        &["resume"],
        &["complete", "1", "x"],
        &["cancel", "2"],
        &["archive", "2"],
    ];
    let write_all = || {
        for write in writes {
            sandbox.ok(&[write, &["--key", write[0]]].concat());
        }
        sandbox.events()
    };
    assert_eq!(write_all(), write_all());
}

#[test]
fn text_may_start_with_a_dash() {
    let sandbox = Sandbox::new();
    sandbox.add(&["t"]);
    assert_eq!(sandbox.json(&["comment", "1", "- one\n- two"])["text"], "- one\n- two");
    sandbox.ok(&["complete", "1", "- did it"]);
}
