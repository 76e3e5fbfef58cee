//! `drover land`, and branches that people merge.

use serde_json::json;

use super::with_queue;
use crate::crew::fields;
use crate::delivery::{files, git, queue_up, states, told, work};
use crate::dispatch::assert_says;
use crate::repository::{add, sh, with_repository};

#[test]
fn own_command_is_not_run_again_and_lands_after_a_repair_by_hand() {
    let sandbox = with_repository();
    for word in ["one", "two"] {
        add(&sandbox, &format!("echo {word} >> ~/ran; echo {word} > file"), &[]);
    }
    work(&sandbox);
    sandbox.add(&["--sh", "true", "--after", "2", "--hold"]);
    assert_eq!(
        sandbox.ok(&["land", "2", "1", "--method", "squash"]),
        "task 1 is landing\ntask 2 is landing\n"
    );
    work(&sandbox);
    assert_eq!((states(&sandbox), sandbox.read("ran").lines().count()), ("done blocked blocked".into(), 2));
    assert_says(
        &sandbox.ok(&["why", "2"]),
        &["conflicts with main in: file", "not run again", "drover land 2"],
    );
    assert_eq!(sandbox.json(&["unblock", "3"])["state"], "waiting", "its prerequisite is no longer done");
    sh(&sandbox, "cd home/work/2.repo; git merge -q main >/dev/null || true; echo both > file");
    assert_says(&sandbox.refused(&["land", "2"], 4, "wrong_state"), &["not committed"]);
    sh(&sandbox, "git -C home/work/2.repo commit -qam Repair");
    sandbox.ok(&["land", "2"]);
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), git(&sandbox, "show main:file"), git(&sandbox, "rev-list --count main")),
        ("done done done".into(), "both".into(), "3".into())
    );
    assert_says(&sandbox.refused(&["land", "2"], 4, "wrong_state"), &["landed on main already"]);
    assert_says(&sandbox.refused(&["land", "3"], 4, "wrong_state"), &["never had a worktree"]);
    assert_says(&sandbox.ok(&["gc", "--workspaces", "0"]), &["its branch, drover/1", "its branch, drover/2"]);
}

#[test]
fn chain_lands_in_its_order_and_a_summary_by_hand_is_kept() {
    let sandbox = with_repository();
    add(&sandbox, "echo one > file", &[]);
    add(&sandbox, "echo two > file; git commit -qam two; exit 1", &["--after", "1"]);
    work(&sandbox);
    sandbox.ok(&["complete", "2", "It was fine"]);
    sandbox.refused(&["land", "1", "2", "9"], 3, "no_such_task");
    sandbox.ok(&["land", "1", "2", "--method", "squash"]);
    assert_eq!(states(&sandbox), "landing waiting");
    work(&sandbox);
    assert_eq!(
        fields(&sandbox.show("2"), "state summary completed_by"),
        json!(["done", "It was fine", "operator"])
    );
    assert_eq!(git(&sandbox, "log --format='%(trailers:key=Drover-Task,valueonly,separator=)' -2"), "2\n1");
}

#[test]
fn branch_that_somebody_merged_or_squashed_counts_as_landed() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("touch a", ""), ("touch b", "")]);
    sh(
        &sandbox,
        "cd repo; git merge -q drover/1; git merge -q --squash drover/2 >/dev/null 2>&1; git commit -qm 'By hand'",
    );
    let tip = git(&sandbox, "rev-parse main");
    work(&sandbox);
    assert_eq!(
        (states(&sandbox), git(&sandbox, "rev-parse main"), files(&sandbox, "main")),
        ("done done".into(), tip.clone(), "a b".into())
    );
    assert_eq!(
        told(&sandbox, "landed").iter().map(|event| event["commit"].as_str().unwrap()).collect::<Vec<_>>(),
        [git(&sandbox, "rev-parse drover/1"), tip]
    );
}
