//! What a run may say and do, and what it may not.

use drover_tests::Sandbox;
use serde_json::json;

use crate::dispatch::{assert_says, drain, each, endings};

/// Runs `script` as task 1 of the profile `w` until the daemon is idle.
fn work(script: &str, toml: &str, exit: i32) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.worker("w", script, toml);
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, exit);
    sandbox
}

/// A sandbox whose commands act as the live run of task 2. Task 1 is its prerequisite, and task 3 a stranger.
fn as_a_run(toml: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    sandbox.worker("other", "true", "capabilities = ['gpu']");
    sandbox.worker("w", "echo $DROVER_TOKEN > $HOME/token; await go", &format!("exit_grace = '1h'\n{toml}"));
    sandbox.add(&["--", "true"]);
    sandbox.add(&["own", "--profile", "w", "--after", "1"]);
    sandbox.add(&["--hold", "--", "true"]);
    sandbox.start();
    let token = sandbox.until_written("token");
    sandbox.env.push(("DROVER_TOKEN".into(), token));
    sandbox
}

#[test]
fn exit_0_submits_with_the_end_of_stdout() {
    let sandbox = work("seq 200000; echo noise >&2; drover heartbeat; echo the end", "", 0);
    let run = &sandbox.show("1")["runs"][0];
    let summary = run["summary"].as_str().unwrap();
    assert!(summary.ends_with("199999\n200000\nthe end") && summary.len() <= 1 << 20);
    assert_eq!(run["exit_code"], 0);
}

#[test]
fn submit_stands_though_the_worker_then_fails() {
    let sandbox = work("drover submit 'All done'; echo later; exit 3", "require_submit = true", 0);
    let task = sandbox.show("1");
    let run = &task["runs"][0];
    assert_eq!(
        json!([task["state"], task["failures"], run["state"], run["summary"], run["exit_code"]]),
        json!(["done", 0, "submitted", "All done", 3])
    );
}

#[test]
fn summary_may_be_a_list_with_dashes() {
    let sandbox = as_a_run("");
    assert_eq!(sandbox.json(&["submit", "- fixed it\n- tested it"])["summary"], "- fixed it\n- tested it");
}

