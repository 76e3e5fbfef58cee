//! A kill at any instant lands a task once or not at all. Git's own hooks and filters mark the instants.

use drover_tests::Sandbox;

use super::with_queue;
use crate::delivery::{add_remote, files, git, queue_up, states, told, with_author, work, write};
use crate::dispatch::assert_says;
use crate::repository::{hook, sh};

/// Stops where it is the first time, until it is killed.
const STOP: &str = "test -e ~/reached || { echo > ~/reached; sleep 900; }";

fn kill_everything_there(sandbox: &Sandbox) {
    sandbox.start();
    sandbox.until_written("reached");
    sandbox.kill_all();
}

fn assert_landed_once(sandbox: &Sandbox, names: &str) {
    work(sandbox);
    assert_eq!(
        (states(sandbox), files(sandbox, "main"), told(sandbox, "landed").len()),
        ("done".into(), names.into(), 1)
    );
    assert_eq!(
        git(sandbox, "log --format=%H --grep=Drover-Task main"),
        sandbox.show("1")["landed"]["commit"]
    );
    assert_eq!(
        sh(
            sandbox,
            "git -C repo status --short; find repo/.git -name '*.lock'; find home/state/landing -mindepth 1 -type d"
        ),
        ""
    );
}

#[test]
fn kill_just_before_or_after_the_branch_moves() {
    for stage in ["prepared", "committed"] {
        let sandbox = with_queue("");
        queue_up(&sandbox, &[("touch a", "")]);
        hook(
            &sandbox,
            "reference-transaction",
            &format!("if grep -q refs/heads/main && [ $1 = {stage} ]; then {STOP}; fi"),
        );
        kill_everything_there(&sandbox);
        assert_says(&sandbox.refused(&["cancel", "1"], 4, "wrong_state"), &["being landed"]);
        assert_landed_once(&sandbox, "a");
    }
}

#[test]
fn kill_while_the_users_checkout_is_half_updated() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("echo new > file; mkdir d; echo new > d/a; echo new > slow; echo new > z", "")]);
    sandbox.write("repo/.git/info/attributes", "slow filter=slow\n");
    git(&sandbox, &format!("config filter.slow.smudge 'case $PWD in ~/repo) {STOP};; esac; cat'"));
    kill_everything_there(&sandbox);
    assert_eq!(sh(&sandbox, "cat repo/file; ls repo/.git/index.lock"), "new\nrepo/.git/index.lock");
    assert_landed_once(&sandbox, "d/a slow z");
}

#[test]
fn files_that_a_loss_of_power_emptied_in_the_users_checkout_are_written_again() {
    let sandbox = with_queue("");
    queue_up(&sandbox, &[("echo new > file; echo new > a; echo new > b", "")]);
    sandbox.write("repo/.git/hooks/post-merge", format!("#!/bin/sh\n{STOP}"));
    sh(&sandbox, "chmod +x repo/.git/hooks/post-merge");
    kill_everything_there(&sandbox);
    sh(&sandbox, "cd repo; : > file; rm a");
    assert_landed_once(&sandbox, "a b");
    assert_eq!(sh(&sandbox, "cd repo; cat file a b"), "new\nnew\nnew");
}

#[test]
fn kill_between_a_push_and_the_record_of_it() {
    let sandbox = with_queue("remote = 'origin'");
    add_remote(&sandbox);
    queue_up(&sandbox, &[("touch a", "")]);
    sandbox.write("origin.git/hooks/post-receive", format!("#!/bin/sh\n{STOP}"));
    sh(&sandbox, "chmod +x origin.git/hooks/post-receive");
    kill_everything_there(&sandbox);
    // Somebody builds on it, so that it could not be merged a second time.
    sh(&sandbox, "cd other; git pull -q; echo theirs > a; git commit -qam theirs; git push -q");
    assert_landed_once(&sandbox, "a");
}

#[test]
fn check_is_stopped_when_its_daemon_or_its_lander_is_killed() {
    for victim in ["drover daemon", "drover merge-queue"] {
        let sandbox = with_queue("");
        queue_up(&sandbox, &[("touch a", "")]);
        crate::delivery::author(&sandbox, &format!("land = 'squash'\nverify = '{STOP}'"));
        let daemon = sandbox.start();
        sandbox.until_written("reached");
        let running = |start: &str| {
            sandbox
                .processes()
                .into_iter()
                .find(|&pid| drover_tests::processes::command_line(pid).starts_with(start))
        };
        sandbox.kill(running(victim).unwrap_or(daemon));
        sandbox.until("the check is gone", || running("sleep 900").is_none());
        sandbox.ok(&["stop"]);
        assert_landed_once(&sandbox, "a");
    }
}

#[test]
fn what_the_user_does_in_the_checkout_after_a_kill_is_kept() {
    let sandbox = with_queue("");
    sh(
        &sandbox,
        "cd repo; for name in a-slow cut old staged; do echo start > $name; done; git add .; git commit -qm more",
    );
    queue_up(&sandbox, &[("for name in a-slow cut old staged; do printf 'one\\ntwo\\n' > $name; done", "")]);
    sandbox.write("repo/.git/info/attributes", "a-slow filter=slow\n");
    git(&sandbox, &format!("config filter.slow.smudge 'case $PWD in ~/repo) {STOP};; esac; cat'"));
    kill_everything_there(&sandbox);
    sh(
        &sandbox,
        "cd repo; rm .git/index.lock; echo one > cut; git mv old new; echo mine > staged; git add staged; : > staged",
    );
    sandbox.start();
    assert_says(&super::until_why(&sandbox, "1", "checkout_busy"), &["cut, old, staged"]);
    assert_eq!(
        sh(&sandbox, "cd repo; cat cut; git show :staged; ls | xargs"),
        "one\nmine\na-slow cut file new staged"
    );
}

#[test]
fn cascade_does_not_cancel_a_task_whose_target_is_moving() {
    let sandbox = with_author("");
    write(&sandbox, "touch a", "", &[]);
    write(&sandbox, "touch b", "", &["--after", "1"]);
    work(&sandbox);
    sandbox.ok(&["land", "2"]);
    hook(
        &sandbox,
        "reference-transaction",
        &format!("if grep -q refs/heads/main && [ $1 = committed ]; then {STOP}; fi"),
    );
    kill_everything_there(&sandbox);
    sandbox.ok(&["land", "1"]);
    assert_says(
        &sandbox.refused(&["cancel", "1", "--cascade"], 4, "wrong_state"),
        &["task 2 is being landed"],
    );
    work(&sandbox);
    assert_eq!((states(&sandbox), files(&sandbox, "main")), ("done done".into(), "a b".into()));
}
