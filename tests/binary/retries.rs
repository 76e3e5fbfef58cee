//! How runs end without a result, and what that costs their task.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::dispatch::{assert_says, drain, each, endings, events, standing};

/// A sandbox with the profile `w`, and task 1 for it.
fn one_task(script: &str, toml: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.worker("w", script, toml);
    sandbox.add(&["the task", "--profile", "w"]);
    sandbox
}

/// The milliseconds between two times that are less than a day apart.
fn between(earlier: &Value, later: &Value) -> i64 {
    let of_day = |time: &Value| {
        let parts = time.as_str().expect("a time")[11..23].split([':', '.']);
        parts
            .zip([3_600_000, 60_000, 1000, 1])
            .map(|(part, unit)| part.parse::<i64>().unwrap() * unit)
            .sum::<i64>()
    };
    (of_day(later) - of_day(earlier)).rem_euclid(86_400_000)
}

fn until_backing_off(sandbox: &Sandbox) -> Value {
    sandbox.find("it backs off", || {
        Some(sandbox.show("1")).filter(|task| task["state"] == "ready" && task["retry_at"].is_string())
    })
}

#[test]
fn task_that_always_fails_gets_exactly_its_attempts_across_restarts_and_stays_blocked() {
    let script = "echo > $HOME/began$DROVER_ATTEMPT; await go$DROVER_ATTEMPT; echo oops >&2; exit 9";
    let sandbox = one_task(script, "backoff = '10ms'");
    for attempt in 1..=3 {
        sandbox.start();
        sandbox.until_written(&format!("began{attempt}"));
        sandbox.ok(&["stop"]);
        sandbox.write(format!("go{attempt}"), "");
    }
    drain(&sandbox, 1);
    drain(&sandbox, 0);
    let task = sandbox.show("1");
    assert_eq!(endings(&sandbox, "1"), ["failed/exit"; 3]);
    assert_eq!(each(&task["runs"], "exit_code"), json!([9, 9, 9]));
    assert_eq!((&task["state"], &task["failures"]), (&json!("blocked"), &json!(3)));
    assert_says(task["blocked_reason"].as_str().unwrap(), &["exit code 9", "oops"]);
}

#[test]
fn every_kind_of_failure_counts_on_one_counter() {
    let script = "case $DROVER_ATTEMPT in 1) exit 1;; 2) kill -KILL $$;; esac";
    let sandbox = one_task(script, "backoff = 0\nrequire_submit = true");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit", "failed/signal", "failed/no_result"]);
    assert_eq!(each(&sandbox.show("1")["runs"], "signal"), json!([null, 9, null]));
}

#[test]
fn shell_task_gets_one_attempt_unless_it_asks_for_more() {
    let sandbox = Sandbox::new();
    sandbox.profile("shell", "backoff = 0");
    sandbox.add(&["--", "false"]);
    sandbox.add(&["--attempts", "4", "--", "false"]);
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit"]);
    assert_eq!(endings(&sandbox, "2"), ["failed/exit"; 4]);
}

#[test]
fn backoff_doubles_and_is_waited_out() {
    let sandbox = one_task("[ $DROVER_ATTEMPT = 4 ]", "backoff = '100ms'\nattempts = 4");
    drain(&sandbox, 0);
    let runs = &sandbox.show("1")["runs"];
    for (index, least) in [100, 200, 400].into_iter().enumerate() {
        assert!(between(&runs[index]["ended_at"], &runs[index + 1]["started_at"]) >= least, "{runs}");
    }
    assert_eq!(runs[3]["state"], "submitted");
}

#[test]
fn backing_off_task_frees_its_seat_and_retry_starts_it_now() {
    let sandbox = one_task("[ $DROVER_RUN != 1 ]", "backoff = '5m'");
    sandbox.start();
    let task = until_backing_off(&sandbox);
    assert!(
        (300_000..=360_000).contains(&between(&task["runs"][0]["ended_at"], &task["retry_at"])),
        "{task}"
    );
    assert_eq!(sandbox.why("1"), ["backoff"]);
    assert_eq!(sandbox.why(""), ["backoff"]);
    sandbox.until_state(&sandbox.add(&["next", "--profile", "w"]), "done");
    assert_eq!(sandbox.json(&["retry", "1"])["failures"], 0);
    sandbox.until_state("1", "done");
}

#[test]
fn worker_that_always_releases_backs_off_and_is_blocked_at_the_tenth() {
    let sandbox = one_task("drover release 'not today'", "backoff = '1ms'");
    drain(&sandbox, 1);
    let task = sandbox.show("1");
    assert_eq!(endings(&sandbox, "1"), ["released/worker"; 10]);
    assert_eq!(task["failures"], 0);
    assert!(between(&task["runs"][8]["ended_at"], &task["runs"][9]["started_at"]) >= 256, "{task}");
    assert_says(task["blocked_reason"].as_str().unwrap(), &["10 times", "not today"]);
}

