//! What the model is told: its brief as it was written, and a person's words in the middle of a turn.

use drover_tests::model::Step;
use drover_tests::processes;
use serde_json::{Value, json};

use super::stage::{Agent, BODY, Stage, complete};
use crate::crew::{fields, ok};
use crate::dispatch::{assert_says, endings};
use crate::repository::{WORKTREE, last_run, sh};

fn texts(request: &Value) -> Vec<&str> {
    match request {
        Value::String(text) => vec![text],
        Value::Array(members) => members.iter().flat_map(texts).collect(),
        Value::Object(members) => members.values().flat_map(texts).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

fn gets_its_brief_byte_for_byte_and_no_file_with_it(agent: Agent) {
    let Some(stage) = agent.stage(WORKTREE, [complete("Read")]) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sh(
        sandbox,
        "cd repo; mkdir -p src; echo NOT-FOR-THE-MODEL > src/property_table.txt; git add src; git commit -qm table",
    );
    sandbox.start();
    stage.finish();
    let prompt = &model.prompts()[0];
    let request: Value = serde_json::from_str(prompt).unwrap();
    let brief = texts(&request).into_iter().find(|text| text.contains("## How to work")).unwrap();
    assert!(brief.starts_with("# Profile: agent\n") && brief.contains(&format!("\n{BODY}\n")), "{brief}");
    assert!(!prompt.contains("NOT-FOR-THE-MODEL"));
}

fn is_steered_in_the_middle_of_a_command_and_goes_on_in_the_same_conversation(agent: Agent) {
    let script = [
        Step::Shell("echo first-coat".into()),
        Step::Shell("sleep 986".into()),
        complete("Painted it teal"),
        Step::Say("Done."),
    ];
    let Some(stage) = agent.stage("", script) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    let is_sleeping = || {
        sandbox.processes().into_iter().map(processes::command_line).any(|line| line.starts_with("sleep 986"))
    };
    sandbox.until("its command runs", is_sleeping);
    sandbox.until("its replies are counted", || last_run(sandbox, "1")["tokens"].as_u64() > Some(0));
    sandbox.ok(&["steer", "1", "Make it teal, @property"]);
    let run = stage.finish();
    assert_eq!(endings(sandbox, "1"), ["submitted"]);
    assert_eq!(fields(&run, "id attempt"), json!([1, 1]));
    assert_eq!((stage.count("conversation"), stage.count("profile_held"), is_sleeping()), (1, 0, false));
    let resumed = &model.prompts()[2];
    assert_says(resumed, &["first-coat", "Make it teal, @property"]);
    assert_eq!(resumed.matches("## How to work").count(), 1);
    assert_says(&ok(sandbox, "show 1"), &["Make it teal"]);
}

#[test]
fn agent_is_watched_and_steered_from_the_dashboard() {
    let script = [
        Step::Shell("echo first-coat".into()),
        Step::Shell("sleep 985".into()),
        complete("Painted it teal"),
        Step::Say("Done."),
    ];
    let Some(stage) = Agent::Claude.stage("", script) else { return };
    stage.sandbox.start();
    if crate::dashboard::watch_and_steer("agent_is_watched_and_steered_from_the_dashboard", &stage.sandbox) {
        stage.finish();
        assert_says(&stage.model.prompts()[2], &["first-coat", "Make it teal"]);
    }
}

fn uses_the_tasks_own_model(agent: Agent) {
    let Some(stage) = agent.stage("", [complete("Done")]) else { return };
    let (given, asked_for) = match agent {
        Agent::Claude => ("claude-haiku-4-5", "claude-haiku-4-5"),
        Agent::Opencode | Agent::OpencodeOverAcp => ("scripted/other-model", "other-model"),
        Agent::Codex | Agent::Gemini | Agent::GeminiOverAcp => ("other-model", "other-model"),
    };
    stage.sandbox.ok(&["edit", "1", "--model", given]);
    stage.sandbox.start();
    assert_eq!(stage.finish()["model"], given);
    let named = serde_json::from_str::<Value>(&stage.model.prompts()[0]).unwrap()["model"]
        .as_str()
        .map(str::to_owned);
    assert_says(&named.unwrap_or_else(|| stage.model.heads().concat()), &[asked_for]);
}

for_each_agent!(codex: Codex, gemini: Gemini, claude: Claude, opencode: Opencode, opencode_over_acp: OpencodeOverAcp; [
    gets_its_brief_byte_for_byte_and_no_file_with_it,
    is_steered_in_the_middle_of_a_command_and_goes_on_in_the_same_conversation,
    uses_the_tasks_own_model
]);

for_each_agent!(gemini_over_acp: GeminiOverAcp; [uses_the_tasks_own_model]);
