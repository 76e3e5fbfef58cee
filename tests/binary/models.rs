//! Which model a run uses.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::{all, refused};
use crate::dispatch::{assert_says, drain, each, endings, standing};
use crate::presets::{emit, fake};

fn models(sandbox: &Sandbox) -> Value {
    each(&sandbox.show("1")["runs"], "model")
}

#[test]
fn list_moves_on_with_each_failure_or_rejection_and_not_with_a_rate_limit() {
    let script = "case $n in 1) exit 75;; 2) exit 1;; *) drover submit >&2;; esac";
    let sandbox = fake(
        Sandbox::new(),
        "codex",
        script,
        "model = ['s', 'm', 'l']\ncooldown = '1s'\nreview = 'operator'",
    );
    sandbox.start();
    for (runs, verdict) in [(3, "reject 1 Wrong"), (4, "reject 1 Still"), (5, "close 1")] {
        sandbox.until("it is in review", || {
            sandbox.show("1")["state"] == "review" && endings(&sandbox, "1").len() == runs
        });
        all(&sandbox, &[verdict]);
    }
    assert_eq!(models(&sandbox), json!(["s", "s", "m", "l", "l"]));
    assert_says(&sandbox.read("3.args"), &["\n--model=m\n"]);
}

#[test]
fn tasks_own_model_is_for_its_author_alone_and_goes_when_it_is_reassigned() {
    let script = "drover submit >&2 || drover approve >&2";
    let sandbox = fake(Sandbox::new(), "codex", script, "model = 'usual'\nreview = 'a'");
    all(&sandbox, &["edit 1 --model special"]);
    drain(&sandbox, 0);
    assert_eq!(models(&sandbox), json!(["special", "usual"]));

    sandbox.profile("b", "preset = 'claude'");
    all(&sandbox, &["add Two --profile a --model special", "add Three --like 2", "reassign 2 b"]);
    assert_eq!([&sandbox.show("2")["model"], &sandbox.show("3")["model"]], [&json!(null), &json!("special")]);
    sandbox.ok(&["edit", "3", "--model", ""]);
    assert!(sandbox.show("3")["model"].is_null());
    refused(&sandbox, "add Four --profile a --model=--yolo", 2, "invalid_input", &["not a model's name"]);
    refused(&sandbox, "add --model large -- true", 2, "invalid_input", &["`shell` has no agent"]);
}

#[test]
fn unknown_model_is_the_fault_of_whoever_named_it() {
    let script =
        emit(json!({ "type": "turn.failed", "error": { "message": "The model `x` does not exist" } }))
            + "exit 1";
    let sandbox = fake(Sandbox::new(), "codex", &script, "model = 'x'\nattempts = 1");
    all(&sandbox, &["edit 1 --model y"]);
    sandbox.start();
    sandbox.until_state("1", "blocked");
    assert!(standing(&sandbox, "a")["held_reason"].is_null());
    all(&sandbox, &["add Two --profile a"]);
    sandbox.until("it is held", || standing(&sandbox, "a")["held_reason"].is_string());
    assert_eq!(endings(&sandbox, "2"), ["released/provider"]);
}

#[test]
fn providers_error_sends_the_task_to_the_fallback_at_no_cost() {
    let script =
        emit(json!({ "type": "turn.failed", "error": { "message": "Selected model is at capacity." } }))
            + "exit 1";
    let sandbox = fake(Sandbox::new(), "codex", &script, "fallback = 'b'\nattempts = 1");
    sandbox.profile("b", "command = ['true']");
    sandbox.start();
    sandbox.until_state("1", "done");
    assert_eq!(endings(&sandbox, "1"), ["released/provider", "submitted"]);
}

#[test]
fn another_outage_after_a_probe_that_passed_is_not_the_tasks_fault() {
    let failed =
        |message: &str| emit(json!({ "type": "turn.failed", "error": { "message": message } })) + "exit 1";
    let script = format!(
        "case $n in\n1) {};;\n3) {};;\n*) drover submit >&2;;\nesac",
        failed("Overloaded"),
        failed("Bad gateway")
    );
    let sandbox = fake(Sandbox::new(), "codex", &script, "cooldown = '1s'\nattempts = 1");
    all(&sandbox, &["add Two --profile a"]);
    sandbox.start();
    sandbox.until_state("1", "done");
    assert_eq!(endings(&sandbox, "1"), ["released/provider", "released/provider", "submitted"]);
}
