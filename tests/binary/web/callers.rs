//! An operation is refused to each kind of caller that its declaration leaves out.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::{Value, json};

use super::contract::operations;
use crate::crew::all;

/// A body with every field that `operation` requires.
fn body_for(operation: &Value) -> Value {
    let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
    let mut body = json!({});
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        body[name] = match schema["properties"][name]["type"].as_str() {
            Some("boolean") => json!(true),
            Some("array") => json!([1]),
            _ => json!("shell"),
        };
    }
    if body.get("action").is_some() {
        body["action"] = json!("retry");
    }
    if operation["operationId"] == "answer" {
        body["text"] = json!("yes");
    }
    body
}

#[test]
fn caller_that_an_operation_does_not_declare_is_refused() {
    let sandbox = Sandbox::new();
    all(
        &sandbox,
        &["agent enroll ann", "agent enroll bob", "add work --profile ann", "comment 1 look --review"],
    );
    all(&sandbox, &["schedule add ann --every 24h -- true"]);
    let token = format!(
        "Authorization: Bearer {}",
        sandbox.json(&["claim", "--as", "ann"])["token"].as_str().unwrap()
    );
    all(&sandbox, &["ask which --no-wait --as ann"]);
    let (web, mut refusals) = (Web::start(&sandbox), 0);
    let document = web.get("/openapi.json");
    for (method, path) in operations(&document) {
        let operation = &document["paths"][&path][method.to_lowercase()];
        let Some(callers) = operation["x-callers"].as_array() else { continue };
        let request =
            format!("{method} {}", path.replace("/api/v1", "").replace("{id}", "1").replace("{name}", "ann"));
        for (caller, headers) in
            [("operator", &[][..]), ("agent", &["Drover-As: bob"]), ("run", &[token.as_str()])]
        {
            if !callers.contains(&json!(caller)) {
                let reply = web.call(&request, headers, &body_for(operation));
                assert_eq!({ reply.status }, 403, "{request} as {caller}: {}", reply.text());
                refusals += 1;
            }
        }
    }
    assert!(refusals >= 30, "{refusals}");
}
