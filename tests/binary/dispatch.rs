//! Which task starts, when, and on which profile.

use drover_tests::Sandbox;
use serde_json::{Value, json};

/// One field of each item of an array.
pub fn each(items: &Value, field: &str) -> Value {
    items.as_array().expect("an array").iter().map(|item| item[field].clone()).collect()
}

/// The events of one kind, as an array.
pub fn events(sandbox: &Sandbox, kind: &str) -> Value {
    sandbox.events().into_iter().filter(|event| event["kind"] == kind).collect()
}

/// How each run of a task ended, as `state` or `state/reason`.
pub fn endings(sandbox: &Sandbox, task: &str) -> Vec<String> {
    let ending = |run: &Value| {
        let words: Vec<_> = [&run["state"], &run["reason"]].into_iter().filter_map(Value::as_str).collect();
        words.join("/")
    };
    sandbox.show(task)["runs"].as_array().unwrap().iter().map(ending).collect()
}

/// A profile's entry in `status`.
pub fn standing(sandbox: &Sandbox, profile: &str) -> Value {
    let status = sandbox.json(&["status"]);
    let found = status["profiles"].as_array().unwrap().iter().find(|entry| entry["name"] == profile);
    found.cloned().unwrap_or_default()
}

/// Runs the daemon until it is idle, and expects this exit code.
#[track_caller]
pub fn drain(sandbox: &Sandbox, exit: i32) {
    let mut daemon = sandbox.command(&["daemon", "--until-idle"]);
    let mut daemon =
        daemon.stdout(std::process::Stdio::null()).stderr(std::process::Stdio::null()).spawn().unwrap();
    let status = sandbox.find("the daemon is idle", || daemon.try_wait().unwrap());
    assert_eq!(status.code(), Some(exit));
}

#[track_caller]
pub fn assert_says(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// The most runs that held a seat at one time, by the board's own history.
fn most_at_once(sandbox: &Sandbox) -> i32 {
    let seated = sandbox.events().into_iter().scan(0, |seated, event| {
        *seated += i32::from(event["kind"] == "claimed") - i32::from(event["kind"] == "exited");
        Some(*seated)
    });
    seated.max().unwrap()
}

fn claimed(sandbox: &Sandbox) -> Value {
    each(&events(sandbox, "claimed"), "task")
}

#[test]
fn higher_priority_goes_first_and_then_the_oldest() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    for priority in ["0", "5", "-1", "5", "0", "9"] {
        sandbox.add(&["t", "--profile", "w", "--priority", priority]);
    }
    drain(&sandbox, 0);
    assert_eq!(claimed(&sandbox), json!([6, 2, 4, 1, 5, 3]));
}

#[test]
fn priority_holds_across_profiles_and_ways_of_routing() {
    let sandbox = Sandbox::new();
    sandbox.settings("max_workers = 1\ndefault_profile = 'a'");
    sandbox.worker("a", "true", "");
    sandbox.worker("b", "true", "capabilities = ['gpu']");
    sandbox.add(&["t", "--profile", "a", "--priority", "1"]);
    sandbox.add(&["t", "--needs", "gpu", "--priority", "3"]);
    sandbox.add(&["t", "--priority", "2"]);
    sandbox.add(&["--priority", "4", "--", "true"]);
    drain(&sandbox, 0);
    assert_eq!(claimed(&sandbox), json!([4, 2, 3, 1]));
}

#[test]
fn task_that_cannot_start_never_delays_one_that_can() {
    let sandbox = Sandbox::new();
    sandbox.settings("max_workers = 2");
    sandbox.worker("full", "await go", "");
    sandbox.worker("paused", "true", "");
    sandbox.ok(&["pause", "paused"]);
    for route in [["--profile", "full"], ["--profile", "full"], ["--profile", "paused"], ["--needs", "gpu"]] {
        sandbox.add(&["top", "--priority", "9", route[0], route[1]]);
    }
    let last = sandbox.add(&["--", "true"]);
    sandbox.start();
    sandbox.until_state(&last, "done");
    assert_eq!(claimed(&sandbox), json!([1, 5]));
}

