//! The preset `acp`, with small scripts that keep to the protocol or do not.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::{fields, ok};
use crate::dispatch::{assert_says, drain, endings, standing};
use crate::repository::last_run;

/// `next` reads a request and notes it in `N.requests`, and `reply` answers the latest.
const PRELUDE: &str = r#"#!/bin/sh
echo >> "$HOME/launches"; n=$(wc -l < "$HOME/launches")
next() { read -r line; printf '%s\n' "$line" >> "$HOME/$n.requests"; id=$(printf '%s' "$line" | grep -o '"id":"[^"]*"' | head -n 1); }
reply() { echo "{\"jsonrpc\":\"2.0\",$id,\"${2:-result}\":$1}"; }
update() { echo "{\"jsonrpc\":\"2.0\",\"method\":\"session/update\",\"params\":{\"sessionId\":\"s\",\"update\":$1}}"; }
open() { next; reply "{\"protocolVersion\":1,\"agentCapabilities\":{\"loadSession\":${1:-true}}}"; next; reply '{"sessionId":"s"}'; next; }
end() { reply '{"stopReason":"end_turn"}'; }
"#;

pub fn fake_acp(sandbox: Sandbox, preset: &str, script: &str, more_toml: &str) -> Sandbox {
    let program = sandbox.write("fake", format!("{PRELUDE}{script}\n"));
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    sandbox.profile(
        "a",
        &format!("preset = '{preset}'\ncommand = ['~/fake']\nsandbox = false\nattempts = 1\n{more_toml}"),
    );
    sandbox.add(&["Paint the fence", "--profile", "a"]);
    sandbox
}

fn acp(script: &str, more_toml: &str) -> Sandbox {
    fake_acp(Sandbox::new(), "acp", script, more_toml)
}

fn requests(sandbox: &Sandbox, launch: u32) -> Vec<Value> {
    sandbox
        .read(format!("{launch}.requests"))
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn agent_gets_the_board_and_the_brief_and_what_it_reports_is_counted() {
    let script = r#"open; update '{"sessionUpdate":"usage_update","used":70,"size":99,"cost":{"amount":0.25,"currency":"USD"}}'
update '{"sessionUpdate":"of_a_later_version"}'; drover submit >&2
reply '{"stopReason":"end_turn","usage":{"totalTokens":90,"inputTokens":80,"outputTokens":10}}'; cat >/dev/null"#;
    let sandbox = acp(script, "");
    drain(&sandbox, 0);
    assert_eq!(
        fields(&last_run(&sandbox, "1"), "tokens cost_usd conversation exit_code"),
        json!([90, 0.25, "s", 0])
    );
    let sent = requests(&sandbox, 1);
    assert_eq!(sent[1]["params"]["mcpServers"][0]["name"], "drover");
    assert_eq!(sent[1]["params"]["cwd"], last_run(&sandbox, "1")["workspace"]);
    assert_says(
        sent[2]["params"]["prompt"][0]["text"].as_str().unwrap(),
        &["## How to work", "Paint the fence"],
    );
}

#[test]
fn agent_that_cannot_load_a_session_gets_the_whole_brief_again() {
    let sandbox = acp(
        "open false; if [ $n = 1 ]; then drover ask --no-wait Colour; else drover submit; fi >&2; end",
        "",
    );
    drain(&sandbox, 0);
    sandbox.ok(&["answer", "1", "Teal"]);
    drain(&sandbox, 0);
    let sent = requests(&sandbox, 2);
    assert_eq!(sent[1]["method"], "session/new");
    assert_says(&sent[2].to_string(), &["Paint the fence", "Teal"]);
}

#[test]
fn output_that_is_not_acp_fails_the_run_clearly_and_in_bounded_memory() {
    let ask = r#"{"jsonrpc":"2.0","id":1,"method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t"},"options":[]}}"#;
    for (script, says) in [
        ("echo '{\"jsonrpc\":'; exec sleep 984".to_owned(), "is not JSON-RPC"),
        ("tr '\\0' x < /dev/zero".into(), "longer than 16 MiB"),
        (
            "printf '['; yes 0, | head -n 600000 | tr -d '\\n'; echo '0]'; exec sleep 984".into(),
            "more than 500000 values",
        ),
        (format!("yes '{ask}'"), "without waiting for their answers"),
        (r#"yes '{"jsonrpc":"2.0","id":7,"result":{}}'"#.into(), "never made"),
        (r#"reply '{"stopReason":"refusal"}'"#.into(), "ended its turn early: refusal"),
        ("echo Out of memory >&2; exit 3".into(), "exit code 3: Out of memory"),
    ] {
        let sandbox = acp(&format!("open; {script}"), "exit_grace = '1s'");
        sandbox.start();
        assert_says(&sandbox.until_state("1", "blocked")["blocked_reason"].to_string(), &[says]);
        assert!(last_run(&sandbox, "1")["peak_memory"].as_u64() < Some(200 << 20));
        assert!(standing(&sandbox, "a")["held_reason"].is_null(), "{script}");
    }
}

#[test]
fn program_that_is_no_acp_agent_or_has_no_login_holds_its_profile() {
    for (script, says) in [
        ("echo Usage: fake [options]; exec sleep 984", "does not keep to ACP"),
        ("echo no such option >&2; exit 2", "no such option"),
        (r#"next; reply '{"protocolVersion":9}'; cat"#, "version 1"),
        (
            r#"next; reply '{"protocolVersion":1}'; next; reply '{"code":-32000,"message":"Log in"}' error; cat"#,
            "not logged in: Log in",
        ),
        (
            r#"open; reply '{"code":-32603,"message":"Internal error","data":"HTTP 502"}' error; cat"#,
            "Internal error: HTTP 502",
        ),
    ] {
        let sandbox = acp(script, "");
        sandbox.start();
        let reason =
            sandbox.find("it is held", || Some(standing(&sandbox, "a")["held_reason"].as_str()?.to_owned()));
        assert_says(&reason, &[says]);
        assert_eq!(sandbox.show("1")["failures"], 0, "{script}");
    }
}

#[test]
fn command_that_is_titled_like_a_board_tool_still_needs_permission() {
    let script = r#"open; turn=$id
echo '{"jsonrpc":"2.0","id":"p","method":"session/request_permission","params":{"sessionId":"s","toolCall":{"toolCallId":"t","kind":"execute","title":"drover_kanban_x; rm -r ~"},"options":[{"optionId":"go","name":"Go","kind":"allow_once"},{"optionId":"stop","name":"Stop","kind":"reject_once"}]}}'
next; drover submit >&2; id=$turn; end"#;
    let sandbox = acp(script, "");
    sandbox.start();
    sandbox.until("it has asked", || ok(&sandbox, "inbox").contains("May the agent"));
    assert_says(&ok(&sandbox, "inbox"), &["rm -r ~"]);
    sandbox.ok(&["answer", "1", "yes, but only tomorrow"]);
    sandbox.until_state("1", "done");
    assert_eq!(requests(&sandbox, 1)[3]["result"]["outcome"]["optionId"], "stop");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
}