#[test]
fn twenty_rate_limited_tasks_share_one_cooldown_and_count_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "[ $DROVER_RUN -gt 20 ] || exit 75", "concurrency = 20\ncooldown = '1h'");
    sandbox.feed(&["add", "--from", "-"], r#"{"title":"t","profile":"w"}"#.repeat(20).as_bytes());
    sandbox.start();
    sandbox.until("it is held and idle", || {
        let standing = standing(&sandbox, "w");
        standing["held_until"].is_string() && standing["running"] == 0
    });
    assert_eq!(each(&events(&sandbox, "profile_held"), "kind"), json!(["profile_held"]));
    assert_eq!(each(&sandbox.json(&["list"]), "failures"), json!(vec![0; 20]));
    assert_eq!(endings(&sandbox, "1"), ["released/rate_limited"]);
    assert_eq!(sandbox.why("20"), ["rate_limited"]);
    sandbox.worker("w", "true", "concurrency = 20");
    sandbox.ok(&["stop"]);
    sandbox.ok(&["resume", "w"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.json(&["status"])["tasks"]["done"], 20);
}

#[test]
fn one_probe_follows_a_cooldown_and_the_rest_follow_the_probe() {
    let sandbox = Sandbox::new();
    let script = "[ $DROVER_RUN = 1 ] && exit 75; echo > $HOME/probing; await go";
    sandbox.worker("w", script, "concurrency = 20\ncooldown = '300ms'");
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.start();
    sandbox.until_written("probing");
    sandbox.feed(&["add", "--from", "-"], r#"{"title":"t","profile":"w"}"#.repeat(19).as_bytes());
    sandbox.until_state(&sandbox.add(&["--priority", "-1", "--", "true"]), "done");
    assert_eq!(standing(&sandbox, "w")["running"], 1);
    let runs = &sandbox.show("1")["runs"];
    assert!(between(&runs[0]["ended_at"], &runs[1]["started_at"]) >= 300, "{runs}");
    sandbox.write("go", "");
    sandbox.ok(&["wait", "--timeout", "60"]);
    assert_eq!(standing(&sandbox, "w")["held_reason"], Value::Null);
}

#[test]
fn until_idle_waits_out_a_cooldown() {
    let sandbox = one_task("[ $DROVER_RUN = 3 ] || exit 75", "cooldown = '100ms'\nattempts = 1");
    drain(&sandbox, 0);
    assert_eq!(endings(&sandbox, "1"), ["released/rate_limited", "released/rate_limited", "submitted"]);
}

#[test]
fn exit_75_of_a_shell_task_backs_off_that_task_alone() {
    let sandbox = Sandbox::new();
    sandbox.profile("shell", "backoff = '5m'");
    sandbox.add(&["--sh", "exit 75"]);
    sandbox.start();
    assert_eq!(until_backing_off(&sandbox)["failures"], 0);
    assert_eq!(sandbox.why("1"), ["backoff"]);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
}

#[test]
fn words_in_the_output_decide_nothing() {
    let sandbox = one_task("echo author 429; echo rate limit exceeded >&2; exit 1", "attempts = 1");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit"]);
    assert_eq!(standing(&sandbox, "w")["held_reason"], Value::Null);
}

#[test]
fn exit_78_blocks_at_once_with_the_last_line_of_stderr() {
    let sandbox = one_task("echo early >&2; echo 'Which table?' >&2; echo noise; exit 78", "");
    drain(&sandbox, 1);
    let task = sandbox.show("1");
    assert_eq!(endings(&sandbox, "1"), ["blocked"]);
    assert_eq!((&task["blocked_reason"], &task["failures"]), (&json!("Which table?"), &json!(0)));
}

#[test]
fn silent_worker_loses_its_lease_and_the_next_run_gets_a_fresh_one() {
    let sandbox =
        one_task("drover heartbeat; await never", "lease = '400ms'\nattempts = 2\nbackoff = '500ms'");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["expired/lease"; 2]);
    for run in sandbox.show("1")["runs"].as_array().unwrap() {
        assert!(between(&run["started_at"], &run["ended_at"]) >= 400, "{run}");
    }
}

#[test]
fn output_does_not_renew_a_lease_that_only_heartbeats_renew() {
    let sandbox = one_task(
        "while :; do echo busy; sleep 0.05; done",
        "lease = 1\nrenew_on = 'heartbeat'\nattempts = 1",
    );
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["expired/lease"]);
}

/// Waits until the lease of the run of task 1 ends later than it does now. No lease has to be short for that.
fn until_renewed(sandbox: &Sandbox, prompt: impl FnOnce()) {
    let end = || sandbox.show("1")["runs"][0]["lease_expires_at"].as_str().expect("a lease").to_owned();
    sandbox.until("it has started", || sandbox.show("1")["runs"][0]["pid"].is_u64());
    let before = end();
    prompt();
    sandbox.until("the lease is renewed", || end() > before);
    assert_eq!(endings(sandbox, "1"), ["working"]);
}

