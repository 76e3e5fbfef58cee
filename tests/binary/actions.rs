//! What a caller is told that it can do: a task's actions, and the remedies of errors, reasons and inbox items.

use serde_json::{Value, json};

use crate::crew::{all, crew, get, token, words};

/// Each action, as a command. A proposal is an answer too, from somebody whose word is not final.
const COMMANDS: [&str; 14] = [
    "reject TASK because",
    "land TASK",
    "edit TASK --priority 5",
    "block TASK because",
    "unblock TASK",
    "retry TASK",
    "reclaim TASK",
    "reassign TASK other",
    "complete TASK fine",
    "close TASK",
    "adopt TASK",
    "cancel TASK --force",
    "archive TASK",
    "answer QUESTION yes",
];

/// What the placeholders of a command stand for.
struct Subject {
    task: String,
    question: String,
    token: String,
}

impl Subject {
    fn fill(&self, line: &str) -> String {
        line.replace("TASK", &self.task).replace("QUESTION", &self.question).replace("TOKEN", &self.token)
    }
}

/// Has each kind of caller try every action on a task that `steps` publish and take to `state`. The run is the
/// task's own if a step claims it.
fn listed_exactly_when_allowed(steps: &[&str], state: &str) {
    let sandbox = crew(&["lead", "other", "puller"]);
    let stranger = token(&sandbox, "--as stranger open elsewhere");
    let prepare = || {
        let mut subject = Subject { task: String::new(), question: "999".into(), token: stranger.clone() };
        for step in steps {
            let output = get(&sandbox, &subject.fill(step));
            match words(step)[2] {
                "add" => subject.task = output["id"].to_string(),
                "ask" => subject.question = output["id"].to_string(),
                "claim" => subject.token = output["token"].as_str().unwrap().into(),
                _ => {}
            }
        }
        subject
    };
    let mut subject = prepare();
    for caller in ["--as operator", "--as lead", "--as other", "--as puller", "--token TOKEN"] {
        let shown = get(&sandbox, &subject.fill(&format!("{caller} show TASK")));
        assert_eq!(shown["state"], state);
        let listed = shown["actions"].to_string().replace("propose", "answer");
        for command in COMMANDS {
            let outcome = sandbox.run(&words(&subject.fill(&format!("{caller} {command}"))));
            let context = format!("`{caller} {command}`, with {listed} listed: {}", outcome.stderr);
            assert_eq!(outcome.code == 0, listed.contains(&format!("{:?}", words(command)[0])), "{context}");
            match outcome.code {
                0 => subject = prepare(),
                code => assert!(code >= 3, "only a refusal counts: {context}"),
            }
        }
    }
}

const OWNED: &str = "--as lead add t --own";
const CLAIM: &str = "--as puller claim TASK";
const SUBMIT: &str = "--token TOKEN submit";

#[test]
fn actions_of_a_task_that_has_not_started() {
    listed_exactly_when_allowed(&[OWNED], "ready");
    listed_exactly_when_allowed(&["--as lead add t --at +8h"], "waiting");
}

#[test]
fn actions_of_a_running_task() {
    listed_exactly_when_allowed(&["--as operator add t", CLAIM], "running");
    listed_exactly_when_allowed(&[OWNED, CLAIM, "--token TOKEN ask which --no-wait"], "running");
}

#[test]
fn actions_of_a_task_that_needs_a_person() {
    listed_exactly_when_allowed(&[OWNED, CLAIM, "--token TOKEN block stuck"], "blocked");
    listed_exactly_when_allowed(&[OWNED, CLAIM, SUBMIT], "review");
    let away = ["agent enroll lead", OWNED, CLAIM, SUBMIT, "comment TASK look --review", "agent retire lead"];
    listed_exactly_when_allowed(&away, "review");
}

#[test]
fn actions_of_a_finished_task() {
    listed_exactly_when_allowed(&[OWNED, "--as lead complete TASK fine"], "done");
    listed_exactly_when_allowed(&[OWNED, "--as lead cancel TASK"], "cancelled");
}

#[test]
fn operator_only_proposes_an_answer_to_an_agents_task() {
    let sandbox = crew(&["lead", "puller"]);
    all(&sandbox, &[OWNED, "--as puller claim", "--as puller ask which --no-wait"]);
    let last = |line| get(&sandbox, line)["actions"].as_array().unwrap().last().cloned().unwrap();
    assert_eq!([last("show 1"), last("--as lead show 1")], ["propose", "answer"]);
}

#[test]
fn errors_reasons_and_items_carry_their_remedies() {
    let sandbox = crew(&["lead", "puller"]);
    all(&sandbox, &[OWNED, "--as puller claim", "--as puller submit"]);
    let close = json!([{ "action": "act_as", "agent": "lead" }, { "action": "close", "task": 1 }]);
    let or_reject = json!([close[0], close[1], close[0], { "action": "reject", "task": 1 }]);
    assert_eq!(get(&sandbox, "why 1")["reasons"][0]["remedies"], or_reject);
    assert_eq!(get(&sandbox, "--as lead inbox")[0]["remedies"], close);
    let refusal: Value = serde_json::from_str(&sandbox.run(&words("archive 1 --json")).stderr).unwrap();
    assert_eq!(refusal["error"]["remedies"], json!([{ "action": "cancel", "task": 1, "cascade": false }]));
}
