//! Looking at the board: the shapes of its JSON, `list`, `events`, `why`, `wait` and help.

use drover_tests::processes::Signal;
use drover_tests::{Outcome, Sandbox};
use serde_json::{Value, json};

use crate::dispatch::{assert_says, drain, each};

#[track_caller]
fn assert_has(object: &Value, fields: &str) {
    for field in fields.split_whitespace() {
        let value = object.get(field).unwrap_or_else(|| panic!("{field} is not in {object}"));
        if let Some(time) = value.as_str().filter(|_| field == "at" || field.ends_with("_at")) {
            assert_eq!(time.replace(|c: char| c.is_ascii_digit(), "0"), "0000-00-00T00:00:00.000Z");
        }
    }
}

#[test]
fn json_has_every_promised_field() {
    const TASK: &str = "id title state profile owner priority labels command needs after files runs_wanted \
                        not_before schedule failures blocked_reason created_at";
    let sandbox = Sandbox::new();
    assert_has(&sandbox.json(&["add", "--", "true"]), &format!("{TASK} body"));
    assert_has(&sandbox.json(&["list"])[0], TASK);
    sandbox.ok(&["comment", "1", "hello"]);
    drain(&sandbox, 0);
    let task = sandbox.show("1");
    assert_has(&task, &format!("{TASK} body runs comments questions"));
    assert_has(&task["comments"][0], "id author text run at");
    assert_has(
        &task["runs"][0],
        "id task actor state reason exit_code signal note summary data artifacts verified",
    );
    assert_has(&task["runs"][0], "workspace branch commit host pid started_at ended_at lease_expires_at");
    sandbox.events().iter().for_each(|event| assert_has(event, "seq at kind actor task run data"));
    for why in [sandbox.json(&["why"]), sandbox.json(&["why", "1"])] {
        assert_has(&why, "state reasons");
        assert_has(&why["reasons"][0], "code message fix");
    }
    let status = sandbox.json(&["status"]);
    assert_has(&status["daemon"], "running pid last_tick_at");
    assert_has(&status["profiles"][0], "name running paused held_reason held_until error");
    assert_eq!(
        status["tasks"],
        json!({"waiting": 0, "ready": 0, "running": 0, "blocked": 0, "review": 0, "landing": 0, "done": 1, "cancelled": 0})
    );
}

#[test]
fn token_is_in_nothing_that_can_be_read() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--sh", "echo $DROVER_TOKEN > token"]);
    drain(&sandbox, 0);
    let token = sandbox.until_written("token");
    for command in
        [&["show", "1"][..], &["events"], &["status"], &["logs", "--worker", "shell"], &["logs", "--daemon"]]
    {
        assert!(!sandbox.ok(&[command, &["--json"]].concat()).contains(&token), "{command:?}");
    }
}

#[test]
fn home_is_private_and_may_be_given_before_or_after_the_command() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    sandbox.ok(&["--home", "elsewhere", "add", "t"]);
    assert_eq!(each(&sandbox.json(&["list", "--home", "elsewhere"]), "id"), json!([1]));
    assert_eq!(sandbox.root.join("elsewhere").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert!(!sandbox.home.exists());
}

#[test]
fn list_gives_the_newest_fifty_unless_told_otherwise() {
    let sandbox = Sandbox::new();
    sandbox.feed(&["add", "--from", "-"], r#"{"title":"t"}"#.repeat(60).as_bytes());
    for (options, first) in [(&[][..], 11), (&["--limit", "2"], 59), (&["--all"], 1)] {
        let listed = sandbox.json(&[&["list"], options].concat());
        assert_eq!(each(&listed, "id"), json!((first..=60).collect::<Vec<_>>()));
    }
}

#[test]
fn filters_of_list_narrow_it_together() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    sandbox.add(&["Fix the Parser", "--label", "bug", "--profile", "w"]);
    sandbox.add(&["100% done", "--label", "bug", "--hold"]);
    sandbox.add(&["Tidy", "--body", "the parser too", "--label", "bugs"]);
    for (options, ids) in [
        (&["--state", "blocked"][..], json!([2])),
        (&["--profile", "w"], json!([1])),
        (&["--label", "bug"], json!([1, 2])),
        (&["--search", "parser"], json!([1, 3])),
        (&["--search", "%"], json!([2])),
        (&["--label", "bug", "--state", "ready"], json!([1])),
    ] {
        assert_eq!(each(&sandbox.json(&[&["list"], options].concat()), "id"), ids, "{options:?}");
    }
}

