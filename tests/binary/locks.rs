//! File locks, `open`, announcements, `guard`, and the `.agent-tasks/` folder.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::time::{Duration, Instant};

use drover_tests::{Outcome, Sandbox};
use serde_json::{Value, json};

use crate::crew::{all, crew, fields, get, locked, ok, refused, token, words};
use crate::dispatch::{assert_says, drain, each, endings, events};
use crate::onlooker::{PATIENT, pid_in, sh};

/// The lock on `src/a.rs`: the first 16 hex digits of that path's SHA-256.
const LOCK: &str = "repo/.agent-tasks/locks/bdfc5619650b795d.lock";

/// A sandbox with the repository `repo`, in which `src/a.rs` and `b` are committed, and its worktree `tree`.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".gitconfig", "[user]\nname = test\nemail = test@example.com\n");
    sandbox.write("repo/src/a.rs", "a\n");
    sandbox.write("repo/b", "b\n");
    sh(&sandbox, "cd repo; git init -q; git add .; git commit -qm start; git worktree add -q ../tree");
    sandbox
}

fn run_in(sandbox: &Sandbox, folder: &str, line: &str) -> Outcome {
    sandbox.command(&words(line)).current_dir(sandbox.root.join(folder)).output().unwrap().into()
}

#[track_caller]
fn ok_in(sandbox: &Sandbox, folder: &str, line: &str) -> String {
    let outcome = run_in(sandbox, folder, line);
    assert_eq!(outcome.code, 0, "{line}: {outcome:?}");
    outcome.stdout
}

/// Writes another tool's lock on `src/a.rs`, and returns its text.
fn foreign_lock(sandbox: &Sandbox, minutes_old: u32) -> String {
    let date =
        sandbox.program("date").args(["-d", &format!("{minutes_old} minutes ago"), "+%FT%TZ"]).output();
    let at = Outcome::from(date.unwrap()).stdout;
    let lock = json!({"locked_path": "src/a.rs", "task_id": "t-7", "agent_id": "outsider", "acquired_at": at.trim(), "ttl_minutes": 120});
    sandbox.write(LOCK, lock.to_string());
    lock.to_string()
}

#[test]
fn every_spelling_of_a_file_that_does_not_exist_yet_conflicts() {
    let sandbox = Sandbox::new();
    sandbox.write("real/other", "");
    symlink("real", sandbox.root.join("alias")).unwrap();
    symlink("real/a", sandbox.root.join("link")).unwrap();
    ok_in(&sandbox, "real", "--as first open edit --file a");
    for path in ["real/a", "./real//a", "alias/a", "link", "real/../real/a"] {
        let line = format!("--as second open edit --file free {path}");
        refused(&sandbox, &line, 4, "lock_held", &["`first`", "task 1", "drover reclaim 1"]);
    }
    assert_eq!(locked(&sandbox), json!([sandbox.root.join("real/a")]));
    for line in ["--as second open edit --file real", "add t --file alias", "--as first lock real"] {
        refused(&sandbox, line, 2, "invalid_input", &["directory"]);
    }
}

#[test]
fn a_lock_holds_across_worktrees_but_not_across_repositories() {
    let sandbox = repository();
    sh(&sandbox, "git clone -q repo clone");
    ok_in(&sandbox, "tree/src", "--as first open edit --file a.rs");
    refused(&sandbox, "--as second open edit --file repo/src/a.rs", 4, "lock_held", &["src/a.rs", "`first`"]);
    ok(&sandbox, "--as second open edit --file clone/src/a.rs");
}

#[test]
fn a_claim_takes_all_its_locks_or_none_and_a_held_task_delays_no_other() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["--as first open edit --file y", "add t --file x --file y --priority 9", "add t"]);
    refused(&sandbox, "--as a claim 2", 4, "lock_held", &["`first`", "task 1"]);
    assert_eq!(get(&sandbox, "--as a claim")["task"], 3);
    assert_eq!(locked(&sandbox), json!([sandbox.root.join("y")]));
    assert!(sandbox.why("2").contains(&"lock_held".into()));
    ok(&sandbox, "--as first submit");
    assert_eq!(get(&sandbox, "--as a claim")["task"], 2);
    assert_eq!(each(&get(&sandbox, "locks"), "actor"), json!(["a", "a"]));
}