#[test]
fn heartbeat_renews_the_lease_and_so_does_any_other_write() {
    let script = "await beat; drover heartbeat; await talk; drover comment hello; await never";
    let sandbox = one_task(script, "renew_on = 'heartbeat'");
    sandbox.start();
    until_renewed(&sandbox, || drop(sandbox.write("beat", "")));
    until_renewed(&sandbox, || drop(sandbox.write("talk", "")));
}

#[test]
fn output_keeps_a_run_alive_past_its_lease_by_default() {
    let sandbox =
        one_task("for i in $(seq 45); do echo busy >&2; sleep 0.1; done", "lease = 4\nattempts = 1");
    drain(&sandbox, 0);
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
}

#[test]
fn being_alive_keeps_a_silent_run_past_its_lease_where_the_profile_says_so() {
    let sandbox = one_task("sleep 3", "lease = 2\nrenew_on = 'alive'\nattempts = 1");
    sandbox.profile("shell", "lease = 2");
    sandbox.add(&["--", "sleep", "3"]);
    drain(&sandbox, 0);
    assert_eq!([endings(&sandbox, "1"), endings(&sandbox, "2")], [["submitted"]; 2]);
}

#[test]
fn timeout_ends_a_run_however_much_it_heartbeats() {
    let sandbox =
        one_task("while :; do drover heartbeat; sleep 0.05; done", "timeout = '500ms'\nattempts = 1");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/timeout"]);
}

#[test]
fn timeout_of_the_task_outranks_its_profile_either_way() {
    let sandbox = Sandbox::new();
    sandbox.worker("patient", "await never", "timeout = '1h'\nattempts = 1");
    sandbox.worker("hasty", "sleep 0.5", "timeout = '50ms'\nattempts = 1");
    sandbox.add(&["t", "--profile", "patient", "--timeout", "200ms"]);
    sandbox.add(&["t", "--profile", "hasty", "--timeout", "1h"]);
    drain(&sandbox, 1);
    assert_eq!([endings(&sandbox, "1"), endings(&sandbox, "2")], [["failed/timeout"], ["submitted"]]);
}

#[test]
fn worker_that_exits_0_when_it_is_timed_out_has_not_succeeded() {
    let sandbox = one_task("trap 'exit 0' TERM; await never", "timeout = '500ms'\nattempts = 1");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/timeout"]);
}

#[test]
fn brief_of_a_retry_holds_results_attempts_and_the_answer() {
    let sandbox = Sandbox::new();
    let script = r#"cat > $HOME/brief$DROVER_RUN
        case $DROVER_RUN in
            2) drover heartbeat 'half way'; echo 'the disk is odd' >&2; exit 4;;
            3) drover block 'Which colour?';;
        esac"#;
    sandbox.worker("w", script, "backoff = 0\ninstructions = 'Be brief.'");
    sandbox.add(&["count", "--", "echo", "42 sheep"]);
    sandbox.add(&["paint", "--body", "Paint the shed.", "--profile", "w", "--after", "1"]);
    drain(&sandbox, 1);
    assert!(!sandbox.read("brief2").contains("Earlier attempts"));
    sandbox.ok(&["unblock", "2", "--note", "Green, please"]);
    let promised = sandbox.ok(&["brief", "2"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.read("brief4"), promised);
    assert_says(
        &promised,
        &["Be brief.", "Paint the shed.", "42 sheep", "exit code 4", "the disk is odd", "half way"],
    );
    assert_says(&promised, &["Which colour?", "Green, please"]);
}

#[test]
fn brief_is_bounded_keeps_the_newest_and_says_what_it_left_out() {
    let sandbox = Sandbox::new();
    sandbox.add(&["t"]);
    for number in 1..=12 {
        sandbox.ok(&["comment", "1", &format!("remark {number}. {}", "é".repeat(50_000))]);
    }
    let brief = sandbox.ok(&["brief", "1"]);
    assert!(brief.len() < 70_000, "{} bytes", brief.len());
    assert_says(&brief, &["remark 12.", "of 12 are left out", "more bytes are left out"]);
    assert!(!brief.contains("remark 1."));
}

#[test]
fn idle_line_of_a_worker_says_that_its_task_backs_off() {
    let sandbox = one_task("exit 1", "backoff = '5m'");
    sandbox.start();
    until_backing_off(&sandbox);
    let last = sandbox.find("it is idle again", || {
        let log = sandbox.ok(&["logs", "--worker", "w"]);
        log.split_once(" failed: ")?.1.lines().rfind(|line| line.contains(" idle: ")).map(str::to_owned)
    });
    assert!(last.ends_with("[backoff]"), "{last}");
}