#[test]
fn task_waits_for_every_prerequisite() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "await go", "");
    let slow = sandbox.add(&["slow", "--profile", "w"]);
    let quick = sandbox.add(&["--", "true"]);
    let last = sandbox.add(&["--after", "1,2", "--priority", "9", "--", "true"]);
    sandbox.start();
    sandbox.until_state(&quick, "done");
    sandbox.until_state(&slow, "running");
    assert_eq!(sandbox.show(&last)["state"], "waiting");
    sandbox.write("go", "");
    sandbox.until_state(&last, "done");
    assert_eq!(sandbox.json(&["add", "--after", &last, "--needs", "gpu", "later"])["state"], "ready");
}

#[test]
fn cancelled_prerequisite_blocks_its_dependent_in_plain_sight_even_once_archived() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--hold", "--", "true"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    sandbox.add(&["--after", "2", "--", "true"]);
    sandbox.ok(&["cancel", "1"]);
    sandbox.ok(&["archive", "1"]);
    drain(&sandbox, 0);
    assert_eq!(claimed(&sandbox), json!([]));
    assert_eq!(sandbox.show("2")["state"], "blocked");
    assert_eq!(sandbox.why("2"), ["prerequisite_cancelled"]);
    assert_says(&sandbox.ok(&["why", "3"]), &["task 2 (blocked)"]);
    for command in
        [&["unblock", "2"][..], &["retry", "2"], &["complete", "2", "x"], &["reassign", "2", "shell"]]
    {
        sandbox.refused(command, 4, "prerequisite_cancelled");
    }
    sandbox.refused(&["add", "--after", "1", "--", "true"], 4, "prerequisite_cancelled");
    assert_eq!(sandbox.json(&["cancel", "2"])["state"], "cancelled");
    assert_eq!(sandbox.why("3"), ["prerequisite_cancelled"]);
}

#[test]
fn archived_prerequisite_that_is_done_still_counts() {
    let sandbox = Sandbox::new();
    sandbox.add(&["first"]);
    sandbox.ok(&["complete", "1", "by hand"]);
    sandbox.ok(&["archive", "1"]);
    let next = sandbox.add(&["--after", "1", "--", "true"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.show(&next)["state"], "done");
}

#[test]
fn task_starts_once_its_time_has_come_and_not_before() {
    let sandbox = Sandbox::new();
    sandbox.start();
    let far = sandbox.add(&["--at", "+2h", "--", "true"]);
    let near = sandbox.add(&["--at", "+700ms", "--", "true"]);
    // A command that reads the board would itself notice that the time has come.
    sandbox.add(&["--after", &near, "--sh", "echo > ran"]);
    sandbox.until_written("ran");
    let near = sandbox.show(&near);
    assert!(near["runs"][0]["started_at"].as_str() >= near["not_before"].as_str(), "{near}");
    assert_eq!(sandbox.why(&far), ["not_before"]);
    sandbox.ok(&["edit", &far, "--at", "+0"]);
    sandbox.until_state(&far, "done");
}

#[test]
fn until_idle_does_not_wait_for_a_start_time_or_a_person() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--at", "+2h", "--", "true"]);
    sandbox.add(&["--hold", "--", "true"]);
    sandbox.add(&["--", "true"]);
    drain(&sandbox, 0);
    assert_eq!(each(&sandbox.json(&["list"]), "state"), json!(["waiting", "blocked", "done"]));
}

#[test]
fn task_goes_to_a_profile_with_all_its_needs_or_else_to_the_default() {
    let sandbox = Sandbox::new();
    sandbox.settings("default_profile = 'plain'");
    sandbox.worker("plain", "true", "");
    sandbox.worker("half", "true", "capabilities = ['gpu']");
    sandbox.worker("whole", "true", "capabilities = ['gpu', 'rust']");
    sandbox.profile("box", "preset = 'shell'\ncapabilities = ['rust']");
    sandbox.add(&["t", "--needs", "gpu,rust"]);
    sandbox.add(&["t"]);
    sandbox.add(&["--needs", "rust", "--", "true"]);
    sandbox.add(&["--", "true"]);
    let nobody = sandbox.add(&["t", "--needs", "cobol"]);
    let lacking = sandbox.add(&["t", "--profile", "half", "--needs", "rust"]);
    drain(&sandbox, 0);
    let actors = ["1", "2", "3", "4"].map(|task| sandbox.show(task)["runs"][0]["actor"].clone());
    assert_eq!(actors, ["whole", "plain", "box", "shell"]);
    for task in [nobody, lacking] {
        assert_eq!(sandbox.show(&task)["state"], "ready");
        assert_eq!(sandbox.why(&task), ["daemon_down", "unroutable"]);
    }
}

