//! A run's transcript over HTTP.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::{Value, json};

use crate::dispatch::drain;
use crate::presets::{emit, fake};

/// Of all its pieces.
pub fn entries(sandbox: &Sandbox, run: u64) -> Vec<Value> {
    let (web, mut from, mut all) = (Web::start(sandbox), json!(0), Vec::new());
    loop {
        let piece = web.get(&format!("/runs/{run}/transcript?from={from}"));
        all.extend(piece["entries"].as_array().unwrap().clone());
        if piece["next"] == from {
            return all;
        }
        from = piece["next"].clone();
    }
}

#[test]
fn events_of_any_agent_become_the_same_entries_with_secrets_masked() {
    let events = [
        json!({ "type": "text", "text": "The key is s3cret-" }),
        json!({ "type": "text", "text": "value." }),
        json!({ "type": "tool_use", "name": "terminal", "input": { "command": "ls" } }),
        json!({ "type": "tool_result", "output": "a\nb" }),
        json!({ "type": "result", "exit_code": 0, "tokens": { "total": 9 } }),
    ];
    let script = events.map(emit).concat() + "echo plain; drover submit >/dev/null";
    let sandbox = fake(Sandbox::new(), "hermes", &script, "env.OPENAI_API_KEY = 's3cret-value'");
    drain(&sandbox, 0);
    let mut found = entries(&sandbox, 1);
    found.retain(|entry| !entry.to_string().contains("[drover:"));
    assert_eq!(
        json!(found),
        json!([
            { "kind": "message", "text": "The key is ***.", "fragment": true },
            { "kind": "tool_call", "id": null, "name": "terminal", "input": "{\"command\":\"ls\"}" },
            { "kind": "tool_result", "id": null, "output": "a\nb", "failed": false },
            { "kind": "note", "text": "[finished: 9 tokens]", "fragment": false },
            { "kind": "usage", "tokens": 9, "cost_usd": 0.0, "covers": "launch" },
            { "kind": "note", "text": "plain", "fragment": false },
        ])
    );
}

#[test]
fn pieces_end_between_events_and_half_an_event_waits_for_its_rest() {
    let script = r#"seq 9000 | sed 's/.*/{"type":"tool_result","output":"é &"}/'
printf '{"type":"tool_result","output":"'; head -c 700000 /dev/zero | tr '\0' x; echo '"}'
printf '{"type":"tool_result",'; await more; echo '"output":"last"}'; drover submit >/dev/null"#;
    let sandbox = fake(Sandbox::new(), "hermes", script, "");
    sandbox.start();
    let so_far = sandbox.find("all but the last is there", || {
        Some(sandbox.run(&["logs", "1"]).stdout)
            .filter(|log| log.len() > 1_000_000 && log.ends_with("}\n"))
            .map(|_| entries(&sandbox, 1))
    });
    assert_eq!(so_far.len(), 9001);
    assert!(so_far.iter().zip(1..=9000).all(|(entry, nth)| entry["output"] == format!("é {nth}")));
    assert!((60_000..70_000).contains(&so_far[9000]["output"].as_str().unwrap().len()));
    sandbox.write("more", "");
    sandbox.until_state("1", "done");
    assert_eq!(entries(&sandbox, 1)[9001]["output"], "last");
}
