//! What a caller is told that it can do: a task's actions, and the remedies of errors, reasons and inbox items.

use serde_json::{Value, json};

use crate::crew::{all, crew, get, ok, token, words};

/// Each action, as a command on task 1. A proposal is an answer too, from somebody whose word is not final.
const COMMANDS: [(&str, &str); 12] = [
    ("edit", "edit 1 --priority 5"),
    ("block", "block 1 because"),
    ("unblock", "unblock 1"),
    ("retry", "retry 1"),
    ("reclaim", "reclaim 1"),
    ("reassign", "reassign 1 other"),
    ("complete", "complete 1 fine"),
    ("close", "close 1"),
    ("adopt", "adopt 1"),
    ("cancel", "cancel 1 --force"),
    ("archive", "archive 1"),
    ("answer", "answer 1 yes"),
];

/// Takes the task that `add` publishes to `state`, and has each kind of caller try every action from there.
/// `puller` is the agent that a step may have claim it.
fn listed_exactly_when_allowed(add: &str, steps: &[&str], state: &str) {
    let prepare = || {
        let sandbox = crew(&["lead", "other", "puller"]);
        ok(&sandbox, add);
        let mut run = token(&sandbox, "--as bystander open elsewhere");
        for step in steps {
            let output = get(&sandbox, step);
            run = output["token"].as_str().map_or(run, String::from);
        }
        assert_eq!(sandbox.show("1")["state"], state);
        (sandbox, run)
    };
    let mut board = prepare();
    for caller in ["--as operator", "--as lead", "--as other", "--as puller", "--token RUN"] {
        let line = |run: &str, command: &str| format!("{} {command}", caller.replace("RUN", run));
        let listed =
            get(&board.0, &line(&board.1, "show 1"))["actions"].to_string().replace("propose", "answer");
        for (action, command) in COMMANDS {
            let outcome = board.0.run(&words(&line(&board.1, command)));
            let context = format!("`{caller} {command}`, with {listed} listed: {}", outcome.stderr);
            assert_eq!(outcome.code == 0, listed.contains(&format!("\"{action}\"")), "{context}");
            match outcome.code {
                0 => board = prepare(),
                code => assert!(code >= 3, "only a refusal counts: {context}"),
            }
        }
    }
}

const OWNED: &str = "--as lead add t --own";
const CLAIM: &str = "--as puller claim 1";

#[test]
fn actions_of_a_task_that_has_not_started() {
    listed_exactly_when_allowed(OWNED, &[], "ready");
    listed_exactly_when_allowed("--as lead add t --at +8h", &[], "waiting");
}

#[test]
fn actions_of_a_running_task() {
    listed_exactly_when_allowed("add t", &[CLAIM], "running");
    listed_exactly_when_allowed(OWNED, &[CLAIM, "--as puller ask which --no-wait"], "running");
}

#[test]
fn actions_of_a_task_that_needs_a_person() {
    listed_exactly_when_allowed(OWNED, &[CLAIM, "--as puller block stuck"], "blocked");
    listed_exactly_when_allowed(OWNED, &[CLAIM, "--as puller submit"], "review");
    let away = [CLAIM, "--as puller submit", "comment 1 look --review", "agent retire lead"];
    listed_exactly_when_allowed(OWNED, &away, "review");
}

#[test]
fn actions_of_a_finished_task() {
    listed_exactly_when_allowed(OWNED, &["--as lead complete 1 fine"], "done");
    listed_exactly_when_allowed(OWNED, &["cancel 1"], "cancelled");
}

#[test]
fn operator_only_proposes_an_answer_to_an_agents_task() {
    let sandbox = crew(&["lead", "puller"]);
    all(&sandbox, &[OWNED, CLAIM, "--as puller ask which --no-wait"]);
    let last = |line| get(&sandbox, line)["actions"].as_array().unwrap().last().cloned().unwrap();
    assert_eq!([last("show 1"), last("--as lead show 1")], ["propose", "answer"]);
}

#[test]
fn errors_reasons_and_items_carry_their_remedies() {
    let sandbox = crew(&["lead", "puller"]);
    all(&sandbox, &[OWNED, CLAIM, "--as puller submit"]);
    let close = json!([{ "action": "act_as", "agent": "lead" }, { "action": "close", "task": 1 }]);
    assert_eq!(get(&sandbox, "why 1")["reasons"][0]["remedies"], close);
    assert_eq!(get(&sandbox, "--as lead inbox")[0]["remedies"], close);
    let refusal: Value = serde_json::from_str(&sandbox.run(&words("archive 1 --json")).stderr).unwrap();
    assert_eq!(refusal["error"]["remedies"], json!([{ "action": "cancel", "task": 1, "cascade": false }]));
}
