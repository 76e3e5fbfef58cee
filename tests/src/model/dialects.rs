//! A step of the script, as each maker's API would put it.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Refusal, Response, Step, TOKENS_IN, TOKENS_OUT};

#[derive(Clone, Copy)]
pub(super) enum Dialect {
    OpenAi,
    Anthropic,
    Google,
}

impl Dialect {
    pub fn of(request: &str) -> Option<Self> {
        let path = request.strip_prefix("POST ")?.split(['?', ' ']).next()?;
        let known = [
            ("/responses", Self::OpenAi),
            ("/messages", Self::Anthropic),
            (":streamGenerateContent", Self::Google),
        ];
        known
            .into_iter()
            .find(|(end, _)| path.starts_with('/') && path.ends_with(end))
            .map(|(_, dialect)| dialect)
    }

    /// The `nth` reply, as server-sent events.
    pub fn reply(self, step: &Step, request: &Value, nth: usize) -> Response {
        let events = match self {
            Self::OpenAi => open_ai(step, nth),
            Self::Anthropic => anthropic(step, request, nth),
            Self::Google => google(step),
        };
        let framed = |event: &Value| {
            let name = event["type"].as_str().map(|name| format!("event: {name}\n"));
            format!("{}data: {event}\n\n", name.unwrap_or_default())
        };
        let headers = "content-type: text/event-stream\r\n".into();
        Response { status: 200, headers, body: events.iter().map(framed).collect() }
    }

    pub fn refusal(self, refusal: Refusal) -> Response {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("it is after 1970").as_secs();
        let mut headers = "content-type: application/json\r\n".to_owned();
        let (status, error) = match (self, refusal) {
            (Self::OpenAi, Refusal::Login) => {
                (401, json!({ "code": "invalid_api_key", "message": "Wrong key" }))
            }
            (Self::OpenAi, Refusal::RateLimit(wait)) => {
                (429, json!({ "type": "usage_limit_reached", "resets_at": wait.map(|wait| now + wait) }))
            }
            (Self::Anthropic, Refusal::Login) => {
                (401, json!({ "type": "authentication_error", "message": "Wrong key" }))
            }
            (Self::Anthropic, Refusal::RateLimit(wait)) => {
                headers.extend(wait.map(|wait| {
                    let limit = "anthropic-ratelimit-unified";
                    let claim = format!("{limit}-representative-claim: five_hour");
                    format!(
                        "{limit}-status: rejected\r\n{limit}-reset: {}\r\n{claim}\r\nretry-after: {wait}\r\n",
                        now + wait
                    )
                }));
                // This hurries opencode through the retries that it cannot be told to skip.
                headers.extend(wait.is_none().then_some("retry-after-ms: 1\r\n"));
                (429, json!({ "type": "rate_limit_error", "message": "Slow down" }))
            }
            (Self::Google, Refusal::Login) => {
                (400, json!({ "code": 400, "status": "INVALID_ARGUMENT", "message": "API key not valid." }))
            }
            (Self::Google, Refusal::RateLimit(wait)) => {
                let kind = |name: &str| format!("type.googleapis.com/google.rpc.{name}");
                let detail = match wait {
                    Some(wait) => json!({ "@type": kind("RetryInfo"), "retryDelay": format!("{wait}.5s") }),
                    None => json!({ "@type": kind("QuotaFailure"), "violations": [{ "quotaId": "PerDay" }] }),
                };
                (429, json!({ "code": 429, "message": "Slow down.", "details": [detail] }))
            }
        };
        Response { status, headers, body: json!({ "type": "error", "error": error }).to_string() }
    }
}

fn open_ai(step: &Step, nth: usize) -> Vec<Value> {
    let call = |namespace: Option<&str>, name: &str, arguments: &Value| {
        let (id, arguments) = (format!("call_{nth}"), arguments.to_string());
        json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": arguments })
    };
    let item = match step {
        Step::Board(tool, arguments) => call(Some("mcp__drover"), tool, arguments),
        Step::Shell(script) => {
            call(None, "exec_command", &json!({ "cmd": script, "login": false, "yield_time_ms": 30000 }))
        }
        Step::Say(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
    };
    let usage = json!({ "input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT, "total_tokens": TOKENS_IN + TOKENS_OUT });
    vec![
        json!({ "type": "response.created", "response": { "id": format!("resp_{nth}") } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": format!("resp_{nth}"), "usage": usage } }),
    ]
}

/// Two agents speak this, and each has its own names for the tools.
fn anthropic(step: &Step, request: &Value, nth: usize) -> Vec<Value> {
    let call = |tool: &str, input: &Value| {
        let mut offered =
            request["tools"].as_array().into_iter().flatten().filter_map(|tool| tool["name"].as_str());
        let name = offered.find(|name| name.to_lowercase().ends_with(tool)).unwrap_or(tool);
        let block = json!({ "type": "tool_use", "id": format!("toolu_{nth}"), "name": name, "input": {} });
        (block, json!({ "type": "input_json_delta", "partial_json": input.to_string() }), "tool_use")
    };
    let (block, delta, stop) = match step {
        Step::Board(tool, arguments) => call(tool, arguments),
        Step::Shell(script) => call("bash", &json!({ "command": script, "description": "A step" })),
        Step::Say(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
    };
    let message = json!({
        "id": format!("msg_{nth}"), "type": "message", "role": "assistant", "model": request["model"], "content": [],
        "usage": { "input_tokens": TOKENS_IN, "output_tokens": 1 },
    });
    vec![
        json!({ "type": "message_start", "message": message }),
        json!({ "type": "content_block_start", "index": 0, "content_block": block }),
        json!({ "type": "content_block_delta", "index": 0, "delta": delta }),
        json!({ "type": "content_block_stop", "index": 0 }),
        json!({ "type": "message_delta", "delta": { "stop_reason": stop }, "usage": { "output_tokens": TOKENS_OUT } }),
        json!({ "type": "message_stop" }),
    ]
}

fn google(step: &Step) -> Vec<Value> {
    let call = |name: &str, arguments: &Value| json!({ "functionCall": { "name": name, "args": arguments } });
    let part = match step {
        Step::Board(tool, arguments) => call(&format!("mcp_drover_{tool}"), arguments),
        Step::Shell(script) => call("run_shell_command", &json!({ "command": script })),
        Step::Say(text) => json!({ "text": text }),
    };
    vec![json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": TOKENS_IN, "candidatesTokenCount": TOKENS_OUT, "totalTokenCount": TOKENS_IN + TOKENS_OUT,
        },
    })]
}
