//! Spending is counted, and passing a budget stops the work and says so.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, crew, fields, get, ok};
use crate::dispatch::{assert_says, drain, each, endings, standing};

/// Reports in steps until it is told to stop, and then would go on for ever.
const SPENDER: &str = "trap '' TERM; while drover usage --tokens 400 --cost 0.1 2> $HOME/told; do :; done; echo >> $HOME/stopped; await never";

#[test]
fn run_past_its_budget_is_stopped_and_its_task_blocked() {
    for (budget, spent, says) in [
        ("tokens = 1000", json!([1200, 0.3]), "1200 tokens, past its budget of 1000 for a run"),
        ("usd = 0.3", json!([1600, 0.4]), "$0.40, past its budget of $0.30"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.worker("w", SPENDER, &format!("kill_grace = '50ms'\nbudget.run.{budget}"));
        sandbox.add(&["t", "--profile", "w"]);
        drain(&sandbox, 1);
        let task = sandbox.show("1");
        assert_eq!(
            (fields(&task["runs"][0], "tokens cost_usd"), fields(&task, "tokens cost_usd")),
            (spent.clone(), spent)
        );
        assert_eq!((endings(&sandbox, "1"), &task["failures"]), (vec!["blocked".into()], &json!(0)));
        assert_says(&ok(&sandbox, "why 1"), &[says, "drover retry 1"]);
    }
}

#[test]
fn tasks_budget_spans_its_attempts_and_a_retry_renews_it() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        "drover usage --tokens 400; exit 1",
        "attempts = 9\nbackoff = '1ms'\nbudget.task.tokens = 1000",
    );
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 1);
    sandbox.ok(&["retry", "1"]);
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/exit", "failed/exit", "blocked"].repeat(2));
    assert_eq!([&sandbox.show("1")["tokens"], &get(&sandbox, "stats")["total"]["tokens"]], [2400, 2400]);
    assert_says(&ok(&sandbox, "stats"), &["TOKENS", "2400"]);
}

#[test]
fn days_budget_holds_the_profile_until_midnight_and_costs_no_task_a_failure() {
    let sandbox = Sandbox::new();
    let worker = |usd| sandbox.worker("w", "drover usage --cost 2", &format!("budget.day.usd = {usd}"));
    worker(5);
    (0..7).for_each(|_| drop(sandbox.add(&["t", "--profile", "w"])));
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "3"), ["released/budget"]);
    let held = standing(&sandbox, "w");
    assert_says(&held.to_string(), &["$6.00, past its budget of $5.00 for a day", "T00:00:00.000Z"]);
    assert_eq!(
        (&held["spent_today"]["cost_usd"], sandbox.why("4")),
        (&json!(6.0), vec!["daemon_down".into(), "budget_spent".into()])
    );
    // An edit that leaves it past its budget lifts nothing; a raise does, and `resume` gives a fresh allowance.
    for (usd, done) in [(4, 2), (9, 3)] {
        worker(usd);
        drain(&sandbox, 1);
        assert_eq!(get(&sandbox, "status")["tasks"]["done"], done);
    }
    crate::crew::all(&sandbox, &["pause", "resume"]);
    assert!(crate::dispatch::standing(&sandbox, "w")["held_reason"].is_string());
    sandbox.ok(&["resume", "w"]);
    drain(&sandbox, 0);
    assert_eq!(each(&get(&sandbox, "list --state done"), "failures"), json!(vec![0; 7]));
}

#[test]
fn usage_adds_up_once_for_each_key_and_refuses_nonsense() {
    let sandbox = crew(&["a"]);
    all(
        &sandbox,
        &["add t", "--as a claim", "--as a usage --cost 0.1 --key k", "--as a usage --cost 0.1 --key k"],
    );
    for bad in ["--cost=-1", "--cost=NaN", "--cost=1e30", "--tokens=-1", "--tokens=0", "--json"] {
        assert_eq!(sandbox.run(&["--as", "a", "usage", bad]).code, 2, "{bad}");
    }
    assert_eq!(
        fields(&get(&sandbox, "--as a usage --tokens 7 --cost $0.2"), "tokens cost_usd"),
        json!([7, 0.3])
    );
    sandbox.profile("w", "preset = 'codex'\nbudget.day.usd = 5");
    assert_says(&ok(&sandbox, "status"), &["line 2", "reports no cost"]);
    sandbox.worker("w", "true", "budget.run = 5");
    assert_says(&ok(&sandbox, "status"), &["profiles/w.toml", "tokens = 500000"]);
}

#[test]
fn rejected_result_past_its_budget_is_not_tried_again() {
    let sandbox = Sandbox::new();
    // Lowering the budget under the check stands in for an agent that reports only as it exits.
    let verify = r#"verify = 'echo "budget.task.tokens = 100" >> "$DROVER_HOME/profiles/w.toml"; exit 1'"#;
    sandbox.worker("w", "drover usage --tokens 400", &format!("backoff = '1ms'\n{verify}\n"));
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 1);
    assert_eq!(each(&sandbox.show("1")["runs"], "verified"), json!([false]));
    assert_says(&ok(&sandbox, "why 1"), &["past its budget of 100"]);
}