#[test]
fn lock_widens_the_scope_or_names_the_holder() {
    let sandbox = repository();
    all(&sandbox, &["--as first open one --file repo/b", "--as second open two --file repo/c"]);
    refused(&sandbox, "--as second lock repo/d repo/b", 4, "lock_held", &["`first`", "task 1"]);
    assert_eq!(
        ok(&sandbox, "--as second lock repo/d"),
        "task 2 widened by second: two\n  added:   d\n  files:   c, d\n"
    );
    ok(&sandbox, "--as second lock repo/d");
    assert_eq!(each(&events(&sandbox, "scope_changed"), "task"), json!([2]));
    assert_eq!(
        [locked(&sandbox), sandbox.show("2")["files"].clone()],
        [json!(["b", "c", "d"]), json!(["c", "d"])]
    );
}

#[test]
fn of_many_opens_at_once_one_gets_the_file_and_one_task_is_published() {
    let sandbox = crew(&[]);
    let open = |n| sandbox.run(&words(&format!("--as a{n} open edit --file f"))).code;
    let mut codes = std::thread::scope(|scope| {
        [1, 2, 3, 4, 5, 6].map(|n| scope.spawn(move || open(n))).map(|racer| racer.join().unwrap())
    });
    codes.sort_unstable();
    assert_eq!(codes, [0, 4, 4, 4, 4, 4]);
    assert_eq!(each(&get(&sandbox, "list"), "id"), json!([1]));
}

#[test]
fn an_opened_task_is_closed_by_submit_and_cancelled_by_any_other_end() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    sandbox.settings("default_profile = 'w'");
    sandbox.start();
    for end in ["--as a submit fine", "--as a release tired", "--as a block stuck", "reclaim 4"] {
        all(&sandbox, &["--as a open edit --file f", end]);
    }
    ok(&sandbox, "--as a open edit --file f --lease 1ms");
    ok(&sandbox, "--as b open edit --file f");
    let tasks = ["1", "2", "3", "4", "5", "6"].map(|task| sandbox.show(task));
    let states = tasks.each_ref().map(|task| task["state"].clone());
    assert_eq!(states, ["done", "cancelled", "cancelled", "cancelled", "cancelled", "running"]);
    assert_eq!([&tasks[1]["cancelled_reason"], &tasks[2]["cancelled_reason"]], ["tired", "stuck"]);
    assert_eq!(tasks[5]["owner"], "b");
    assert_eq!(each(&events(&sandbox, "claimed"), "actor"), json!(["a", "a", "a", "a", "a", "b"]));
    assert_says(&ok(&sandbox, "events --task 6"), &["lease 2h"]);
}

#[test]
fn disjoint_tasks_run_side_by_side_and_conflicting_ones_in_turn() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "await go$DROVER_TASK", "concurrency = 3");
    all(
        &sandbox,
        &["add t --profile w --file x", "add t --profile w --file y --file x", "add t --profile w --file z"],
    );
    sandbox.start();
    sandbox.until_state("3", "running");
    assert_eq!(["1", "2"].map(|task| sandbox.show(task)["state"].clone()), ["running", "ready"]);
    assert_eq!(sandbox.why("2"), ["lock_held"]);
    sandbox.write("go1", "");
    sandbox.until_state("2", "running");
    assert_eq!(each(&get(&sandbox, "locks"), "task"), json!([2, 2, 3]));
}

#[test]
fn a_lock_is_freed_when_its_holder_crashes_times_out_or_is_cancelled() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        "[ $DROVER_TASK != 1 ] || kill -KILL $$; await never",
        "attempts = 1\nconcurrency = 4",
    );
    for more in ["", " --timeout 200ms", ""] {
        ok(&sandbox, &format!("add t --profile w --file f{more}"));
    }
    all(&sandbox, &["add --file f -- true", "start"]);
    sandbox.until_state("3", "running");
    ok(&sandbox, "cancel 3 --force");
    sandbox.until_state("4", "done");
    let ends = ["1", "2", "3"].map(|task| endings(&sandbox, task).concat());
    assert_eq!(ends, ["failed/signal", "failed/timeout", "cancelled/cancel"]);
    assert_eq!(locked(&sandbox), json!([]));
}

#[test]
fn an_ended_runs_locks_stay_until_its_processes_are_gone() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", &format!("drover lock $HOME/f; drover block stuck; {PATIENT}"), "exit_grace = '1h'");
    all(&sandbox, &["add t --profile w", "start"]);
    pid_in(&sandbox, "pid");
    sandbox.refused(&words("--as a open edit --file f"), 4, "lock_held");
    sandbox.write("go", "");
    sandbox.until_state("1", "blocked");
    ok(&sandbox, "--as a open edit --file f");
}

#[test]
fn a_run_cannot_wait_on_work_that_needs_its_own_lock() {
    let sandbox = crew(&[]);
    let token = token(&sandbox, "--as a open edit --file f");
    ok(&sandbox, "add --file f -- true");
    refused(&sandbox, &format!("--token {token} wait 2 --timeout 5s"), 4, "would_deadlock", &["2"]);
}

