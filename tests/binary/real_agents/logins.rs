//! Each way to log in that docs/agents.md gives, with no other setting than where the provider is.

use drover_tests::Sandbox;
use drover_tests::model::Step;
use serde_json::json;

use super::stage::{Agent, KEY, Stage, complete};
use crate::dispatch::assert_says;

/// `variables` are exported where the daemon is started, and `files` are what the agent's own login writes.
fn stage(
    agent: Agent,
    variables: &[(&str, &str)],
    files: &[(&str, String)],
    script: Vec<Step>,
) -> Option<Stage> {
    agent.stage_with("", script, |sandbox, url| {
        sandbox.env.extend(variables.iter().map(|(name, value)| (name.to_string(), value.replace("URL", url))));
        files.iter().for_each(|(path, content)| _ = sandbox.write(path, content));
        let own = match agent {
            Agent::Codex => {
                // It would try WebSockets for some seconds first.
                let provider = format!("name = 'OpenAI', base_url = '{url}/v1', requires_openai_auth = true");
                format!("preset = 'codex'\nargs = ['-c', 'model_provider=\"here\"', '-c', \"model_providers.here={{{provider}}}\"]\nmodel = 'scripted'")
            }
            Agent::Claude => format!("preset = 'claude'\nenv.ANTHROPIC_BASE_URL = '{url}'"),
            Agent::Opencode => format!("preset = 'opencode'\nmodel = 'anthropic/claude-sonnet-4-5'\nenv.ANTHROPIC_BASE_URL = '{url}/v1'"),
            _ => "preset = 'gemini'\nmodel = 'scripted'".into(),
        };
        own.replace("\nenv.", "\n[env]\n") + if own.contains("\nenv.") { "" } else { "\n[env]" }
    })
}

fn doctors_doubts(sandbox: &Sandbox) -> String {
    let said = sandbox.run(&["doctor", "--json"]).stdout;
    assert_says(&said, &["programs"]);
    if said.contains("agent_not_set_up") { said } else { String::new() }
}

fn works(agent: Agent, variables: &[(&str, &str)], files: &[(&str, String)]) {
    let script = vec![
        Step::Board("kanban_ask", json!({ "question": "May I?" })),
        Step::Say("Waiting."),
        complete("In"),
    ];
    let Some(stage) = stage(agent, variables, files, script) else { return };
    assert_eq!(doctors_doubts(&stage.sandbox), "");
    stage.sandbox.start();
    stage.sandbox.until("it is parked", || stage.count("parked") == 1);
    stage.sandbox.ok(&["answer", "1", "Yes"]);
    assert_eq!(stage.finish()["network_denied"], json!([]));
    let heads = stage.model.heads();
    let calls: Vec<_> = heads.iter().filter(|head| head.starts_with("POST")).collect();
    assert!(calls.len() >= 4 && calls.iter().all(|head| head.contains(KEY)), "{heads:?}");
}

#[test]
fn codex_by_its_key_or_its_login() {
    works(Agent::Codex, &[("CODEX_API_KEY", KEY)], &[]);
    works(Agent::Codex, &[], &[(".codex/auth.json", json!({ "OPENAI_API_KEY": KEY }).to_string())]);
}

#[test]
fn claude_by_a_key_a_token_or_its_login() {
    for name in ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"] {
        works(Agent::Claude, &[(name, KEY)], &[]);
    }
    let login = json!({ "claudeAiOauth": { "accessToken": KEY, "expiresAt": 4_000_000_000_000_u64, "scopes": ["user:inference"] } });
    works(Agent::Claude, &[], &[(".claude/.credentials.json", login.to_string())]);
}

#[test]
fn gemini_by_its_key_at_a_gateway_or_through_vertex() {
    works(Agent::Gemini, &[("GEMINI_API_KEY", KEY), ("GOOGLE_GEMINI_BASE_URL", "URL")], &[]);
    works(
        Agent::Gemini,
        &[("GOOGLE_API_KEY", KEY), ("GOOGLE_GENAI_USE_VERTEXAI", "true"), ("GOOGLE_VERTEX_BASE_URL", "URL")],
        &[],
    );
}

/// Its own host speaks TLS, so the proxy's refusal is as far as this goes.
#[test]
fn gemini_with_its_key_alone_calls_its_provider() {
    let settings = json!({ "general": { "maxAttempts": 1 } }).to_string();
    let files = [("home/memory/agent/gemini/.gemini/settings.json", settings)];
    let Some(stage) = stage(Agent::Gemini, &[("GEMINI_API_KEY", KEY)], &files, Vec::new()) else { return };
    assert_eq!(doctors_doubts(&stage.sandbox), "");
    stage.sandbox.start();
    stage
        .sandbox
        .until("it has called", || stage.model.heads().concat().contains("CONNECT generativelanguage."));
}

#[test]
fn opencode_by_a_providers_key_or_its_login() {
    works(Agent::Opencode, &[("ANTHROPIC_API_KEY", KEY)], &[]);
    let login = json!({ "anthropic": { "type": "api", "key": KEY } });
    works(Agent::Opencode, &[], &[(".local/share/opencode/auth.json", login.to_string())]);
}

#[test]
fn doctor_names_what_is_missing_where_a_key_would_not_be_sent() {
    let Some(codex) = stage(Agent::Codex, &[("OPENAI_API_KEY", KEY)], &[], vec![complete("In")]) else {
        return;
    };
    assert_says(&doctors_doubts(&codex.sandbox), &["export CODEX_API_KEY"]);
    codex.sandbox.start();
    codex.sandbox.until("it has exited", || codex.count("exited") == 1);
    assert!(!codex.model.heads().concat().contains(KEY));
    drop(codex);

    let Some(gemini) = stage(Agent::Gemini, &[("GOOGLE_API_KEY", KEY)], &[], Vec::new()) else { return };
    assert_says(
        &doctors_doubts(&gemini.sandbox),
        &["export GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI=true"],
    );
    gemini.sandbox.start();
    assert_says(&gemini.sandbox.find("it is held", || gemini.held()).0, &["not logged in"]);
}
