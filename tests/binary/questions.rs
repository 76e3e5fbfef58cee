//! Asking and answering, and the clocks and seats of a run that waits.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, crew, fields, get, inbox, locked, ok, outwait, refused, with_time_enough, words};
use crate::dispatch::{assert_says, drain, each, endings, events};
use crate::onlooker::Background;

/// A worker that asks and leaves, and that submits when its brief has the answer `teal`.
const PARKS: &str = r#"echo "$DROVER_TASK $DROVER_RUN $DROVER_ATTEMPT" >> "$HOME/starts"
case $(cat) in
  *teal*) cat notes ;;
  *asks*) echo kept > notes; drover ask colour --no-wait ;;
  *waits*) await go ;;
esac"#;

/// `a` has asked question 1 on task 1, which `lead` owns.
fn asked() -> Sandbox {
    let sandbox = crew(&["lead", "a"]);
    all(&sandbox, &["--as lead add t --own", "--as a claim"]);
    assert_eq!(ok(&sandbox, "--as a ask colour --no-wait"), "1\n");
    sandbox
}

fn until_parked(sandbox: &Sandbox) {
    sandbox.until("the run is parked", || sandbox.show("1")["runs"][0]["parked"] == true);
}

/// Waits until task 1's run has asked or has ended, and returns whether it asked.
fn asks_in_time(sandbox: &Sandbox) -> bool {
    sandbox.until("it asks or ends", || endings(sandbox, "1").first().is_some_and(|run| run != "working"));
    endings(sandbox, "1")[0] == "waiting_on_owner"
}

#[test]
fn the_owners_answer_returns_the_same_run_to_work_with_a_fresh_lease() {
    let sandbox = crew(&["lead", "a"]);
    all(&sandbox, &["--as lead add t --own"]);
    let claim = get(&sandbox, "--as a claim");
    let mut ask = Background::drover(&sandbox, &words("--as a ask colour"), "out");
    sandbox.until("it has asked", || inbox(&sandbox, "lead") == ["question 1"]);
    assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
    assert_eq!(sandbox.why("1"), ["question"]);
    ok(&sandbox, "--as lead answer 1 teal");
    assert_eq!((ask.finish(&sandbox), sandbox.read("out").as_str()), (Some(0), "teal\n"));
    let task = sandbox.show("1");
    assert_eq!(endings(&sandbox, "1"), ["working"]);
    assert!(task["runs"][0]["lease_expires_at"].as_str() > claim["lease_expires_at"].as_str());
    assert_eq!(fields(&task["questions"][0], "id run text answer"), json!([1, 1, "colour", "teal"]));
    assert!(inbox(&sandbox, "lead").is_empty());
}

#[test]
fn a_run_has_one_question_at_a_time_and_a_question_one_answer() {
    let sandbox = asked();
    refused(&sandbox, "--as a ask size", 4, "question_open", &["question 1", "`lead`"]);
    refused(&sandbox, "--as a ask colour --timeout 50ms", 6, "timeout", &["stays open"]);
    refused(&sandbox, "--as a answer 1 red", 4, "not_allowed", &["owner, `lead`"]);
    refused(&sandbox, "--as lead answer 1 --accept", 4, "wrong_state", &["nothing is proposed"]);
    refused(&sandbox, "--as lead answer 2 red", 3, "no_such_question", &["inbox"]);
    all(&sandbox, &["--as lead answer 1 teal", "--as lead answer 1 teal"]);
    assert_eq!(ok(&sandbox, "--as a ask colour"), "teal\n");
    assert_eq!(ok(&sandbox, "--as a ask size --no-wait"), "2\n");
    refused(&sandbox, "--as lead answer 1 red", 4, "wrong_state", &["answered"]);
    assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
}

#[test]
fn the_operator_answers_for_a_task_with_no_declared_owner() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "--as a claim", "--as a ask colour --no-wait"]);
    assert_eq!([inbox(&sandbox, "operator"), inbox(&sandbox, "a")], [vec!["question 1"], vec![]]);
    refused(&sandbox, "--as a answer 1 red", 4, "not_allowed", &["only the operator"]);
    ok(&sandbox, "answer 1 teal");
    assert_eq!(ok(&sandbox, "--as a ask colour"), "teal\n");
}

#[test]
fn the_operators_answer_on_an_agents_task_is_only_a_proposal() {
    for (decision, answer) in [("--accept", "teal\n"), ("red", "red\n")] {
        let sandbox = asked();
        ok(&sandbox, "answer 1 teal");
        assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
        assert_eq!(sandbox.show("1")["questions"][0]["answer"], json!(null));
        assert_eq!(inbox(&sandbox, "lead"), ["question 1", "proposal 1"]);
        refused(&sandbox, "answer 1 --accept", 4, "not_allowed", &["`lead`"]);
        ok(&sandbox, &format!("--as lead answer 1 {decision}"));
        assert_eq!(ok(&sandbox, "--as a ask colour"), answer);
        assert!(inbox(&sandbox, "lead").is_empty());
    }
}

