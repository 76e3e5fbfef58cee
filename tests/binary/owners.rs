//! Who owns a task, and what only its owner may do.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, crew, fields, get, inbox, ok, refused, token};
use crate::dispatch::{assert_says, drain, endings};

/// Task 1 is `lead`'s, and in review with `a`'s result.
fn in_review() -> Sandbox {
    let sandbox = crew(&["lead", "a"]);
    all(&sandbox, &["--as lead add t --own", "--as a claim", "--as a submit fine"]);
    sandbox
}

#[test]
fn only_the_declared_owner_closes_and_dependents_wait_for_that() {
    let sandbox = in_review();
    ok(&sandbox, "add next --after 1");
    assert_eq!(fields(&sandbox.show("1"), "state owner"), json!(["review", "lead"]));
    assert_eq!(sandbox.why("1"), ["review"]);
    assert_eq!([inbox(&sandbox, "lead"), inbox(&sandbox, "a")], [vec!["review 1"], vec![]]);
    for line in ["close 1", "--as a close 1", "complete 1 x"] {
        refused(&sandbox, line, 4, "not_allowed", &["owner, `lead`"]);
    }
    assert_eq!(sandbox.show("2")["state"], "waiting");
    ok(&sandbox, "--as lead close 1");
    assert_eq!(["1", "2"].map(|task| sandbox.show(task)["state"].clone()), ["done", "ready"]);
    assert!(inbox(&sandbox, "lead").is_empty());
}

#[test]
fn a_task_is_closed_only_when_all_its_results_are_in() {
    let sandbox = crew(&["lead", "a", "b"]);
    ok(&sandbox, "--as lead add t --own --runs 2");
    refused(&sandbox, "--as lead close 1", 4, "wrong_state", &["0 of 2 results"]);
    ok(&sandbox, "--as a claim");
    refused(&sandbox, "--as lead close 1", 4, "run_live", &["by `a`"]);
    ok(&sandbox, "--as a submit");
    refused(&sandbox, "--as lead close 1", 4, "wrong_state", &["1 of 2 results"]);
    all(&sandbox, &["--as b claim", "--as b submit", "--as lead close 1"]);
}

#[test]
fn every_review_note_needs_a_disposition() {
    let sandbox = in_review();
    all(&sandbox, &["comment 1 check --review", "comment 1 plain"]);
    for line in ["--as lead close 1", "--as lead complete 1 x"] {
        refused(&sandbox, line, 4, "note_open", &["comment 1", "drover resolve"]);
    }
    refused(&sandbox, "--as a resolve 1 no", 4, "not_allowed", &["`lead`"]);
    refused(&sandbox, "--as lead resolve 2 no", 4, "wrong_state", &["not a review note"]);
    assert_says(get(&sandbox, "--as lead inbox")[0]["command"].as_str().unwrap(), &["--as lead resolve 1"]);
    all(&sandbox, &["--as lead resolve 1 checked", "--as lead close 1"]);
    assert_says(&ok(&sandbox, "show 1"), &["checked"]);
}

#[test]
fn a_submitted_run_is_never_reopened() {
    let sandbox = in_review();
    for verb in ["retry 1", "unblock 1", "reclaim 1"] {
        refused(&sandbox, verb, 4, "wrong_state", &["task 1"]);
    }
    refused(&sandbox, "--as a claim 1", 4, "not_claimable", &["review"]);
    all(&sandbox, &["--as lead block 1 wait", "--as lead unblock 1"]);
    assert_eq!(sandbox.show("1")["state"], "review");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
}

#[test]
fn an_ownerless_task_passes_to_the_next_live_claim_or_lapses() {
    let sandbox = crew(&["a", "b", "c"]);
    ok(&sandbox, "add t --runs 3");
    let owner_after = |line| {
        ok(&sandbox, line);
        sandbox.show("1")["owner"].clone()
    };
    assert_eq!(["--as a claim", "--as b claim", "--as c claim"].map(owner_after), ["a", "a", "a"]);
    assert_eq!(["--as a release x", "--as b release x"].map(owner_after), ["b", "c"]);
    assert_eq!(owner_after("--as c release x"), json!(null));
}

#[test]
fn a_pulled_result_waits_for_its_first_claimant_or_the_operator() {
    let sandbox = crew(&["a", "b"]);
    for (task, closer) in [(1, "a"), (2, "operator")] {
        all(&sandbox, &["add t --runs 2", "--as a claim", "--as b claim", "--as b submit", "--as a submit"]);
        assert_eq!(inbox(&sandbox, closer), [format!("review {task}")]);
        refused(&sandbox, &format!("--as b close {task}"), 4, "not_allowed", &["`a`, or the operator"]);
        assert_eq!(get(&sandbox, &format!("--as {closer} close {task}"))["state"], "done");
    }
}

#[test]
fn a_supervised_result_closes_by_itself_unless_it_is_owned_or_has_an_open_note() {
    let sandbox = crew(&["lead"]);
    sandbox.worker("w", "true", "");
    all(&sandbox, &["add t --profile w", "add t --profile w --own", "--as lead add t --profile w --own"]);
    all(&sandbox, &["add t --profile w", "comment 4 check --review"]);
    drain(&sandbox, 0);
    let states = ["1", "2", "3", "4"].map(|task| sandbox.show(task)["state"].clone());
    assert_eq!(states, ["done", "review", "review", "review"]);
    assert_eq!(inbox(&sandbox, "operator"), ["review 2", "review 4"]);
    refused(&sandbox, "--as lead close 2", 4, "not_allowed", &["the operator"]);
    all(&sandbox, &["close 2", "resolve 1 checked", "close 4"]);
}