#[test]
fn list_by_profile_includes_what_was_routed_to_it() {
    let sandbox = Sandbox::new();
    sandbox.settings("default_profile = 'w'");
    sandbox.worker("w", "true", "");
    sandbox.add(&["t"]);
    drain(&sandbox, 0);
    assert_eq!(each(&sandbox.json(&["list", "--profile", "w"]), "id"), json!([1]));
}

#[test]
fn events_tell_a_tasks_story_in_order_and_resume_after_a_sequence_number() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "true"]);
    sandbox.add(&["--", "true"]);
    drain(&sandbox, 0);
    let story = |since: &str| -> Value {
        let lines = sandbox.ok(&["events", "--json", "--task", "2", "--since", since]);
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    };
    let whole = story("0");
    assert_eq!(each(&whole, "kind"), json!(["created", "claimed", "started", "exited", "submitted", "done"]));
    assert_eq!(each(&story(&whole[3]["seq"].to_string()), "kind"), json!(["submitted", "done"]));
}

#[test]
fn followed_events_arrive_as_they_happen() {
    let sandbox = Sandbox::new();
    sandbox.add(&["before"]);
    let file = std::fs::File::create(sandbox.root.join("seen")).unwrap();
    let mut follower = sandbox.command(&["events", "--follow"]).stdout(file).spawn().unwrap();
    sandbox.until_written("seen");
    sandbox.add(&["afterwards"]);
    sandbox.until("it is printed", || sandbox.read("seen").contains("afterwards"));
    follower.kill().and_then(|()| follower.wait()).unwrap();
}

/// Everything that prints users' text, on a board where all such text holds control characters.
fn assert_no_raw_controls(options: &[&str]) {
    const NASTY: &str = "a\u{1b}[2Jb\u{7}c\rd\u{9b}e\u{7f}f";
    let sandbox = Sandbox::new();
    sandbox.add(&[
        NASTY,
        "--body",
        NASTY,
        "--label",
        NASTY,
        "--",
        "sh",
        "-c",
        r#"drover heartbeat "$0"; echo "$0" >&2; exit 78"#,
        NASTY,
    ]);
    sandbox.add(&["t", "--needs", NASTY]);
    sandbox.ok(&["comment", "1", NASTY]);
    drain(&sandbox, 1);
    for command in [
        &["list"][..],
        &["show", "1"],
        &["why", "1"],
        &["why"],
        &["events"],
        &["status"],
        &["add", "t", "--profile", NASTY],
    ] {
        let Outcome { stdout, stderr, .. } = sandbox.run(&[command, options].concat());
        let text = stdout + &stderr;
        assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{command:?}: {text:?}");
    }
    assert_eq!(sandbox.show("1")["title"], NASTY);
    assert_eq!(sandbox.ok(&["logs", "1"]), format!("{NASTY}\n"));
}

#[test]
fn control_characters_are_printed_raw_by_logs_alone() {
    assert_no_raw_controls(&[]);
}

#[test]
fn control_characters_are_escaped_in_json() {
    assert_no_raw_controls(&["--json"]);
}

#[test]
fn closed_pipe_is_silent() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "echo", "hello"]);
    drain(&sandbox, 0);
    for command in [
        &["list"][..],
        &["list", "--json"],
        &["show", "1"],
        &["brief", "1"],
        &["logs", "1"],
        &["events"],
        &["status"],
        &["why"],
        &["--help"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let outcome = Outcome::from(sandbox.command(command).stdout(writer).output().unwrap());
        assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""), "{command:?}");
    }
}

#[test]
fn status_check_fails_unless_a_daemon_runs() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(&["status", "--check"]).code, 1);
    let pid = sandbox.start();
    assert_eq!(sandbox.json(&["status", "--check"])["daemon"]["pid"], pid);
    sandbox.ok(&["stop"]);
    assert_eq!(sandbox.run(&["status", "--check"]).code, 1);
}

#[test]
fn daemon_that_has_stopped_ticking_is_not_reported_healthy() {
    let sandbox = Sandbox::new();
    let pid = sandbox.start();
    // Stopped in the middle of a write, it would hold the board's lock.
    sandbox.until("it is idle", || sandbox.ok(&["logs", "--worker", "shell"]).contains("[no_work]"));
    sandbox.signal(pid, Signal::STOP);
    sandbox.until("the check fails", || sandbox.run(&["status", "--check"]).code == 1);
    assert_eq!(sandbox.why(""), ["daemon_stalled", "no_work"]);
    sandbox.signal(pid, Signal::CONT);
    sandbox.until("the check passes", || sandbox.run(&["status", "--check"]).code == 0);
}

