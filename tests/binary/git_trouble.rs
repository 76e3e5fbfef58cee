//! A git that hangs, fails or is killed stalls no run, and harms no other task.

use drover_tests::Sandbox;
use drover_tests::processes::is_alive;
use serde_json::{Value, json};

use crate::dispatch::endings;
use crate::onlooker::pid_in;
use crate::repository::{COMMIT, WORKTREE, add, hook, last_run, sh, with_repository};

/// Gives `file` a clean filter that hangs while the file `hang` exists.
fn with_slow_filter() -> Sandbox {
    let sandbox = with_repository();
    sandbox.write("repo/.git/info/attributes", "file filter=slow\n");
    sandbox.write(
        "clean",
        "while [ -e ~/hang ]; do echo $$ > ~/draft; mv ~/draft ~/filter; sleep 0.1; done; cat\n",
    );
    sh(&sandbox, "git -C repo config filter.slow.clean 'exec sh ~/clean'");
    sandbox
}

fn add_editor(sandbox: &Sandbox, script: &str, more_toml: &str) {
    sandbox.worker("w", script, &format!("dir = '~/repo'\nattempts = 1\n{more_toml}"));
    sandbox.add(&["edit", "--profile", "w", "--file", "repo/file"]);
}

#[test]
fn git_that_hangs_before_the_start_is_stopped_and_the_command_never_runs() {
    for (limit, state) in [("timeout = '3s'", "blocked"), ("", "cancelled")] {
        let sandbox = with_slow_filter();
        sh(&sandbox, "echo other > repo/file; touch hang");
        add_editor(&sandbox, "touch ~/ran", limit);
        sandbox.start();
        let filter = pid_in(&sandbox, "filter");
        if limit.is_empty() {
            sandbox.ok(&["cancel", "1", "--force"]);
        }
        sandbox.until_state("1", state);
        assert!(!is_alive(filter) && !sandbox.root.join("ran").exists());
    }
}

#[test]
fn git_that_hangs_after_the_exit_is_stopped_and_the_result_stands() {
    let sandbox = with_slow_filter();
    add_editor(&sandbox, "echo other > file; touch ~/hang; echo edited", "lease = '3s'\ntimeout = '6s'");
    sandbox.ok(&["daemon", "--until-idle"]);
    let task = sandbox.show("1");
    assert_eq!([&task["summary"], &task["runs"][0]["changed"]], [&json!("edited"), &Value::Null]);
    assert!(!is_alive(pid_in(&sandbox, "filter")));
    assert!(sandbox.ok(&["logs", "--worker", "w"]).contains("git had not finished"));
}

#[test]
fn keeper_that_dies_while_git_looks_loses_no_result() {
    let sandbox = with_slow_filter();
    add_editor(&sandbox, "echo $PPID > ~/keeper; echo other > file; touch ~/hang; echo edited", "");
    sandbox.start();
    let filter = pid_in(&sandbox, "filter");
    sandbox.kill(pid_in(&sandbox, "keeper"));
    assert_eq!(sandbox.until_state("1", "done")["summary"], "edited");
    assert!(!is_alive(filter));
}

#[test]
fn commit_hook_that_hangs_is_under_the_runs_timeout() {
    let sandbox = with_repository();
    hook(&sandbox, "pre-commit", "echo $$ > ~/hook; exec sleep 999");
    add(&sandbox, "touch new", &["--timeout", "4s"]);
    sandbox.run(&["daemon", "--until-idle"]);
    assert!(
        last_run(&sandbox, "1")["detail"].as_str().unwrap().contains("committing it passed its time limit")
    );
    assert!(!is_alive(pid_in(&sandbox, "hook")));
}

#[test]
fn hooks_background_process_is_not_waited_for() {
    let sandbox = with_repository();
    sandbox.profile("git", &format!("preset = 'shell'\nexit_grace = '10m'\n{WORKTREE}"));
    for name in ["post-checkout", "post-commit"] {
        hook(&sandbox, name, &format!("sleep 999 & echo $! > ~/{name}"));
    }
    add(&sandbox, "touch new", &[]);
    sandbox.start();
    sandbox.until_state("1", "done");
    assert!(!is_alive(pid_in(&sandbox, "post-checkout")) && !is_alive(pid_in(&sandbox, "post-commit")));
}

#[test]
fn changes_follow_the_users_ignore_file_and_an_error_is_not_read_as_none() {
    let sandbox = with_repository();
    sandbox.write(".config/git/ignore", "*.swp\n");
    add_editor(&sandbox, "echo edit > file; touch .file.swp", "");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(last_run(&sandbox, "1")["changed"], json!([{"path": "file", "declared": true}]));

    add_editor(&sandbox, "echo garbage > .git/index", "");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(last_run(&sandbox, "2")["changed"], Value::Null);
    assert!(sandbox.ok(&["logs", "--worker", "w"]).contains("index file smaller than expected"));
}