#[test]
fn a_supervised_run_cannot_own_close_or_adopt() {
    let sandbox = Sandbox::new();
    let script =
        "for c in 'add t --own' 'close 1' 'adopt 1' claim; do drover $c; echo $? >> $HOME/codes; done";
    sandbox.worker("w", script, "");
    ok(&sandbox, "add t --profile w");
    drain(&sandbox, 0);
    assert_eq!(sandbox.read("codes"), "4\n4\n4\n4\n");
    assert_eq!(get(&sandbox, "list").as_array().unwrap().len(), 1);
}

#[test]
fn a_task_is_adopted_only_from_an_absent_owner_with_no_run_live() {
    let sandbox = crew(&["lead", "a", "heir"]);
    all(&sandbox, &["--as lead add t --own", "--as a claim"]);
    for line in ["adopt 1", "--as heir adopt 1"] {
        refused(&sandbox, line, 4, "owner_present", &["retired or stale", "`lead`"]);
    }
    ok(&sandbox, "agent retire lead");
    refused(&sandbox, "--as heir adopt 1", 4, "run_live", &["by `a`"]);
    ok(&sandbox, "--as a submit");
    assert_eq!(sandbox.show("1")["owner"], "lead");
    assert_eq!(get(&sandbox, "inbox")[0]["command"], "drover adopt 1");
    refused(&sandbox, "--as lead close 1", 4, "not_enrolled", &["`lead`"]);
    refused(&sandbox, "close 1", 4, "not_allowed", &["drover adopt 1"]);
    refused(&sandbox, "--as guest adopt 1", 4, "not_enrolled", &["`guest`"]);
    all(&sandbox, &["--as heir adopt 1", "--as heir close 1"]);
    assert_eq!(fields(&sandbox.show("1"), "state owner"), json!(["done", "heir"]));
}

#[test]
fn a_stale_owner_can_be_replaced_and_the_operator_never_goes_stale() {
    let sandbox = in_review();
    sandbox.settings("agent_ttl = '1ms'");
    ok(&sandbox, "adopt 1");
    sandbox.settings("");
    refused(&sandbox, "--as lead adopt 1", 4, "owner_present", &["operator"]);
    refused(&sandbox, "--as lead close 1", 4, "not_allowed", &["operator"]);
    ok(&sandbox, "close 1");
}

#[test]
fn the_owner_or_the_operator_cancels_and_a_live_run_needs_force() {
    let sandbox = crew(&["lead", "a", "b"]);
    all(&sandbox, &["--as lead add t --own --runs 2", "--as lead add t --own", "cancel 2", "--as b claim"]);
    let token = token(&sandbox, "--as a claim");
    refused(&sandbox, "--as a cancel 1 --force", 4, "not_allowed", &["`lead`", "operator"]);
    refused(&sandbox, "--as lead cancel 1", 4, "run_live", &["--force"]);
    ok(&sandbox, "--as lead cancel 1 --force");
    assert_eq!(endings(&sandbox, "1"), ["cancelled/cancel"; 2]);
    assert_eq!(fields(&sandbox.show("1"), "state failures"), json!(["cancelled", 0]));
    refused(&sandbox, &format!("--token {token} submit"), 5, "run_over", &["cancel"]);
}

#[test]
fn a_publisher_cancels_an_ownerless_task_only_before_its_first_claim() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["--as guest add t", "--as guest add t", "--as a claim 2", "--as a release x"]);
    refused(&sandbox, "--as a cancel 1", 4, "not_allowed", &["operator"]);
    refused(&sandbox, "--as guest cancel 2", 4, "not_allowed", &["operator"]);
    assert_eq!(get(&sandbox, "--as guest cancel 1")["state"], "cancelled");
}

#[test]
fn a_cascade_does_not_cancel_another_owners_task() {
    let sandbox = crew(&["lead", "other"]);
    all(&sandbox, &["--as lead add t --own", "--as other add t --own --after 1"]);
    refused(&sandbox, "--as lead cancel 1 --cascade", 4, "not_allowed", &["`other`"]);
    ok(&sandbox, "--as lead cancel 1");
    assert_eq!(inbox(&sandbox, "other"), ["blocked 2"]);
}

#[test]
fn the_declared_owner_completes_by_hand_or_else_the_operator() {
    let sandbox = crew(&["lead", "a"]);
    all(&sandbox, &["--as lead add t --own", "--as lead add t", "--as a claim 1"]);
    refused(&sandbox, "--as lead complete 1 x", 4, "run_live", &["by `a`"]);
    refused(&sandbox, "--as lead complete 2 x", 4, "not_allowed", &["operator"]);
    all(&sandbox, &["--as a release x", "--as lead complete 1 x", "complete 2 x"]);
    assert_eq!(["1", "2"].map(|task| sandbox.show(task)["completed_by"].clone()), ["lead", "operator"]);
}
