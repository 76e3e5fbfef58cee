//! Side effects that happen once.

use drover_tests::{Outcome, Sandbox};
use serde_json::json;

use crate::crew::{all, crew, get, inbox, ok, refused, words};
use crate::dispatch::{assert_says, drain, endings};
use crate::onlooker::{Background, pid_in, until_gone};

const SEND: &str = "echo sent >> outbox; echo receipt";
/// Sends, says so in `pid`, and ends once the test has written `go`.
const SLOW_SEND: &str =
    "echo sent >> outbox; echo $$ > pid; until [ -e go ]; do sleep 0.02; done; echo receipt";

fn claimed() -> Sandbox {
    let sandbox = crew(&["a", "b"]);
    all(&sandbox, &["add t", "--as a claim"]);
    sandbox
}

fn mail<'a>(agent: &'a str, script: &'a str) -> [&'a str; 8] {
    ["--as", agent, "once", "mail", "--", "sh", "-c", script]
}

#[track_caller]
fn assert_ended(outcome: Outcome, code: i32, stdout: &str) {
    assert_eq!((outcome.code, outcome.stdout.as_str()), (code, stdout), "{outcome:?}");
}

/// Task 1 is blocked, since its effect `mail` died by a signal.
fn in_doubt() -> Sandbox {
    let sandbox = claimed();
    assert_ended(sandbox.run(&mail("a", "kill -KILL $$")), 137, "");
    assert_says(&sandbox.refused(&mail("a", SEND), 5, "run_over"), &["nobody knows", "`mail`"]);
    assert_eq!(endings(&sandbox, "1"), ["blocked"]);
    sandbox
}

#[test]
fn a_later_run_gets_the_stored_output_and_another_name_or_task_does_not() {
    let sandbox = claimed();
    assert_ended(sandbox.run(&mail("a", SEND)), 0, "receipt\n");
    all(&sandbox, &["reclaim 1", "--as b claim"]);
    assert_ended(sandbox.run(&mail("b", SEND)), 0, "receipt\n");
    assert_eq!(sandbox.read("outbox"), "sent\n");
    assert_eq!(ok(&sandbox, "--as b once other -- echo new"), "new\n");
    all(&sandbox, &["add t", "--as a claim"]);
    assert_ended(sandbox.run(&mail("a", SEND)), 0, "receipt\n");
    assert_eq!(sandbox.read("outbox"), "sent\nsent\n");
}

#[test]
fn stored_output_is_replayed_byte_for_byte() {
    let sandbox = claimed();
    for script in [r"printf ' a\377\0\r\n\n'", "echo other"] {
        assert_eq!(sandbox.command(&mail("a", script)).output().unwrap().stdout, b" a\xff\0\r\n\n");
    }
}

#[test]
fn a_command_that_failed_or_never_started_may_run_again() {
    let sandbox = claimed();
    assert_ended(sandbox.run(&mail("a", "echo no; exit 7")), 7, "no\n");
    assert_ended(sandbox.run(&words("--as a once mail -- ./missing")), 127, "");
    assert_ended(sandbox.run(&mail("a", SEND)), 0, "receipt\n");
    refused(&sandbox, "once mail -- true", 4, "no_identity", &["worker"]);
}

#[test]
fn only_effect_or_cancel_moves_a_task_whose_effect_is_in_doubt() {
    let sandbox = in_doubt();
    assert_eq!(inbox(&sandbox, "operator"), ["blocked 1"]);
    for line in ["unblock 1", "retry 1", "complete 1 x", "reassign 1 b"] {
        refused(&sandbox, line, 4, "effect_in_doubt", &["operator", "drover effect 1 mail"]);
    }
    refused(&sandbox, "--as a effect 1 mail --happened", 4, "not_allowed", &["operator"]);
    refused(&sandbox, "effect 1 mial --happened", 3, "no_such_effect", &["mail"]);
    assert_eq!(get(&sandbox, "cancel 1")["state"], "cancelled");
    assert_eq!(sandbox.read("outbox"), "");
}

#[test]
fn effect_decides_whether_the_next_run_does_it() {
    for (verdict, opposite, outbox) in
        [("happened", "did-not-happen", ""), ("did-not-happen", "happened", "sent\n")]
    {
        let sandbox = in_doubt();
        assert_eq!(get(&sandbox, &format!("effect 1 mail --{verdict}"))["state"], "ready");
        refused(&sandbox, &format!("effect 1 mail --{opposite}"), 4, "wrong_state", &["known already"]);
        ok(&sandbox, "--as b claim");
        sandbox.ok(&mail("b", SEND));
        assert_eq!(sandbox.read("outbox"), outbox);
    }
}