#[test]
fn task_that_names_nobody_waits_until_there_is_a_default_profile() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    sandbox.start();
    let added = sandbox.run(&["add", "t"]);
    assert_says(&added.stderr, &["default_profile"]);
    assert_eq!(sandbox.why("1"), ["unroutable"]);
    sandbox.settings("default_profile = 'w'");
    sandbox.until_state("1", "done");
}

#[test]
fn profile_runs_one_worker_by_default_and_profiles_run_side_by_side() {
    let sandbox = Sandbox::new();
    for name in ["a", "b"] {
        sandbox.worker(name, "await go", "");
        sandbox.add(&["first", "--profile", name]);
        sandbox.add(&["second", "--profile", name]);
    }
    sandbox.start();
    sandbox.until_state("1", "running");
    sandbox.until_state("3", "running");
    assert_eq!([sandbox.why("2"), sandbox.why("4")], [["profile_full"]; 2]);
    sandbox.write("go", "");
    sandbox.ok(&["wait", "--timeout", "60"]);
    assert_eq!(most_at_once(&sandbox), 2);
}

#[test]
fn concurrency_is_reached_and_never_passed() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "await go", "concurrency = 3");
    sandbox.feed(&["add", "--from", "-"], r#"{"title":"t","profile":"w"}"#.repeat(12).as_bytes());
    sandbox.start();
    sandbox.until("three run", || standing(&sandbox, "w")["running"] == 3);
    sandbox.write("go", "");
    assert_eq!(sandbox.ok(&["wait", "1", "12", "--timeout", "60"]), "done: 2 tasks\n");
    assert_eq!(most_at_once(&sandbox), 3);
}

#[test]
fn max_workers_bounds_the_fleet_and_can_be_raised_live() {
    let sandbox = Sandbox::new();
    sandbox.settings("max_workers = 2");
    for name in ["a", "b", "c"] {
        sandbox.worker(name, "await never", "");
        sandbox.add(&["t", "--profile", name]);
    }
    sandbox.start();
    sandbox.until_state("2", "running");
    assert_eq!(sandbox.why("3"), ["max_workers"]);
    sandbox.until("its log says why", || sandbox.ok(&["logs", "--worker", "c"]).contains("[max_workers]"));
    assert_eq!(most_at_once(&sandbox), 2);
    sandbox.settings("max_workers = 3");
    sandbox.until_state("3", "running");
}

#[test]
fn pause_lets_workers_finish_starts_nothing_and_outlives_the_daemon() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "await go", "");
    let [first, second] = ["a", "b"].map(|title| sandbox.add(&[title, "--profile", "w"]));
    sandbox.start();
    sandbox.until_state(&first, "running");
    sandbox.ok(&["pause"]);
    sandbox.write("go", "");
    sandbox.until_state(&first, "done");
    sandbox.ok(&["stop"]);
    drain(&sandbox, 0);
    assert_eq!(claimed(&sandbox), json!([1]));
    sandbox.start();
    assert_eq!(sandbox.why(&second), ["fleet_paused"]);
    sandbox.ok(&["resume"]);
    sandbox.until_state(&second, "done");
}

#[test]
fn no_run_is_claimed_after_pause_returns() {
    let sandbox = Sandbox::new();
    sandbox.feed(&["add", "--from", "-"], r#"{"command":["sleep","0.05"]}"#.repeat(2000).as_bytes());
    sandbox.start();
    sandbox.until_state("1", "done");
    sandbox.ok(&["pause"]);
    sandbox.until("nothing runs", || sandbox.json(&["status"])["tasks"]["running"] == 0);
    let paused = events(&sandbox, "paused")[0]["seq"].to_string();
    assert!(!sandbox.ok(&["--json", "events", "--since", &paused]).contains(r#""kind":"claimed""#));
}

#[test]
fn paused_profile_stays_paused_alone_until_it_is_resumed_by_name() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    sandbox.ok(&["pause", "w"]);
    sandbox.ok(&["resume"]);
    let task = sandbox.add(&["t", "--profile", "w"]);
    sandbox.start();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(sandbox.why(&task), ["profile_paused"]);
    assert_eq!(standing(&sandbox, "w")["paused"], true);
    sandbox.ok(&["resume", "w"]);
    sandbox.until_state(&task, "done");
}
