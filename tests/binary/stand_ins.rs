//! A fallback supplies the worker, and the task keeps the rest of its own profile.

use drover_tests::Sandbox;
use serde_json::json;

use crate::repository::{WORKTREE, last_run, sh, with_repository};

#[test]
fn task_that_a_fallback_takes_keeps_its_worktree_base_setup_and_check() {
    let sandbox = with_repository();
    sh(
        &sandbox,
        "cd repo; git switch -qc release; echo release > file; git commit -qam release; git switch -q main",
    );
    let own = "base = 'release'\nenv.WANTED = 'second'\nsetup = 'echo $WANTED > ignored'\nverify = 'test -e $WANTED'";
    sandbox.worker("w", "exit 75", &format!("{WORKTREE}{own}\nfallback = 'spare'\ncooldown = '1h'"));
    let script = "cat > ~/brief; cat file ignored; if [ -e first ]; then touch second; else touch first; fi";
    sandbox.worker("spare", script, "verify = 'false'\nbackoff = 0");
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.add(&["based", "--profile", "w", "--base", "main"]);
    sandbox.start();
    let task = sandbox.until_state("1", "done");
    assert_eq!([&task["summary"], &task["failures"]], [&json!("release\nsecond"), &json!(1)]);
    let run = last_run(&sandbox, "1");
    assert_eq!([&run["actor"], &run["branch"], &run["base"]], ["spare", "drover/1", "release"]);
    assert_eq!(sandbox.until_state("2", "done")["summary"], "start\nsecond");
    assert!(sandbox.read("brief").contains("succeeds in the workspace: test -e $WANTED"));
}

#[test]
fn fallbacks_own_folder_is_not_used_for_anothers_task() {
    let sandbox = with_repository();
    sandbox.worker("w", "touch begun; exit 75", "fallback = 'spare'\ncooldown = '1h'");
    sandbox.worker("spare", "ls", WORKTREE);
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.start();
    assert_eq!(sandbox.until_state("1", "done")["summary"], "begun");
}

#[test]
fn missing_folder_holds_its_own_profile_and_never_the_fallback() {
    let sandbox = Sandbox::new();
    sandbox.write("site/page", "");
    sandbox.worker(
        "w",
        "[ -e ~/away ] || { mv ~/site ~/away; exit 75; }",
        "dir = '~/site'\nfallback = 'spare'\ncooldown = '1h'",
    );
    sandbox.worker("spare", "true", "");
    sandbox.add(&["work", "--profile", "w"]);
    sandbox.start();
    sandbox.until("the folder is missed", || sandbox.ok(&["why", "1"]).contains("cannot work in"));
    sh(&sandbox, "cp -r away site");
    assert_eq!(sandbox.until_state("1", "done")["failures"], 0);
    assert!(sandbox.events().iter().all(|event| event["kind"] != "profile_held" || event["worker"] == "w"));
}

#[test]
fn fallback_pauses_when_the_folder_of_a_profile_that_is_over_budget_is_missing() {
    let sandbox = Sandbox::new();
    sandbox.write("site/page", "");
    let spend = "cd; mv site away; drover usage --tokens 9";
    sandbox.worker("w", spend, "dir = '~/site'\nfallback = 'spare'\nbudget.day.tokens = 5");
    sandbox.worker("spare", "true", "");
    sandbox.add(&["spends", "--profile", "w"]);
    sandbox.add(&["waits", "--profile", "w"]);
    sandbox.start();
    sandbox.until("the fallback is held", || {
        sandbox.events().iter().any(|event| event["kind"] == "profile_held" && event["worker"] == "spare")
    });
    sh(&sandbox, "cp -r away site");
    assert_eq!(sandbox.until_state("2", "done")["failures"], 0);
}