#[test]
fn failure_shows_all_that_git_said() {
    let sandbox = with_repository();
    hook(&sandbox, "post-checkout", "echo 'the cause' >&2; echo 'fatal: a consequence' >&2; exit 1");
    add(&sandbox, "true", &["--base", "main"]);
    sandbox.run(&["daemon", "--until-idle"]);
    let detail = last_run(&sandbox, "1")["detail"].to_string();
    assert!(detail.contains("the cause") && detail.contains("a consequence"), "{detail}");
}

#[test]
fn locks_that_a_killed_git_left_are_cleared_and_nobody_elses() {
    let sandbox = with_repository();
    let others = ["repo/.git/index.lock", "repo/.git/refs/heads/drover/9.lock"];
    others
        .iter()
        .chain(&["repo/.git/refs/heads/drover/1.lock"])
        .for_each(|lock| drop(sandbox.write(lock, "")));
    let leave =
        "for lock in index HEAD refs/heads/drover/1; do touch $(git rev-parse --git-path $lock).lock; done";
    let script = format!("{COMMIT} || exit 78; {leave}; touch left-$DROVER_RUN; [ $DROVER_ATTEMPT = 2 ]");
    add(&sandbox, &script, &["--attempts", "2"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit", "submitted"]);
    sh(&sandbox, "git -C repo cat-file -e drover/1:left-2");
    assert!(others.iter().all(|lock| sandbox.root.join(lock).exists()));
}

#[test]
fn branch_that_cannot_be_made_fails_its_task_alone() {
    let sandbox = with_repository();
    sh(&sandbox, "git -C repo branch drover/1/in-the-way");
    (0..2).for_each(|_| drop(add(&sandbox, "true", &[])));
    sandbox.run(&["daemon", "--until-idle"]);
    assert_eq!([&sandbox.show("1")["state"], &sandbox.show("2")["state"]], ["blocked", "done"]);
    assert!(!sandbox.events().iter().any(|event| event["kind"] == "profile_held"));
}

#[test]
fn probes_take_turns_and_a_task_that_alone_cannot_start_is_blocked() {
    let sandbox = with_repository();
    sandbox.profile("git", &format!("preset = 'shell'\nconcurrency = 1\n{WORKTREE}"));
    hook(&sandbox, "post-checkout", "[ $DROVER_TASK != 1 ]");
    (0..3).for_each(|_| drop(add(&sandbox, "true", &[])));
    sandbox.start();
    sandbox.until_state("3", "done");
    assert_eq!(sandbox.until_state("1", "blocked")["failures"], 1);
}

#[test]
fn task_that_is_always_rate_limited_does_not_starve_the_others() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "[ $DROVER_TASK != 1 ] || exit 75", "concurrency = 1\ncooldown = '100ms'");
    (0..3).for_each(|_| drop(sandbox.add(&["work", "--profile", "w"])));
    sandbox.start();
    sandbox.until_state("3", "done");
    assert_eq!(sandbox.show("1")["failures"], 0);
}

#[test]
fn automatic_packing_that_a_worker_sets_off_finishes() {
    let sandbox = with_repository();
    // Git judges by one of its 256 folders of loose objects.
    sh(&sandbox, "cd repo; seq 2000 | split -l 1 -a 3; git add .; git commit -qm many; git config gc.auto 1");
    sandbox.add(&["--dir", "repo", "--", "git", "commit", "-q", "--allow-empty", "-m", "work"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert!(sh(&sandbox, "git -C repo count-objects -v").contains("packs: 1"));
    assert_eq!(last_run(&sandbox, "1")["stopped"], json!([]));
}

#[test]
fn file_that_another_run_has_locked_is_not_this_ones_change_however_the_folder_is_named() {
    let sandbox = with_repository();
    sh(&sandbox, "ln -s repo link");
    let script = "echo edit > $DROVER_TASK; touch ~/edited-$DROVER_TASK; await edited-1; await edited-2";
    sandbox.worker("w", script, "dir = '~/link'\nconcurrency = 2");
    let tasks = ["repo/1", "link/2"].map(|file| sandbox.add(&["edit", "--profile", "w", "--file", file]));
    sandbox.ok(&["daemon", "--until-idle"]);
    for task in tasks {
        assert_eq!(last_run(&sandbox, &task)["changed"], json!([{"path": task, "declared": true}]));
    }
}