#[test]
fn exit_0_without_submit_is_no_result_where_one_is_required() {
    let sandbox = work("echo done", "require_submit = true\nattempts = 1", 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/no_result"]);
}

#[test]
fn block_stands_though_the_worker_then_exits_0() {
    let sandbox = work("drover block 'Which one?'", "", 1);
    assert_eq!(endings(&sandbox, "1"), ["blocked"]);
    assert_eq!(sandbox.show("1")["blocked_reason"], "Which one?");
}

#[test]
fn release_counts_no_failure_and_tells_the_next_run_why() {
    let script = "if [ $DROVER_RUN = 1 ]; then drover release 'In maintenance'; exit 1; fi; cat";
    let sandbox = work(script, "attempts = 1\nbackoff = 0", 0);
    assert_eq!(endings(&sandbox, "1"), ["released/worker", "submitted"]);
    assert_says(&sandbox.ok(&["logs", "1"]), &["In maintenance"]);
}

#[test]
fn heartbeat_keeps_the_latest_note_and_reaches_the_workers_log() {
    let sandbox = work("drover heartbeat one; drover checkpoint two; drover heartbeat", "", 0);
    assert_eq!(sandbox.show("1")["runs"][0]["note"], "two");
    assert_says(&sandbox.ok(&["logs", "--worker", "w"]), &["heartbeat: one", "heartbeat: two"]);
}

#[test]
fn only_a_runs_first_thousand_new_notes_are_events() {
    let script = "for note in '' same same $(seq 1005); do drover heartbeat $note; done";
    let sandbox = work(script, "", 0);
    let mut events = sandbox.events();
    events.retain(|event| event["kind"] == "heartbeat");
    let notes = [0, 1, 999].map(|nth| events[nth]["data"]["note"].as_str().unwrap());
    assert_eq!((events.len(), notes), (1000, ["same", "1", "999"]));
    assert_eq!(sandbox.show("1")["runs"][0]["note"], "1005");
}

#[test]
fn run_comments_on_its_own_task_and_its_prerequisites_only() {
    let sandbox = as_a_run("");
    sandbox.ok(&["comment", "mine"]);
    sandbox.ok(&["comment", "1", "thanks"]);
    sandbox.refused(&["comment", "3", "hello"], 4, "not_allowed");
    for (task, text) in [("2", "mine"), ("1", "thanks")] {
        let comment = &sandbox.show(task)["comments"][0];
        assert_eq!(json!([comment["text"], comment["author"], comment["run"]]), json!([text, "w", 2]));
    }
}

#[test]
fn run_reads_its_own_task_without_naming_it() {
    let sandbox = as_a_run("");
    assert_eq!(sandbox.json(&["show"])["id"], 2);
    assert_says(&sandbox.ok(&["brief"]), &["# Task 2: own"]);
}

#[test]
fn run_has_no_rights_of_the_operator() {
    let sandbox = as_a_run("");
    for command in [
        &["edit", "2", "--priority", "9"][..],
        &["complete", "3", "x"],
        &["block", "3", "x"],
        &["unblock", "3"],
        &["retry", "3"],
        &["reclaim", "2"],
        &["reassign", "2", "other"],
        &["cancel", "3"],
        &["archive", "1"],
        &["pause"],
        &["resume"],
        &["stop"],
        &["stop", "--kill"],
        &["start"],
        &["daemon"],
    ] {
        sandbox.refused(command, 4, "not_allowed");
    }
    assert_eq!(each(&sandbox.json(&["list"]), "state"), json!(["done", "running", "blocked"]));
}

#[test]
fn run_that_lost_its_token_is_not_the_operator() {
    let script = "unset DROVER_TOKEN; drover comment 'by the file'; unset DROVER_AUTH_FILE; drover --json pause 2>&1; echo $?";
    let sandbox = work(script, "", 0);
    assert_eq!(each(&sandbox.show("1")["comments"], "author"), json!(["w"]));
    assert_says(&sandbox.ok(&["logs", "1"]), &["no_identity", "\n4\n"]);
}

#[test]
fn commands_of_a_worker_need_a_real_token() {
    let sandbox = Sandbox::new();
    for command in [&["heartbeat"][..], &["submit"], &["release", "x"]] {
        sandbox.refused(command, 4, "no_identity");
        sandbox.refused(&[command, &["--token", "nonsense"]].concat(), 4, "bad_token");
    }
}

#[test]
fn ended_run_may_repeat_its_last_write_and_make_no_other() {
    for last in ["submit", "release", "block"] {
        let sandbox = as_a_run("");
        sandbox.ok(&[last, "words"]);
        let ended = endings(&sandbox, "2");
        sandbox.ok(&[last, "words"]);
        for command in ["submit", "release", "block", "heartbeat", "comment", "add"] {
            if (last, command) == ("submit", "block") {
                continue;
            }
            assert_says(&sandbox.refused(&[command, "other words"], 5, "run_over"), &["stop working"]);
        }
        assert_eq!(endings(&sandbox, "2"), ended);
        assert_eq!(sandbox.why("2"), ["stopping"]);
    }
}

#[test]
fn run_publishes_only_to_its_own_profile_and_sets_nothing_that_runs() {
    let sandbox = as_a_run("");
    assert_eq!(sandbox.json(&["add", "child"])["profile"], "w");
    for options in [
        &["--profile", "other"][..],
        &["--needs", "gpu"],
        &["--", "true"],
        &["--dir", "/"],
        &["--env", "A=1"],
        &["--like", "1"],
    ] {
        sandbox.refused(&[&["add", "child"], options].concat(), 4, "not_allowed");
    }
}

#[test]
fn may_publish_to_opens_the_profiles_that_it_names() {
    let sandbox = as_a_run("may_publish_to = ['other']");
    sandbox.until_state(&sandbox.add(&["child", "--profile", "other"]), "done");
    sandbox.until_state(&sandbox.add(&["child", "--needs", "gpu"]), "done");
    sandbox.refused(&["add", "child", "--profile", "w"], 4, "not_allowed");
}

#[test]
fn shell_run_may_publish_commands() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--sh", "drover add --after $DROVER_TASK --env WORD=hello -- printenv WORD"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.ok(&["logs", "2"]), "hello\n");
}

#[test]
fn retry_that_publishes_with_the_same_key_adds_no_second_task() {
    let sandbox = work("drover add child --hold --key child; [ $DROVER_RUN = 2 ]", "backoff = 0", 0);
    assert_eq!(each(&sandbox.json(&["list"]), "title"), json!(["t", "child"]));
}

#[test]
fn run_publishes_at_most_a_thousand_tasks() {
    let sandbox = as_a_run("");
    sandbox.write("plan", r#"{"title":"child"}"#.repeat(1000));
    sandbox.add(&["--from", "plan"]);
    assert_says(&sandbox.refused(&["add", "one more"], 2, "limit_exceeded"), &["published by one run"]);
}

#[test]
fn runs_that_publish_themselves_stop_after_ten_generations() {
    let sandbox = work("drover add again", "attempts = 1", 1);
    assert_eq!(sandbox.json(&["status"])["tasks"]["done"], 10);
    assert_says(sandbox.show("11")["blocked_reason"].as_str().unwrap(), &["10 generations"]);
}

#[test]
fn run_cannot_wait_for_work_that_needs_its_seat_or_its_result() {
    let sandbox = as_a_run("may_publish_to = ['w', 'other']");
    let same_seat = sandbox.add(&["t", "--profile", "w"]);
    let behind_that = sandbox.add(&["t", "--profile", "other", "--after", &same_seat]);
    let dependent = sandbox.add(&["t", "--profile", "other", "--after", "2"]);
    for task in ["2", &same_seat, &behind_that, &dependent] {
        sandbox.refused(&["wait", task, "--timeout", "20"], 4, "would_deadlock");
    }
    sandbox.ok(&["wait", &sandbox.add(&["t", "--profile", "other"]), "--timeout", "60"]);
}

#[test]
fn run_cannot_wait_while_it_holds_the_last_seat_of_the_fleet() {
    let sandbox = as_a_run("may_publish_to = ['other']");
    sandbox.settings("max_workers = 1");
    sandbox.ok(&["add", "t", "--profile", "other", "--at", "+1h"]);
    sandbox.refused(&["wait", "4", "--timeout", "20"], 4, "would_deadlock");
}
