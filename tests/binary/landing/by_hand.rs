//! `drover land`, and branches that people merge.

use serde_json::json;

use super::with_queue;
use crate::crew::fields;
use crate::delivery::{author, files, git, queue_up, states, told, with_author, work, write};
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

#[test]
fn repair_during_a_review_is_not_left_out_silently_and_its_markers_do_not_land() {
    let sandbox = with_queue("");
    write(&sandbox, "touch a", "", &[]);
    work(&sandbox);
    let commit =
        |change: &str| sh(&sandbox, &format!("cd home/work/1.repo; {change} > a; git commit -qam Repair"));
    commit("printf '<<<<<<< HEAD\\none\\n=======\\ntwo\\n>>>>>>> main\\n'");
    assert_says(
        &sandbox.refused(&["approve", "1"], 4, "wrong_state"),
        &["has moved", "drover land 1", "--commit"],
    );
    assert_says(&sandbox.refused(&["land", "1"], 2, "invalid_input"), &["conflict markers are left in a"]);
    commit("echo both");
    sandbox.ok(&["land", "1"]);
    work(&sandbox);
    assert_eq!((states(&sandbox), git(&sandbox, "show main:a")), ("done".into(), "both".into()));
}

#[test]
fn kept_locks_do_not_hold_up_a_prerequisite_that_is_sent_back() {
    let sandbox = with_author("");
    write(&sandbox, "echo one > file", "echo both > file", &["--file", "repo/file"]);
    work(&sandbox);
    author(&sandbox, "review = 'operator'\nland = 'squash'");
    write(&sandbox, "touch b", "", &["--after", "1", "--file", "repo/file"]);
    work(&sandbox);
    sh(&sandbox, "cd repo; echo theirs > file; git commit -qam theirs");
    sandbox.ok(&["land", "1"]);
    work(&sandbox);
    assert_eq!(fields(&sandbox.show("1"), "state rejections"), json!(["review", 1]));
}
