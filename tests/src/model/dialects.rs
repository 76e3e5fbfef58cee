//! A step of the script, as each maker's API would put it.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{Refusal, Response, Step, TOKENS_OUT};

pub(super) const SUB_AGENTS_JOB: &str = "Count the posts";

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
    pub fn reply(self, step: &Step, request: &Value, nth: usize, tokens_in: u64) -> Response {
        let events = match self {
            Self::OpenAi => open_ai(step, request, nth, tokens_in),
            Self::Anthropic => anthropic(step, request, nth, tokens_in),
            Self::Google => google(step, request, tokens_in),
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
            (_, Refusal::Other(status, more, error)) => {
                headers += &format!("retry-after-ms: 1\r\n{more}");
                (status, serde_json::from_str(error).expect("the error is JSON"))
            }
            (Self::OpenAi, Refusal::Login) => {
                (401, json!({ "code": "invalid_api_key", "message": "Wrong key" }))
            }
            (Self::OpenAi, Refusal::RateLimit(wait)) => {
                (429, json!({ "type": "usage_limit_reached", "resets_at": wait.map(|wait| now + wait) }))
            }
            (Self::Anthropic, Refusal::Login) => {
                (401, json!({ "type": "authentication_error", "message": "invalid x-api-key" }))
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

fn open_ai(step: &Step, request: &Value, nth: usize, tokens_in: u64) -> Vec<Value> {
    let call = |namespace: Option<&str>, name: &str, arguments: &Value| {
        let (id, arguments) = (format!("call_{nth}"), arguments.to_string());
        json!({ "type": "function_call", "call_id": id, "namespace": namespace, "name": name, "arguments": arguments })
    };
    let item = match step {
        Step::Board(tool, arguments) => call(Some("mcp__drover"), tool, arguments),
        Step::Shell(script) => {
            call(None, "exec_command", &json!({ "cmd": script, "login": false, "yield_time_ms": 30000 }))
        }
        Step::Delegate(_) => {
            call(Some("multi_agent_v1"), "spawn_agent", &json!({ "message": SUB_AGENTS_JOB }))
        }
        Step::AwaitDelegate => {
            let outputs =
                request["input"].as_array().into_iter().flatten().filter_map(|item| item["output"].as_str());
            let ids = outputs
                .filter_map(|output| serde_json::from_str::<Value>(output).ok()?.get("agent_id").cloned());
            call(Some("multi_agent_v1"), "wait_agent", &json!({ "targets": ids.collect::<Vec<_>>() }))
        }
        Step::Say(text) => {
            json!({ "type": "message", "role": "assistant", "content": [{ "type": "output_text", "text": text }] })
        }
    };
    let usage = json!({ "input_tokens": tokens_in, "output_tokens": TOKENS_OUT, "total_tokens": tokens_in + TOKENS_OUT });
    vec![
        json!({ "type": "response.created", "response": { "id": format!("resp_{nth}") } }),
        json!({ "type": "response.output_item.done", "item": item }),
        json!({ "type": "response.completed", "response": { "id": format!("resp_{nth}"), "usage": usage } }),
    ]
}

/// Two agents speak this, and each has its own names for the tools.
fn anthropic(step: &Step, request: &Value, nth: usize, tokens_in: u64) -> Vec<Value> {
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
        Step::Delegate(_) | Step::AwaitDelegate
            if request["tools"].to_string().contains(r#""name":"Agent""#) =>
        {
            call(
                "agent",
                &json!({ "description": "A job", "prompt": SUB_AGENTS_JOB, "subagent_type": "general-purpose", "run_in_background": false }),
            )
        }
        Step::Delegate(_) | Step::AwaitDelegate => call(
            "task",
            &json!({ "description": "A job", "prompt": SUB_AGENTS_JOB, "subagent_type": "general" }),
        ),
        Step::Say(text) => {
            (json!({ "type": "text", "text": "" }), json!({ "type": "text_delta", "text": text }), "end_turn")
        }
    };
    let message = json!({
        "id": format!("msg_{nth}"), "type": "message", "role": "assistant", "model": request["model"], "content": [],
        "usage": { "input_tokens": tokens_in, "output_tokens": 1 },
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

fn google(step: &Step, request: &Value, tokens_in: u64) -> Vec<Value> {
    let call = |name: &str, arguments: &Value| json!({ "functionCall": { "name": name, "args": arguments } });
    let part = match step {
        Step::Board(tool, arguments) => call(&format!("mcp_drover_{tool}"), arguments),
        Step::Shell(script) => call("run_shell_command", &json!({ "command": script })),
        Step::Delegate(_) | Step::AwaitDelegate => {
            call("invoke_agent", &json!({ "agent_name": "generalist", "prompt": SUB_AGENTS_JOB }))
        }
        Step::Say(text) if request["tools"].to_string().contains(r#""name":"complete_task""#) => {
            call("complete_task", &json!({ "result": { "response": text } }))
        }
        Step::Say(text) => json!({ "text": text }),
    };
    vec![json!({
        "candidates": [{ "content": { "role": "model", "parts": [part] }, "finishReason": "STOP" }],
        "usageMetadata": {
            "promptTokenCount": tokens_in, "candidatesTokenCount": TOKENS_OUT, "totalTokenCount": tokens_in + TOKENS_OUT,
        },
    })]
}
