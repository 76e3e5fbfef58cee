//! The target only ever moves to a commit that passed.

use serde_json::json;

use super::{until_why, with_queue};
use crate::delivery::{CHECK, author, files, git, queue_up, states, told, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::sh;

fn batches(sandbox: &drover_tests::Sandbox) -> serde_json::Value {
    told(sandbox, "landing_check").iter().map(|check| check["tasks"].clone()).collect()
}

#[test]
fn failing_batch_is_halved_until_the_culprit_fails_on_the_real_tip_and_the_rest_land() {
    let sandbox = with_queue("land_batch = 4");
    queue_up(
        &sandbox,
        &["touch oil", "touch b", "touch water", "touch d", "touch e"]
            .map(|work| (work, "rm water; touch soap")),
    );
    work(&sandbox);
    assert_eq!(batches(&sandbox), json!([[1, 2, 3, 4], [1, 2], [3], [], [4, 5]]));
    assert_eq!(
        (states(&sandbox), files(&sandbox, "main")),
        ("done done review done done".into(), "b d e oil".into())
    );
    assert_says(&sandbox.read("brief-3-2"), &["could not land", "exited with code 1", "it does not mix"]);
    assert_says(&files(&sandbox, "drover/3"), &["b", "oil soap"]);
    let passed = sandbox.read("passed");
    assert!(git(&sandbox, "log -g --format=%H main").lines().rev().skip(1).all(|tip| passed.contains(tip)));
    assert_says(
        &sandbox.ok(&["logs", "--landing"]),
        &["checking task 1, 2, 3, 4", "it does not mix", "task 3 is sent back", "landed task 4, 5"],
    );
}

#[test]
fn task_that_fails_only_with_one_that_never_lands_is_not_blamed() {
    let sandbox = with_queue("");
    // Each of the first two conflicts with the next, or breaks it, but fails on the target as that is by then.
    queue_up(&sandbox, &[("touch oil; echo one > shared", "false"), ("echo two > shared", "")]);
    sh(&sandbox, "cd repo; touch water; git add .; git commit -qm water");
    work(&sandbox);
    assert_eq!(
        (&sandbox.show("2")["rejections"], git(&sandbox, "show main:shared")),
        (&json!(0), "two".into())
    );
    assert_eq!(
        told(&sandbox, "sent_back").iter().map(|event| &event["finding"]).collect::<Vec<_>>(),
        ["check_failed"]
    );
}

#[test]
fn batch_is_under_each_tasks_own_check_as_well_as_the_profiles() {
    let sandbox = with_queue("");
    write(&sandbox, "touch bad", "false", &["--verify", "true"]);
    write(&sandbox, "touch mine", "", &["--verify", "test -e mine && test ! -e intruder"]);
    write(&sandbox, "touch intruder", "false", &[]);
    work(&sandbox);
    ["1", "2", "3"].into_iter().for_each(|task| _ = sandbox.ok(&["approve", task]));
    work(&sandbox);
    assert_eq!((files(&sandbox, "main"), states(&sandbox)), ("mine".into(), "blocked done blocked".into()));
}

#[test]
fn failing_target_blames_nobody_frees_the_locks_and_takes_a_task_that_mends_it() {
    let sandbox = with_queue("");
    write(&sandbox, "echo one > file", "", &["--file", "repo/file"]);
    write(&sandbox, "touch b", "", &[]);
    work(&sandbox);
    sh(&sandbox, "cd repo; touch bad; git add .; git commit -qm broken");
    ["1", "2"].into_iter().for_each(|task| _ = sandbox.ok(&["approve", task]));
    sandbox.start();
    assert_says(
        &until_why(&sandbox, "2", "target_failing"),
        &["fails the check of `author` by itself", "it does not mix"],
    );
    assert_says(&sandbox.ok(&["inbox"]), &["nothing can land on main"]);
    assert_says(&sandbox.run(&["wait"]).stderr, &["unable to land"]);
    assert_eq!(
        (
            sandbox.json(&["locks"]),
            told(&sandbox, "sent_back").len(),
            told(&sandbox, "landing_stalled").len()
        ),
        (json!([]), 0, 1)
    );
    let repair = write(&sandbox, "rm bad", "", &["--file", "repo/file"]);
    sandbox.until_state(&repair, "review");
    sandbox.ok(&["approve", &repair]);
    sandbox.ok(&["wait"]);
    assert_eq!((files(&sandbox, "main"), told(&sandbox, "sent_back").len()), ("b".into(), 0));
}

#[test]
fn target_that_failed_for_the_machines_sake_is_checked_again() {
    let sandbox = with_author("review = 'operator'\nland = 'merge'\nsetup = 'test ! -e ~/outage'");
    queue_up(&sandbox, &[("touch a", "")]);
    sandbox.write("outage", "");
    sandbox.start();
    assert_says(&until_why(&sandbox, "1", "target_failing"), &["`setup` exited with code 1"]);
    sh(&sandbox, "rm outage");
    assert_eq!(sandbox.until_state("1", "done")["rejections"], 0);
}

#[test]
fn target_that_moves_during_the_check_is_checked_anew() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("touch oil", "false")]);
    let meddle =
        "setup = 'test -e ~/repo/water || (cd ~/repo; touch water; git add .; git commit -qm water)'";
    author(&sandbox, &format!("review = 'operator'\nland = 'squash'\n{CHECK}\n{meddle}"));
    work(&sandbox);
    assert_eq!((files(&sandbox, "main"), &sandbox.show("1")["rejections"]), ("water".into(), &json!(1)));
}