#[test]
fn the_inbox_does_not_offer_the_operator_an_answer_that_settles_nothing() {
    let sandbox = asked();
    ok(&sandbox, "agent retire lead");
    let command = get(&sandbox, "inbox")[0]["command"].as_str().unwrap().to_owned();
    assert_eq!(command, "drover answer 1 --adopt 'your answer'");
    ok(&sandbox, "answer 1 --adopt teal");
    let only_proposes = endings(&sandbox, "1") == ["waiting_on_owner"];
    assert!(!only_proposes, "`{command}` proposes to an owner who is retired, and the run waits on");
}

#[test]
fn a_run_that_ends_withdraws_its_question() {
    let sandbox = asked();
    ok(&sandbox, "--as a submit guessed");
    assert_eq!(inbox(&sandbox, "lead"), ["review 1"]);
    refused(&sandbox, "--as lead answer 1 teal", 4, "wrong_state", &["withdrawn"]);
    ok(&sandbox, "--as lead close 1");
}

#[test]
fn a_waiting_ask_exits_5_when_its_run_is_cancelled() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "--as a claim"]);
    let mut ask = Background::drover(&sandbox, &words("--as a ask colour"), "out");
    sandbox.until("it has asked", || inbox(&sandbox, "operator") == ["question 1"]);
    ok(&sandbox, "cancel 1 --force");
    assert_eq!((ask.finish(&sandbox), sandbox.read("out").as_str()), (Some(5), ""));
}

#[test]
fn an_unanswered_question_blocks_the_task_and_a_late_answer_unblocks_it() {
    let sandbox = crew(&["a"]);
    sandbox.settings("question_timeout = '200ms'");
    all(&sandbox, &["add t --file f", "--as a claim"]);
    sandbox.refused(&words("--as a ask colour"), 5, "run_over");
    assert_eq!(endings(&sandbox, "1"), ["expired/question"]);
    assert_eq!(fields(&sandbox.show("1"), "state failures"), json!(["blocked", 0]));
    assert_eq!(locked(&sandbox), json!([]));
    assert_eq!(get(&sandbox, "inbox")[0]["command"], "drover answer 1 'your answer'");
    ok(&sandbox, "answer 1 teal");
    assert_eq!(sandbox.show("1")["state"], "ready");
    assert_eq!(endings(&sandbox, "1"), ["expired/question"]);
    assert_says(&ok(&sandbox, "brief 1"), &["colour", "teal"]);
}

#[test]
fn a_question_stops_a_pulled_runs_lease_and_timeout() {
    with_time_enough(|seconds| {
        let sandbox = crew(&["a"]);
        all(&sandbox, &[&format!("add t --timeout {seconds}"), &format!("--as a claim --lease {seconds}")]);
        if sandbox.run(&words("--as a ask colour --no-wait")).code == 5 {
            return false;
        }
        outwait(&sandbox, seconds);
        assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
        ok(&sandbox, "answer 1 teal");
        sandbox.run(&words("--as a submit")).code == 0
    });
}

/// A supervised worker asks, outwaits its lease and its timeout, is answered, and asks again.
fn outwaits_its_clocks(daemon_stays: bool) {
    with_time_enough(|seconds| {
        let sandbox = Sandbox::new();
        let script = r#"echo start >> "$HOME/starts"; echo "$(drover ask colour) $(drover ask size)""#;
        sandbox.worker(
            "w",
            script,
            &format!("lease = {seconds}\ntimeout = {seconds}\nrenew_on = 'heartbeat'\nattempts = 1"),
        );
        ok(&sandbox, "add t --profile w");
        sandbox.start();
        if !asks_in_time(&sandbox) {
            return false;
        }
        if !daemon_stays {
            ok(&sandbox, "stop");
        }
        outwait(&sandbox, seconds);
        assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
        ok(&sandbox, "answer 1 teal");
        if !daemon_stays {
            sandbox.start();
        }
        if !asks_in_time(&sandbox) {
            return false;
        }
        ok(&sandbox, "answer 2 large");
        if sandbox.run(&["wait", "1", "--timeout", "60s"]).code != 0 {
            return false;
        }
        assert_eq!(each(&sandbox.show("1")["runs"], "summary"), json!(["teal large"]));
        assert_eq!(sandbox.read("starts"), "start\n");
        assert_eq!(each(&events(&sandbox, "question"), "run"), json!([1, 1]));
        true
    });
}

#[test]
fn a_waiting_worker_outlives_its_lease_and_timeout_and_asks_again() {
    outwaits_its_clocks(true);
}

#[test]
fn a_waiting_workers_clocks_stay_stopped_with_no_daemon() {
    outwaits_its_clocks(false);
}

#[test]
fn the_timeout_counts_again_after_the_answer() {
    with_time_enough(|seconds| {
        let sandbox = Sandbox::new();
        sandbox.worker("w", "drover ask colour; await never", &format!("timeout = {seconds}\nattempts = 1"));
        ok(&sandbox, "add t --profile w");
        sandbox.start();
        asks_in_time(&sandbox) && {
            ok(&sandbox, "answer 1 teal");
            sandbox.until_state("1", "blocked");
            assert_eq!(endings(&sandbox, "1"), ["failed/timeout"]);
            true
        }
    });
}

