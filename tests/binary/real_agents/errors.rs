//! Whose trouble a provider's error is.

use drover_tests::model::Refusal;
use serde_json::json;

use super::stage::{Agent, Stage, complete};
use crate::crew::fields;
use crate::dispatch::{assert_says, endings, standing};

const LIMITED: &str = "released/rate_limited";
const PROVIDER: &str = "released/provider";
const LOGIN: &str = "failed/spawn";

fn error(status: u16, error: &'static str) -> Refusal {
    Refusal::Other(status, "", error)
}

/// Each with how it ends a run, and words of the reason.
fn accounts_troubles(agent: Agent) -> Vec<(Refusal, &'static str, &'static str)> {
    let limit = |header| Refusal::Other(429, header, r#"{"type":"usage_limit_reached"}"#);
    let spend_limit = error(
        400,
        r#"{"type":"invalid_request_error","message":"You have reached your specified API usage limits."}"#,
    );
    let unpaid = error(402, r#"{"type":"billing_error","message":"Pay first"}"#);
    match agent {
        Agent::Codex => vec![
            (
                limit("x-codex-rate-limit-reached-type: workspace_owner_credits_depleted\r\n"),
                LIMITED,
                "out of credits",
            ),
            (
                limit("x-codex-rate-limit-reached-type: workspace_owner_usage_limit_reached\r\n"),
                LIMITED,
                "spend cap",
            ),
            (error(503, r#"{"code":"server_is_overloaded","message":"Busy"}"#), PROVIDER, "at capacity"),
            (error(400, r#"{"message":"Something new"}"#), PROVIDER, "Something new"),
        ],
        Agent::Claude => vec![
            (spend_limit, LIMITED, "usage limits"),
            (unpaid, LIMITED, "Pay first"),
            (error(500, r#"{"type":"api_error","message":"Oops"}"#), PROVIDER, "Oops"),
            (
                error(
                    400,
                    r#"{"type":"invalid_request_error","message":"This organization has been disabled."}"#,
                ),
                LOGIN,
                "disabled",
            ),
        ],
        Agent::Opencode | Agent::OpencodeOverAcp => vec![
            (
                error(400, r#"{"type":"invalid_request_error","message":"Your credit balance is too low"}"#),
                LIMITED,
                "credit balance",
            ),
            (spend_limit, LIMITED, "usage limits"),
            (unpaid, LIMITED, "Pay first"),
        ],
        Agent::Gemini | Agent::GeminiOverAcp => vec![
            (
                error(503, r#"{"code":503,"status":"UNAVAILABLE","message":"The model is overloaded."}"#),
                PROVIDER,
                "overloaded",
            ),
            (
                error(403, r#"{"code":403,"status":"PERMISSION_DENIED","message":"Denied"}"#),
                PROVIDER,
                "Denied",
            ),
        ],
    }
}

fn accounts_trouble_holds_the_profile_and_a_prompt_that_is_too_long_fails_the_task(agent: Agent) {
    let Some(stage) = agent.stage("", []) else { return };
    let Stage { sandbox, model, .. } = &stage;
    sandbox.ok(&["pause", "agent"]);
    sandbox.start();
    let meet = |refusal| {
        let before = stage.count("exited");
        model.refuse(Some(refusal));
        sandbox.ok(&["resume", "agent"]);
        sandbox.until("the agent has exited", || stage.count("exited") > before);
        endings(sandbox, "1").pop().unwrap()
    };
    for (refusal, ending, words) in accounts_troubles(agent) {
        assert_eq!(meet(refusal), ending, "{words}");
        assert_says(&stage.held().unwrap().0, &[words]);
        assert_eq!(fields(&sandbox.show("1"), "state failures"), json!(["ready", 0]));
    }
    let too_long = match agent {
        Agent::Codex => r#"{"code":"context_length_exceeded","message":"Too much"}"#,
        Agent::Gemini => {
            r#"{"code":400,"message":"The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."}"#
        }
        _ => {
            r#"{"type":"invalid_request_error","message":"prompt is too long: 250000 tokens > 200000 maximum"}"#
        }
    };
    assert_eq!(meet(error(400, too_long)), "failed/exit");
    assert_eq!((&sandbox.show("1")["state"], stage.held()), (&json!("blocked"), None));
}

for_each_agent!(codex: Codex, gemini: Gemini, claude: Claude, opencode: Opencode; [
    accounts_trouble_holds_the_profile_and_a_prompt_that_is_too_long_fails_the_task
]);

#[test]
fn error_that_only_one_task_meets_becomes_that_tasks_failure() {
    let Some(stage) = Agent::Claude.stage("cooldown = '1s'", [complete("Swept")]) else { return };
    let Stage { sandbox, model, .. } = &stage;
    model.refuse_only(
        "Paint the fence",
        error(400, r#"{"type":"invalid_request_error","message":"Something odd"}"#),
    );
    sandbox.add(&["Sweep the yard", "--profile", "agent"]);
    sandbox.start();
    assert_says(
        &sandbox.until_state("1", "blocked")["blocked_reason"].to_string(),
        &["Something odd", "other tasks do not"],
    );
    assert_eq!(
        [endings(sandbox, "1"), endings(sandbox, "2")],
        [vec![PROVIDER, "failed/exit"], vec!["submitted"]]
    );
    assert!(standing(sandbox, "agent")["held_reason"].is_null());
}