#[test]
fn a_repeatable_effect_in_doubt_runs_again() {
    let sandbox = claimed();
    sandbox.run(&mail("a", "kill -KILL $$"));
    assert_eq!(ok(&sandbox, "--as a once mail --repeatable -- echo again"), "again\n");
    assert_eq!(ok(&sandbox, "--as a once mail --repeatable -- echo more"), "again\n");
}

#[test]
fn an_outcome_that_was_never_recorded_blocks_the_next_call() {
    let sandbox = claimed();
    let first = Background::drover(&sandbox, &mail("a", SLOW_SEND), "out");
    let command = pid_in(&sandbox, "pid");
    drop(first);
    sandbox.write("go", "");
    until_gone(&sandbox, command);
    all(&sandbox, &["reclaim 1", "--as b claim"]);
    sandbox.refused(&mail("b", SEND), 5, "run_over");
    assert_eq!(json!([sandbox.show("1")["state"], sandbox.read("outbox")]), json!(["blocked", "sent\n"]));
}

#[test]
fn calls_at_the_same_time_wait_for_the_first_and_all_print_its_output() {
    let sandbox = crew(&["a", "b"]);
    all(&sandbox, &["add t --runs 2", "--as a claim", "--as b claim"]);
    let call =
        |n: usize| Background::drover(&sandbox, &mail(["a", "b"][n % 2], SLOW_SEND), &format!("out{n}"));
    let calls: Vec<_> = (0..8).map(call).collect();
    pid_in(&sandbox, "pid");
    assert_eq!(sandbox.run(&words("effect 1 mail --did-not-happen")).code, 4);
    sandbox.write("go", "");
    for (n, mut call) in calls.into_iter().enumerate() {
        assert_eq!((call.finish(&sandbox), sandbox.read(format!("out{n}")).as_str()), (Some(0), "receipt\n"));
    }
    assert_eq!(sandbox.read("outbox"), "sent\n");
}

#[test]
fn an_ended_run_still_records_the_outcome_of_its_own_intent() {
    let sandbox = claimed();
    let mut first = Background::drover(&sandbox, &mail("a", SLOW_SEND), "first");
    pid_in(&sandbox, "pid");
    all(&sandbox, &["reclaim 1", "--as b claim"]);
    let mut second = Background::drover(&sandbox, &mail("b", SEND), "second");
    sandbox.write("go", "");
    assert_eq!([first.finish(&sandbox), second.finish(&sandbox)], [Some(0); 2]);
    assert_eq!([sandbox.read("second"), sandbox.read("outbox")], ["receipt\n", "sent\n"]);
    refused(&sandbox, "--as a once other -- true", 5, "run_over", &["stop working"]);
}

#[test]
fn once_ends_with_its_command_though_a_child_of_that_lives_on() {
    let sandbox = claimed();
    let mut call = Background::drover(&sandbox, &mail("a", "sleep 999 & echo started"), "out");
    assert_eq!((call.finish(&sandbox), sandbox.read("out").as_str()), (Some(0), "started\n"));
}

#[test]
fn a_supervised_retry_repeats_the_work_with_the_same_key_but_not_the_effect() {
    let sandbox = Sandbox::new();
    let script = r#"cd; echo $DROVER_IDEMPOTENCY_KEY >> keys
        drover once mail -- sh -c 'echo sent >> outbox; echo receipt'; [ $DROVER_ATTEMPT = 2 ]"#;
    sandbox.worker("w", script, "backoff = '1ms'");
    ok(&sandbox, "add t --profile w");
    drain(&sandbox, 0);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit", "submitted"]);
    assert_eq!(json!([sandbox.show("1")["summary"], sandbox.read("outbox")]), json!(["receipt", "sent\n"]));
    let keys = sandbox.read("keys");
    assert_eq!(keys, format!("{0}\n{0}\n", &keys[..32]));
}

#[test]
fn a_claim_gives_one_idempotency_key_for_each_task() {
    let sandbox = crew(&["a", "b"]);
    all(&sandbox, &["add t --runs 2", "add t"]);
    let keys = ["--as a claim 1", "--as b claim 1", "--as a claim 2"]
        .map(|line| get(&sandbox, line)["idempotency_key"].clone());
    assert!(keys[0] == keys[1] && keys[0] != keys[2], "{keys:?}");
}
