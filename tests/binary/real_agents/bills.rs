//! What is counted is what the model served, sub-agents and stopped runs included.

use drover_tests::model::{SUB_AGENT_TOKENS_IN, Step, TOKENS_IN, TOKENS_OUT};
use serde_json::Value;

use super::stage::{Agent, Stage, complete};
use crate::dispatch::assert_says;
use crate::repository::last_run;

/// The others are told the same prices in their own settings, or know them.
fn prices(agent: Agent) -> &'static str {
    if [Agent::Codex, Agent::Gemini].contains(&agent) {
        "prices.scripted = { input = 3, output = 15 }"
    } else {
        ""
    }
}

fn delegate(agent: Agent, script: Vec<Step>) -> Vec<Step> {
    [Step::Delegate(script)]
        .into_iter()
        .chain((agent == Agent::Codex).then_some(Step::AwaitDelegate))
        .collect()
}

#[track_caller]
fn assert_billed(run: &Value, own_replies: u64, sub_agents_replies: u64) {
    let input = own_replies * TOKENS_IN + sub_agents_replies * SUB_AGENT_TOKENS_IN;
    let output = (own_replies + sub_agents_replies) * TOKENS_OUT;
    assert_eq!(run["tokens"], input + output, "{run}");
    assert_eq!((run["cost_usd"].as_f64().unwrap() * 1e6).round() as u64, input * 3 + output * 15, "{run}");
}

fn sub_agents_tokens_and_cost_are_counted(agent: Agent) {
    let script =
        [delegate(agent, vec![Step::Say("Twelve")]), vec![complete("Counted"), Step::Say("Done.")]].concat();
    let replies = script.len() as u64;
    let Some(stage) = agent.stage(prices(agent), script) else { return };
    stage.sandbox.start();
    let run = stage.finish();
    assert_eq!(run["tokens"], stage.model.served());
    assert_billed(&run, replies, 1);
}

fn budget_stops_it_while_its_sub_agent_works_and_the_run_is_not_free(agent: Agent) {
    let script = delegate(agent, vec![Step::Shell("true".into()), Step::Shell("sleep 985".into())]);
    let Some(stage) = agent.stage(&format!("budget.run.usd = 0.05\n{}", prices(agent)), script) else {
        return;
    };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.start();
    assert_says(
        &sandbox.until_state("1", "blocked")["blocked_reason"].to_string(),
        &["past its budget of $0.05"],
    );
    let run = last_run(sandbox, "1");
    assert!((SUB_AGENT_TOKENS_IN..=model.served()).contains(&run["tokens"].as_u64().unwrap()), "{run}");
    assert_eq!(stage.count("profile_held"), 0);
}

for_each_agent!(codex: Codex, gemini: Gemini, claude: Claude, opencode: Opencode; [
    sub_agents_tokens_and_cost_are_counted,
    budget_stops_it_while_its_sub_agent_works_and_the_run_is_not_free
]);