#[test]
fn the_end_announces_what_really_changed_and_marks_the_undeclared() {
    let sandbox = repository();
    sandbox.write("repo/earlier", "dirty before the start");
    let opened = ok_in(&sandbox, "repo", "--as a open tidy --file src/a.rs untouched");
    assert_says(&opened, &["task 1 opened by a: tidy\n  files:   src/a.rs, untouched\n"]);
    sh(&sandbox, "cd repo; echo more >> src/a.rs; git commit -qam edit; rm b; echo > new");
    assert_eq!(
        ok(&sandbox, "--as a submit tidied"),
        "task 1 completed by a: tidy\n  files:   src/a.rs, untouched\n  result:  tidied\n  \
         changed: b (undeclared), new (undeclared), src/a.rs\n  state:   done\n"
    );
}

#[test]
fn a_file_that_another_run_holds_is_not_announced_as_this_ones_undeclared_change() {
    let sandbox = repository();
    ok_in(&sandbox, "repo", "--as first open one --file src/a.rs");
    ok_in(&sandbox, "repo", "--as second open two --file b");
    sandbox.write("repo/src/a.rs", "by first");
    sandbox.write("repo/b", "by second");
    assert_eq!(
        get(&sandbox, "--as first submit")["changed"],
        json!([{"path": "src/a.rs", "declared": true}])
    );
    assert_eq!(get(&sandbox, "--as second submit")["changed"], json!([{"path": "b", "declared": true}]));
}

#[test]
fn changes_made_before_the_first_lock_are_announced() {
    let sandbox = repository();
    all(&sandbox, &["agent enroll a", "add t"]);
    ok_in(&sandbox, "repo", "--as a claim");
    sandbox.write("repo/b", "edited");
    ok(&sandbox, "--as a lock repo/src/a.rs");
    assert_eq!(get(&sandbox, "--as a submit")["changed"], json!([{"path": "b", "declared": false}]));
}

#[test]
fn a_supervised_runs_changes_are_recorded_however_it_ends() {
    for (end, exit) in [("drover submit fine", 0), ("true", 0), ("exit 3", 1)] {
        let sandbox = repository();
        sandbox.worker("w", &format!("echo x >> src/a.rs; echo x >> b; {end}"), "attempts = 1");
        ok(&sandbox, "add t --profile w --dir repo --file repo/src/a.rs");
        drain(&sandbox, exit);
        let changed = json!([{"path": "b", "declared": false}, {"path": "src/a.rs", "declared": true}]);
        assert_eq!(sandbox.show("1")["runs"][0]["changed"], changed, "{end}");
        assert_says(&ok(&sandbox, "logs --worker w"), &["b (undeclared), src/a.rs"]);
    }
}

#[test]
fn guard_refuses_only_a_file_that_another_actor_holds() {
    let sandbox = crew(&[]);
    all(&sandbox, &["--as a open edit --file f", "--as a guard f", "--as b guard g"]);
    for line in ["--as b guard g f", "guard f"] {
        refused(&sandbox, line, 4, "lock_held", &["`a`", "task 1"]);
    }
    all(&sandbox, &["--as a submit", "--as b guard f"]);
}

#[test]
fn guard_as_a_pre_commit_hook_stops_a_commit_of_anothers_file() {
    let sandbox = repository();
    let hook = format!("#!/bin/sh\nexec '{}' guard --staged\n", sandbox.binary.display());
    // Copied by a child, since a file that this process has open for writing cannot be executed.
    std::fs::set_permissions(sandbox.write("hook", hook), PermissionsExt::from_mode(0o755)).unwrap();
    sh(&sandbox, "mkdir -p repo/.git/hooks; cp hook repo/.git/hooks/pre-commit");
    ok(&sandbox, "--as first open edit --file repo/src/a.rs");
    let commit = |agent: &str, script: &str| -> Outcome {
        sandbox.program("sh").args(["-ec", script]).env("DROVER_AS", agent).output().unwrap().into()
    };
    for script in [
        "cd repo/src; echo x >> a.rs; git commit -qam edit",
        "cd tree/src; echo x >> a.rs; git commit -qm edit a.rs",
        "cd tree; git mv src/a.rs moved; git commit -qm move",
    ] {
        let outcome = commit("second", script);
        assert_eq!(outcome.code, 1, "{script}: {outcome:?}");
        assert_says(&outcome.stderr, &["src/a.rs is locked by `first` for task 1"]);
    }
    assert_eq!(commit("second", "cd repo; echo x >> b; git commit -qm edit b").code, 0);
    assert_eq!(commit("first", "cd repo; git commit -qam edit").code, 0);
}