#[test]
fn a_parked_run_frees_its_seat_keeps_its_locks_and_resumes_ahead_of_new_claims() {
    let sandbox = Sandbox::new();
    sandbox.settings("max_workers = 1");
    sandbox.worker("w", PARKS, "");
    all(&sandbox, &["add asks --profile w --file f", "add waits --profile w"]);
    sandbox.start();
    sandbox.until("the seat is reused", || sandbox.read("starts") == "1 1 1\n2 2 1\n");
    assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
    assert_eq!(locked(&sandbox), json!([sandbox.root.join("f")]));
    all(&sandbox, &["add urgent --profile w --priority 9", "answer 1 teal"]);
    assert_eq!(sandbox.show("1")["runs"][0]["parked"], true);
    sandbox.write("go", "");
    ok(&sandbox, "wait 1 2 3 --timeout 60s");
    assert_eq!(sandbox.read("starts"), "1 1 1\n2 2 1\n1 1 1\n3 3 1\n");
    assert_eq!(each(&sandbox.show("1")["runs"], "summary"), json!(["kept"]));
    assert_eq!(ok(&sandbox, "logs 1"), "1\nkept\n");
}

#[test]
fn a_parked_runs_clocks_stay_stopped_until_it_is_started_again() {
    with_time_enough(|seconds| {
        let sandbox = Sandbox::new();
        sandbox.worker("w", PARKS, &format!("lease = {seconds}\ntimeout = {seconds}\nattempts = 1"));
        ok(&sandbox, "add asks --profile w");
        sandbox.start();
        if !asks_in_time(&sandbox) {
            return false;
        }
        until_parked(&sandbox);
        all(&sandbox, &["pause w", "answer 1 teal"]);
        outwait(&sandbox, seconds);
        ok(&sandbox, "stop");
        assert_eq!(endings(&sandbox, "1"), ["working"]);
        assert_eq!(sandbox.read("starts"), "1 1 1\n");
        all(&sandbox, &["resume w", "start"]);
        sandbox.run(&["wait", "1", "--timeout", "60s"]).code == 0
    });
}

#[test]
fn a_daemon_is_idle_beside_a_parked_run_and_the_next_one_resumes_it() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", PARKS, "");
    ok(&sandbox, "add asks --profile w");
    drain(&sandbox, 0);
    assert_eq!(endings(&sandbox, "1"), ["waiting_on_owner"]);
    assert_says(&sandbox.run(&words("answer 1 teal")).stderr, &["daemon"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.read("starts"), "1 1 1\n1 1 1\n");
    assert_eq!(sandbox.show("1")["state"], "done");
}

#[test]
fn a_worker_that_exits_with_its_answer_undelivered_is_parked_though_no_daemon_saw_it() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "grep teal || { drover ask colour --no-wait; await go; }", "");
    ok(&sandbox, "add t --profile w");
    sandbox.start();
    assert!(asks_in_time(&sandbox));
    all(&sandbox, &["stop", "answer 1 teal"]);
    sandbox.write("go", "");
    drain(&sandbox, 0);
    assert_eq!(each(&sandbox.show("1")["runs"], "summary"), json!(["The answer, from operator: teal"]));
}

#[test]
fn a_worker_that_asks_and_then_fails_is_not_parked() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "drover ask colour --no-wait; exit 3", "attempts = 1");
    ok(&sandbox, "add t --profile w");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit"]);
    assert_eq!(inbox(&sandbox, "operator"), ["blocked 1"]);
}

#[test]
fn cancelling_a_parked_run_frees_its_locks_with_no_daemon() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", PARKS, "");
    ok(&sandbox, "add asks --profile w --file f");
    drain(&sandbox, 0);
    ok(&sandbox, "cancel 1 --force");
    assert_eq!(json!([sandbox.show("1")["state"], locked(&sandbox)]), json!(["cancelled", []]));
}

#[test]
fn a_worker_whose_question_expires_is_stopped() {
    let sandbox = Sandbox::new();
    sandbox.settings("question_timeout = '300ms'");
    sandbox.worker("w", "drover ask colour --no-wait; await never", "");
    ok(&sandbox, "add t --profile w");
    sandbox.start();
    sandbox.until_state("1", "blocked");
    assert_eq!(endings(&sandbox, "1"), ["expired/question"]);
}

#[test]
fn late_answer_is_not_given_again_in_a_later_round() {
    let sandbox = Sandbox::new();
    sandbox.settings("question_timeout = '100ms'");
    sandbox.worker("w", "test $DROVER_RUN = 2 || drover ask 'Deploy now?'", "");
    sandbox.add(&["t", "--profile=w", "--own"]);
    sandbox.start();
    sandbox.until_state("1", "blocked");
    sandbox.ok(&["answer", "1", "yes"]);
    sandbox.until_state("1", "review");
    sandbox.ok(&["reject", "1", "Again"]);
    sandbox.until_state("1", "blocked");
    assert_eq!(sandbox.show("1")["questions"][1]["state"], "expired");
}
