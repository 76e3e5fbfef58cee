//! Decisions about many tasks at once, and changing what a task comes after.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::{all, crew, fields, get, ok, outwait, refused, token, with_time_enough};
use crate::dispatch::{assert_says, drain, each};
use crate::repository::{add, sh, with_repository};

/// Tasks 1 to 6 have the label `a`, and the even ones have failed. Task 7 has failed too, and task 8 was set aside.
fn after_a_sweep() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("items", "1\n2\n3\n4\n5\n6\n");
    sandbox.ok(&[
        "add",
        "--each",
        "items",
        "--label",
        "a",
        "--sh",
        "echo $1; echo noise >&2; [ $(($1 % 2)) = 1 ] || [ -e mended ]",
    ]);
    all(&sandbox, &["add -- false", "add --hold --label a -- true"]);
    drain(&sandbox, 1);
    sandbox
}

fn states(sandbox: &Sandbox) -> String {
    let states = each(&get(sandbox, "list --all"), "state");
    states.as_array().unwrap().iter().map(|state| state.as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn failures_of_a_sweep_are_retried_and_its_output_collected_in_order() {
    let sandbox = after_a_sweep();
    assert_eq!(each(&get(&sandbox, "list --state failed"), "id"), json!([2, 4, 6, 7]));
    assert_eq!(each(&get(&sandbox, "list --state failed --limit 1"), "id"), json!([7]));
    assert_says(
        &sandbox.run(&["logs", "--label", "a", "--stdout"]).stderr,
        &["may be incomplete", "4 tasks: 2 4 6 8"],
    );
    sandbox.write("mended", "");
    assert_eq!(ok(&sandbox, "retry --label a --state failed"), "retried 3 tasks: 2 4 6\n");
    drain(&sandbox, 0);
    assert_eq!(ok(&sandbox, "wait 1-6"), "done: 6 tasks\n");
    assert_eq!(ok(&sandbox, "logs --label a --state done --stdout"), "1\n2\n3\n4\n5\n6\n");
    assert_eq!(ok(&sandbox, "logs 2 1 --stderr"), "noise\nnoise\n");
    assert_says(&ok(&sandbox, "logs 1-2"), &["==> task 1: ", "\n\n==> task 2: "]);
    let lines = ok(&sandbox, "logs 5,6 --stdout --json");
    let lines: Vec<Value> =
        lines.lines().map(|line| fields(&serde_json::from_str(line).unwrap(), "task text")).collect();
    assert_eq!(lines, [json!([5, "5"]), json!([6, "6"])]);
}

#[test]
fn range_passes_over_what_does_not_fit_and_an_id_that_does_not_fit_refuses_all() {
    let sandbox = after_a_sweep();
    refused(&sandbox, "retry 2 3 4", 4, "wrong_state", &["task 3 is done"]);
    refused(&sandbox, "retry 2 99", 3, "no_such_task", &["99"]);
    refused(&sandbox, "reassign 2-7 nobody", 3, "no_such_profile", &["nothing is changed", "nobody"]);
    let before = (states(&sandbox), sandbox.events());
    assert_eq!(
        ok(&sandbox, "retry 1-7 --dry-run"),
        "would retry 4 tasks: 2 4 6 7\npassed over 3 done tasks: 1 3 5\n"
    );
    let seen = get(&sandbox, "cancel 2 --dry-run");
    assert_eq!((&seen["dry_run"], &seen["tasks"][0]["state"]), (&json!(true), &json!("cancelled")));
    assert_eq!((states(&sandbox), sandbox.events()), before);

    let first = get(&sandbox, "retry 1-4 --key once");
    assert_eq!(fields(&first["passed_over"][0], "state tasks"), json!(["done", [1, 3]]));
    assert_eq!(get(&sandbox, "retry 1-4 --key once"), first);
    assert_eq!(ok(&sandbox, "cancel 6"), "task 6 is cancelled\n");
    assert_says(
        &ok(&sandbox, "archive 1-9223372036854775807"),
        &["archived 4 tasks: 1 3 5 6", "2 ready tasks: 2 4\n  task 2 is ready"],
    );
    assert_eq!(ok(&sandbox, "block --state ready later"), "blocked 2 tasks: 2 4\n");
    assert_eq!(ok(&sandbox, "unblock 2 4 8 --note go"), "unblocked 3 tasks: 2 4 8\n");
    assert_eq!(ok(&sandbox, "edit --label a --priority 3"), "edited 3 tasks: 2 4 8\n");
    assert_eq!(ok(&sandbox, "edit 7-8 --label b"), "edited 2 tasks: 7 8\n");
    assert_eq!(each(&get(&sandbox, "list --label b"), "priority"), json!([0, 3]));
    sandbox.profile("other", "preset = 'shell'");
    assert_eq!(ok(&sandbox, "reassign --label b --profile shell other"), "reassigned 2 tasks: 7 8\n");
}

#[test]
fn empty_filter_never_means_everything() {
    let sandbox = after_a_sweep();
    let before = sandbox.events();
    for command in ["retry", "cancel", "kill", "unblock", "close", "land", "archive"] {
        sandbox.refused(&[command], 2, "usage");
        for option in ["--label", "--state", "--profile", "--schedule"] {
            assert_eq!(sandbox.run(&[command, option, ""]).code, 2, "{command} {option}");
        }
        assert_eq!(sandbox.run(&[command, "", "--label", "a"]).code, 2, "{command}");
        sandbox.refused(&[command, "--label", "typo"], 3, "no_such_task");
    }
    for line in ["block why", "block 2 4", "reassign shell", "edit --priority 1", "cancel 4-2", "cancel 2-"] {
        assert_eq!(sandbox.run(&crate::crew::words(line)).code, 2, "{line}");
    }
    ["wait", "logs"].iter().for_each(|command| drop(sandbox.refused(&[command, "--label", ""], 2, "usage")));
    assert_eq!(ok(&sandbox, "retry --state review"), "retried 0 tasks\n");
    assert_eq!(sandbox.events(), before);
}

#[test]
fn cancelling_many_blocks_none_of_them_on_the_way_and_stops_workers_only_by_force() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add -- sleep 600", "add --after 1 -- true", "add --after 2 -- true"]);
    sandbox.start();
    sandbox.until_state("1", "running");
    assert_says(&sandbox.refused(&["cancel", "1-3"], 4, "run_live"), &["--force"]);
    assert_eq!(states(&sandbox), "running waiting waiting");
    assert_eq!(ok(&sandbox, "kill 1-3"), "cancelled 3 tasks: 1-3\n");
    sandbox.until_state("1", "cancelled");
    assert!(sandbox.events().iter().all(|event| event["kind"] != "blocked"));
}

#[test]
fn others_decide_about_many_only_what_they_could_about_each() {
    let sandbox = crew(&["lead", "helper"]);
    all(&sandbox, &["add Mine --own --as lead", "add Not", "add Third"]);
    refused(&sandbox, "cancel 1-2 --as lead", 4, "not_allowed", &["task 2"]);
    let run = token(&sandbox, "claim 3 --as helper");
    refused(&sandbox, &format!("block 3-3 why --token {run}"), 4, "not_allowed", &["several tasks"]);
    assert_eq!(ok(&sandbox, "cancel 1-1 --as lead"), "cancelled 1 task: 1\n");
}

#[test]
fn results_are_approved_and_landed_together() {
    let sandbox = with_repository();
    for name in ["a", "b"] {
        add(&sandbox, &format!("echo > {name}"), &["--label", "x", "--own"]);
    }
    ok(&sandbox, "add --label x --at +1h -- true");
    drain(&sandbox, 0);
    assert_says(
        &ok(&sandbox, "close --label x --note fine"),
        &["approved 2 tasks: 1 2", "passed over 1 waiting task: 3"],
    );
    assert_eq!(ok(&sandbox, "land --label x --dry-run"), "would queue 2 tasks: 1 2\n");
    assert_eq!(states(&sandbox), "done done waiting");
    assert_eq!(each(&get(&sandbox, "land 1-3"), "state"), json!(["landing", "landing"]));
    drain(&sandbox, 0);
    assert_says(&sh(&sandbox, "git -C repo ls-tree --name-only main"), &["a\nb\n"]);
    assert_says(&ok(&sandbox, "report"), &["Landed: 2\n  2 echo > b (main, ", "Finished: 0; waiting: 1"]);
}

#[test]
fn heartbeat_that_waits_behind_a_long_write_keeps_its_lease_even_if_that_write_is_undone() {
    with_time_enough(|seconds| {
        let sandbox = crew(&["helper"]);
        ok(&sandbox, "add Mine");
        let run = token(&sandbox, &format!("claim 1 --lease {seconds}s --as helper"));
        let turn = sandbox.take_the_writers_turn();
        std::thread::scope(|scope| {
            let heartbeat = scope.spawn(|| sandbox.run(&["heartbeat", "--token", &run]));
            outwait(&sandbox, seconds);
            drop(turn);
            heartbeat.join().unwrap().code == 0
        })
    });
}

#[test]
fn prerequisites_change_until_the_first_claim_and_rescue_a_task_behind_a_cancelled_one() {
    let sandbox = Sandbox::new();
    all(
        &sandbox,
        &[
            "add --hold -- true",
            "add --after 1 -- true",
            "add --after 2 -- true",
            "add -- true",
            "add --own -- true",
        ],
    );
    refused(&sandbox, "edit 1 --after 3", 2, "cycle", &["task 1 cannot come after task 3"]);
    refused(&sandbox, "edit 1 --after 1", 2, "cycle", &["itself"]);
    refused(&sandbox, "edit 5 --after 4", 4, "wrong_state", &["declared owner"]);
    refused(&sandbox, "edit 3 --no-after 1", 4, "wrong_state", &["does not come after"]);
    ok(&sandbox, "cancel 1");
    refused(&sandbox, "edit 4 --after 1", 4, "prerequisite_cancelled", &[]);
    assert_says(&ok(&sandbox, "why 2"), &["drover edit 2 --no-after 1"]);
    assert_eq!(
        fields(&get(&sandbox, "edit 2 --no-after 1 --after 4 5"), "state after"),
        json!(["waiting", [4, 5]])
    );
    assert_says(&ok(&sandbox, "edit 2-4 --no-after 5"), &["edited 1 task: 2"]);
    ok(&sandbox, "add -- false");
    drain(&sandbox, 1);
    assert_eq!(states(&sandbox), "cancelled done done done review blocked");
    refused(&sandbox, "edit 6 --after 5", 4, "wrong_state", &["has been claimed"]);
}