#[test]
fn our_locks_are_written_to_the_main_checkouts_agent_tasks_if_it_has_one() {
    let sandbox = repository();
    all(&sandbox, &["add edit --file repo/src/a.rs", "agent enroll a", "--as a claim", "--as a submit"]);
    assert!(!sandbox.root.join("repo/.agent-tasks").exists());
    sh(&sandbox, "mkdir repo/.agent-tasks");
    ok_in(&sandbox, "tree/src", "--as a open edit --file ./a.rs");
    let lock: Value = serde_json::from_str(&sandbox.read(LOCK)).unwrap();
    assert_eq!(fields(&lock, "locked_path task_id agent_id ttl_minutes"), json!(["src/a.rs", "2", "a", 120]));
    ok(&sandbox, "--as a heartbeat");
    let renewed: Value = serde_json::from_str(&sandbox.read(LOCK)).unwrap();
    assert!(renewed["acquired_at"].as_str() > lock["acquired_at"].as_str());
    assert_eq!(get(&sandbox, "--as a submit")["changed"], json!([]));
    assert!(!sandbox.root.join(LOCK).exists());
}

#[test]
fn anothers_live_lock_holds_our_tasks_back_until_it_is_removed() {
    let sandbox = repository();
    let theirs = foreign_lock(&sandbox, 110);
    for line in ["--as a open edit --file repo/b repo/src/a.rs", "guard tree/src/a.rs"] {
        refused(&sandbox, line, 4, "lock_held", &["outsider", "t-7"]);
    }
    all(&sandbox, &["add --file repo/src/a.rs -- true", "add -- true", "start"]);
    sandbox.until_state("2", "done");
    assert_eq!(sandbox.why("1"), ["lock_held"]);
    assert_eq!(sandbox.read(LOCK), theirs);
    std::fs::remove_file(sandbox.root.join(LOCK)).unwrap();
    sandbox.until_state("1", "done");
}

#[test]
fn a_task_starts_within_five_seconds_of_the_removal_of_anothers_lock() {
    let is_prompt = |_| {
        let sandbox = repository();
        foreign_lock(&sandbox, 0);
        all(&sandbox, &["add --file repo/src/a.rs --sh echo>ran", "add -- true", "start"]);
        sandbox.until_state("2", "done");
        let removed = Instant::now();
        std::fs::remove_file(sandbox.root.join(LOCK)).unwrap();
        // This waits on a file, since a command could wake the daemon.
        sandbox.until_written("ran");
        removed.elapsed() < Duration::from_secs(5)
    };
    // A busy machine may delay one try.
    assert!((0..3).any(is_prompt));
}

#[test]
fn anothers_stale_lock_is_replaced_with_an_event() {
    let sandbox = repository();
    foreign_lock(&sandbox, 121);
    all(&sandbox, &["guard repo/src/a.rs", "--as a open edit --file repo/src/a.rs"]);
    assert_eq!(serde_json::from_str::<Value>(&sandbox.read(LOCK)).unwrap()["agent_id"], "a");
    let removed = events(&sandbox, "stale_lock_removed");
    assert_eq!(fields(&removed[0]["data"], "file agent"), json!(["src/a.rs", "outsider"]));
}

#[test]
fn a_lock_that_is_still_being_written_holds() {
    let sandbox = repository();
    for half in ["", "{\"locked_path\": \"src"] {
        sandbox.write(LOCK, half);
        refused(&sandbox, "--as a open edit --file repo/src/a.rs", 4, "lock_held", &[".agent-tasks"]);
    }
}

#[test]
fn a_lock_that_another_tool_has_taken_over_is_left_alone() {
    let sandbox = repository();
    sh(&sandbox, "mkdir repo/.agent-tasks");
    ok(&sandbox, "--as a open edit --file repo/src/a.rs");
    let theirs = foreign_lock(&sandbox, 0);
    all(&sandbox, &["--as a heartbeat", "--as a submit"]);
    assert_eq!(sandbox.read(LOCK), theirs);
}

#[test]
fn two_boards_take_turns_through_agent_tasks() {
    let sandbox = repository();
    sh(&sandbox, "mkdir repo/.agent-tasks");
    ok(&sandbox, "--as first open edit --file repo/b");
    let second = "--home other --as second open edit --file repo/b";
    refused(&sandbox, second, 4, "lock_held", &["first"]);
    all(&sandbox, &["--as first submit", second]);
}