#[test]
fn why_follows_a_task_through_its_life() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "drover heartbeat 'step 3'; echo > $HOME/began; await go", "");
    assert_eq!(sandbox.why(""), ["daemon_down", "no_work"]);
    sandbox.add(&["t", "--profile", "w"]);
    assert_eq!(sandbox.why("1"), ["daemon_down"]);
    sandbox.start();
    sandbox.until_written("began");
    assert_eq!([sandbox.why("1"), sandbox.why("")], [["running"]; 2]);
    assert_says(&sandbox.ok(&["why", "1"]), &["step 3"]);
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    assert_eq!([sandbox.why("1"), sandbox.why("")], [["finished"], ["no_work"]]);
}

#[test]
fn why_gives_every_obstacle_at_once_each_with_a_fix() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--hold", "--", "true"]);
    sandbox.add(&["--after", "1", "--", "true"]);
    sandbox.add(&["--after", "2", "--at", "+1h", "--", "true"]);
    sandbox.ok(&["pause"]);
    sandbox.ok(&["pause", "shell"]);
    assert_eq!(sandbox.why("1"), ["blocked"]);
    assert_eq!(
        sandbox.why("3"),
        ["prerequisite", "not_before", "fleet_paused", "profile_paused", "daemon_down"]
    );
    assert_eq!(
        each(&sandbox.json(&["why", "3"])["reasons"], "fix"),
        json!([
            "drover why 1",
            "`drover edit 3 --at +0` lets it start now",
            "drover resume",
            "drover resume shell",
            "drover start"
        ])
    );
    assert_eq!(sandbox.why(""), ["daemon_down", "fleet_paused", "profile_paused", "blocked", "prerequisite"]);
}

#[test]
fn why_says_that_a_draining_daemon_starts_nothing() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "await go", "");
    sandbox.start();
    sandbox.until_state(&sandbox.add(&["t", "--profile", "w"]), "running");
    sandbox.refused(&["stop", "--drain", "--timeout", "100ms"], 6, "timeout");
    sandbox.until("it is stopping", || sandbox.why("") == ["daemon_stopping", "running"]);
    assert_eq!(sandbox.why(&sandbox.add(&["--", "true"])), ["daemon_stopping"]);
}

#[test]
fn every_command_has_help_with_an_example_and_help_touches_nothing() {
    let sandbox = Sandbox::new();
    let help = sandbox.ok(&["--help"]);
    let commands = crate::habits::commands_in(&help);
    assert!(commands.contains(&"release"), "{help}");
    for command in commands {
        let help = sandbox.ok(&[command, "--help"]);
        assert_says(help.split_once("Example").expect(command).1, &[&format!("drover {command}")]);
    }
    assert!(!sandbox.home.exists());
}

#[test]
fn bad_usage_is_exit_2_on_stderr_with_a_suggestion() {
    let sandbox = Sandbox::new();
    let outcome = sandbox.run(&["statsu"]);
    assert_eq!((outcome.code, outcome.stdout.as_str()), (2, ""));
    assert_says(&outcome.stderr, &["status"]);
    assert_says(&sandbox.refused(&["list", "--state", "redy"], 2, "usage"), &["`ready`"]);
}

#[test]
fn search_finds_words_apart_in_any_case_an_id_and_a_word_of_the_command() {
    let sandbox = Sandbox::new();
    sandbox.add(&["Rotate the keys", "--body", "Before the audit, see #3", "--", "true"]);
    sandbox.add(&["Überweisung \"prüfen\"", "--", "rsync", "a"]);
    sandbox.add(&["Отчёт", "--label", "keys", "--", "true"]);
    for (words, expected) in [
        ("keys ", json!([1])),
        ("audit ROTATE", json!([1])),
        ("überweisung", json!([2])),
        ("u\u{308}berweisung \"PRÜFEN\"", json!([2])),
        ("отчёт", json!([3])),
        ("#2", json!([2])),
        ("#3", json!([1, 3])),
        ("rsync", json!([2])),
        ("title", json!([])),
    ] {
        let found = sandbox.json(&["list", "--search", words]);
        assert_eq!(
            found.as_array().unwrap().iter().map(|task| task["id"].clone()).collect::<serde_json::Value>(),
            expected,
            "{words}"
        );
    }
}