#[test]
fn check_that_hangs_fails_at_its_timeout_and_leaves_no_process_or_secret() {
    let mut sandbox = with_author("");
    sandbox.env.push(("KEY".into(), "hunter2hunter2".into()));
    let verify =
        "if [ -e oil -a -e water ]; then echo $KEY; drover cancel 1; setsid sleep 900 & sleep 900; fi";
    author(
        &sandbox,
        &format!("review = 'operator'\nland = 'squash'\nsecrets = ['KEY']\nverify = '{verify}'"),
    );
    queue_up(&sandbox, &[("touch oil", ""), ("touch water", "rm oil")]);
    author(
        &sandbox,
        &format!(
            "review = 'operator'\nland = 'squash'\nsecrets = ['KEY']\nverify = '{verify}'\nverify_timeout = '3s'\nland_batch = 1"
        ),
    );
    work(&sandbox);
    let said = sandbox.read("brief-2-2") + &sandbox.ok(&["logs", "--landing"]);
    assert_says(&said, &["passed its verify_timeout of 3s", "its token is missing"]);
    assert!(!said.contains("hunter2"), "{said}");
    sandbox.until("no process is left", || sandbox.processes().is_empty());
}

#[test]
fn profiles_check_that_names_a_tasks_variable_holds_beside_the_tasks_own() {
    let sandbox = with_author(&format!("land = 'squash'\nsetup = 'echo $DROVER_TASK'\n{CHECK}"));
    write(&sandbox, "touch bad", "false", &["--verify", "true"]);
    work(&sandbox);
    assert_eq!((states(&sandbox), files(&sandbox, "main")), ("blocked".into(), String::new()));
}

#[test]
fn check_that_is_edited_while_the_old_one_runs_is_the_one_that_counts() {
    for by_the_profile in [false, true] {
        let sandbox = with_queue("");
        queue_up(&sandbox, &[("touch a", "false")]);
        let settings = |verify: &str| author(&sandbox, &format!("land = 'squash'\nverify = '{verify}'"));
        settings("echo > ~/checking; until [ -e ~/go ]; do sleep 0.02; done");
        sandbox.start();
        sandbox.until_written("checking");
        if by_the_profile {
            settings("test ! -e a");
        } else {
            sandbox.ok(&["edit", "1", "--verify", "test ! -e a"]);
        }
        sandbox.write("go", "");
        sandbox.until_state("1", "blocked");
        assert_eq!(files(&sandbox, "main"), "");
    }
}
