//! Presets and agents' events, with small scripts in the agents' places.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use board::{Span, Time};
use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::acp::fake_acp;
use crate::crew::{fields, get, ok};
use crate::dispatch::{assert_says, drain, endings, standing};
use crate::repository::{WORKTREE, last_run, sh, with_repository};

/// Notes its arguments and its stdin in `N.args` and `N.stdin`, for its Nth launch.
const PRELUDE: &str = r#"#!/bin/sh
echo >> "$HOME/launches"; n=$(wc -l < "$HOME/launches")
printf '%s\n' "$@" > "$HOME/$n.args"; cat > "$HOME/$n.stdin"
await() { until [ -e "$HOME/$1" ]; do sleep 0.02; done; }
"#;

/// Gives the profile `a` a script for the agent of `preset`, and publishes a task for it. It is not confined, so that it can note what it got.
pub fn fake(sandbox: Sandbox, preset: &str, script: &str, more_toml: &str) -> Sandbox {
    let program = sandbox.write("fake", format!("{PRELUDE}{script}\n"));
    fs::set_permissions(program, Permissions::from_mode(0o755)).unwrap();
    sandbox.profile(
        "a",
        &format!("preset = '{preset}'\ncommand = ['~/fake']\nsandbox = false\nbackoff = 0\n{more_toml}"),
    );
    sandbox.add(&["Paint the fence", "--profile", "a"]);
    sandbox
}

/// A line of a script that prints `event`.
pub fn emit(event: Value) -> String {
    format!("printf '%s\\n' '{event}'\n")
}

fn codex_says(text: &str) -> String {
    emit(json!({ "type": "item.completed", "item": { "type": "agent_message", "text": text } }))
}

#[test]
fn printed_preset_is_a_profile_that_does_what_naming_it_does() {
    let sandbox = Sandbox::new();
    let presets = get(&sandbox, "preset");
    assert_eq!(presets.as_array().unwrap().len(), 6);
    for name in presets.as_array().unwrap().iter().map(|preset| preset["name"].as_str().unwrap()) {
        let described = |toml: &str| {
            sandbox
                .profile("a", &format!("{}{toml}", if name == "acp" { "command = ['acp']\n" } else { "" }));
            get(&sandbox, "profiles --check")[0].clone()
        };
        let named = described(&format!("preset = '{name}'"));
        assert_eq!(described(&sandbox.ok(&["preset", name])), named);
        assert_eq!(
            fields(&named, "command require_submit renew_on lease"),
            json!([[name], true, "heartbeat", "1h"])
        );
    }
    assert_says(&sandbox.refused(&["preset", "codx"], 2, "invalid_input"), &["codex"]);
}

#[test]
fn faulty_agent_profile_is_refused_with_its_line_and_a_remedy() {
    let sandbox = Sandbox::new();
    for (toml, says) in [
        ("preset = 'codx'", "`codex`"),
        ("preset = 'codex'\nmodel = '--yolo'", "line 2: `--yolo` is not a model"),
        ("command = ['x']\nmodel = 'm'", "needs an agent's `preset`"),
        ("preset = 'codex'\ncommand = 'codex'", "is an array"),
        ("preset = 'gemini'\nenv.GEMINI_CLI_HOME = '/x'", "[agent.env]"),
        ("preset = 'codex'\n[agent]\narguments = ['{{modle}}']", "line 3: unknown placeholder `modle`"),
        ("preset = 'codex'\n[agent]\narguments = ['{{model']", "has no `}}`"),
        ("preset = 'codex'\n[agent.files]\n'../x' = ''", "memory folder"),
        ("preset = 'codex'\n[[agent.events]]\nmeans = 'sad'", "line 3"),
        ("preset = 'codex'\n[[agent.events]]\ncontains.error.status = 429", "429 is not text"),
        ("preset = 'codex'\n[agent]\nexit_codes.rate_limited = [429]", "line 3: no program exits with 429"),
        ("preset = 'codex'\nbudget = 5", "run.usd = 5"),
        ("preset = 'shell'\n[agent]", "cannot be an agent"),
        ("preset = 'acp'", "needs the agent's `command`"),
        ("preset = 'codex'\nmodel = []", "a list of them"),
        ("preset = 'codex'\nbudget.run.usd = 1", "or its `prices`"),
        ("preset = 'claude'\nprices.m = { input = 1, output = 2 }", "gives no cost"),
        ("preset = 'codex'\nprices.m = { input = 1 }", "output"),
        ("preset = 'hermes'\nbudget.run.tokens = 9", "a `timeout` too"),
        ("preset = 'acp'\ncommand = ['x']\nbudget.day.usd = 9", "a `timeout` too"),
        ("preset = 'codex'\n[agent.usage]\nfrom = 'sqlite'", "`path` and `query`"),
    ] {
        sandbox.profile("a", toml);
        assert_says(&sandbox.refused(&["profiles", "--check"], 2, "invalid_settings"), &[says]);
    }
}

#[test]
fn missing_agent_holds_its_profile() {
    let sandbox = Sandbox::new();
    sandbox.profile("a", "preset = 'codex'\ncommand = ['~/codex']");
    sandbox.add(&["t", "--profile", "a"]);
    drain(&sandbox, 1);
    assert_says(&standing(&sandbox, "a")["held_reason"].to_string(), &["codex", "no such file"]);
}

#[test]
fn paths_and_settings_reach_the_agent_whole_whatever_they_hold() {
    let toml = "model = 'a b $(c) {{home}}'\nargs = ['--max-turns', '{{home}}; x']";
    let sandbox = fake(Sandbox::with_home("a \"b\" \\ {{model}} é"), "claude", "drover submit", toml);
    drain(&sandbox, 0);
    let args = sandbox.read("1.args");
    assert_says(&args, &["\n--model=a b $(c) {{home}}\n", "\n--max-turns\n{{home}}; x\n"]);
    let config = args.lines().find_map(|line| line.strip_prefix("--mcp-config=")).unwrap();
    let server = &serde_json::from_str::<Value>(config).unwrap()["mcpServers"]["drover"];
    assert_eq!(server["args"][1], json!(sandbox.home));
    assert_eq!(
        fs::canonicalize(server["command"].as_str().unwrap()).unwrap(),
        sandbox.binary.canonicalize().unwrap()
    );
    assert!(!args.contains("Paint") && !args.contains("--resume"), "{args}");
    assert_says(
        &sandbox.read("1.stdin"),
        &["## How to work", "kanban_complete", "# Task 1: Paint the fence"],
    );
}

#[test]
fn agents_settings_file_keeps_what_it_held_and_stays_out_of_the_workspace() {
    let script = "open; cp $GEMINI_CLI_HOME/.gemini/settings.json $HOME/seen; drover submit >&2; end";
    let sandbox = fake_acp(with_repository(), "gemini", script, WORKTREE);
    let settings = sandbox.write("home/memory/a/gemini/.gemini/settings.json", "{ // mine");
    drain(&sandbox, 1);
    assert_says(&standing(&sandbox, "a")["held_reason"].to_string(), &["settings.json", "not plain JSON"]);
    sandbox.write(settings, r#"{"mcpServers": {"mine": {"command": "x"}}}"#);
    sandbox.ok(&["resume", "a"]);
    drain(&sandbox, 0);
    assert_says(&sandbox.read("seen"), &["\"mine\"", "\"privacy\""]);
    assert_eq!(sh(&sandbox, "git -C home/work/* status --porcelain --ignored"), "");
}

#[test]
fn parked_run_resumes_its_conversation_a_retry_does_not_and_nothing_is_counted_twice() {
    let turn = |id: &str, tokens: u32| {
        emit(json!({ "type": "thread.started", "thread_id": id }))
            + &emit(
                json!({ "type": "turn.completed", "usage": { "input_tokens": tokens, "output_tokens": 5 } }),
            )
    };
    let script = format!(
        "case $n in\n1) drover ask --no-wait 'Which colour?' >&2\n{};;\n2) {}{};;\n3) {}drover submit;;\nesac",
        turn("first", 100),
        codex_says("I forgot to\nhand it in"),
        turn("first", 300),
        turn("second", 50),
    );
    let sandbox = fake(Sandbox::new(), "codex", &script, "");
    drain(&sandbox, 0);
    sandbox.ok(&["answer", "1", "Teal"]);
    drain(&sandbox, 0);
    assert!(sandbox.read("2.args").ends_with("resume\nfirst\n-\n"));
    let (resumption, retry) = (sandbox.read("2.stdin"), sandbox.read("3.stdin"));
    assert!(resumption.contains("Teal") && !resumption.contains("How to work"), "{resumption}");
    assert!(!sandbox.read("3.args").contains("resume") && !retry.contains('{'), "{retry}");
    assert_says(
        &retry,
        &["How to work", "did not call `kanban_complete`", "Teal", "    I forgot to\n    hand it in\n"],
    );
    assert_eq!(endings(&sandbox, "1"), ["failed/no_result", "submitted"]);
    let runs = &sandbox.show("1")["runs"];
    assert_eq!([&runs[0]["tokens"], &runs[1]["tokens"]], [305, 55]);
}

#[test]
fn conversation_id_that_could_be_an_option_is_not_used() {
    let started = emit(json!({ "type": "thread.started", "thread_id": "--last" }));
    let script =
        format!("{started}if [ $n = 1 ]; then drover ask --no-wait Colour; else drover submit; fi >&2");
    let sandbox = fake(Sandbox::new(), "codex", &script, "");
    drain(&sandbox, 0);
    sandbox.ok(&["answer", "1", "Teal"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.read("2.args").lines().filter(|word| ["resume", "--last"].contains(word)).count(), 0);
    assert_says(&sandbox.read("2.stdin"), &["Paint the fence", "Teal"]);
}

#[test]
fn spending_is_counted_while_the_agent_runs_and_stops_it_at_its_budget() {
    let reply = |id: &str| {
        emit(json!({ "type": "assistant", "message": { "id": id, "usage": { "input_tokens": 400 } } }))
    };
    let script = format!("{0}{1}{0}await more\n{2}await never", reply("a"), reply("b"), reply("c"));
    let sandbox = fake(Sandbox::new(), "claude", &script, "budget.run.tokens = 1000");
    let daemon = sandbox.start();
    sandbox.until("two replies are counted", || sandbox.show("1")["tokens"] == 800);
    // The keeper goes on listening with no daemon, and tells the next one.
    sandbox.kill(daemon);
    sandbox.write("more", "");
    sandbox.until("the third is written", || ok(&sandbox, "logs 1").contains("\"c\""));
    sandbox.start();
    assert_says(
        &sandbox.until_state("1", "blocked")["blocked_reason"].to_string(),
        &["1200 tokens, past its budget"],
    );
}

#[test]
fn flood_of_usage_is_counted_in_full_with_few_writes() {
    let step = json!({ "type": "step_finish", "part": { "tokens": { "input": 3 }, "cost": 0.001 } });
    let sandbox =
        fake(Sandbox::new(), "opencode", &format!("yes '{step}' | head -n 20000; drover submit >&2"), "");
    drain(&sandbox, 0);
    assert_eq!(fields(&last_run(&sandbox, "1"), "tokens cost_usd"), json!([60000, 20.0]));
    assert!(sandbox.events().len() < 150);
}

#[test]
fn malformed_and_oversized_lines_are_skipped_with_a_note_and_the_rest_is_read() {
    let script = r#"printf '{"type":\n\377\000\n[1]\n\n'
head -c 9000000 /dev/zero | tr '\0' x; echo
head -c 100000 /dev/zero | tr '\0' '['; echo
echo '{"type":"turn.completed","usage":{"input_tokens":-1,"output_tokens":"many"}}'
echo '{"type":"turn.completed","usage":null}'; seq 20
drover submit >/dev/null
printf '{"type":"turn.completed","usage":{"input_tokens":7}}'"#;
    let sandbox = fake(Sandbox::new(), "codex", script, "");
    drain(&sandbox, 0);
    assert_eq!(fields(&last_run(&sandbox, "1"), "state tokens"), json!(["submitted", 7]));
    let log = ok(&sandbox, "logs 1");
    assert_eq!(log.matches("\n[drover: a line of stdout ").count(), 10);
    assert_says(
        &log,
        &["[1]\n[drover: a line of stdout is not a JSON object", "longer than 4 MiB", "in all, 25 lines"],
    );
    let told = ok(&sandbox, "logs 1 --readable");
    assert!(told.len() < 200_000 && !told.contains('\0'));
}

#[test]
fn secret_in_an_event_is_masked_however_json_spells_it() {
    let secret = "s3cret\"quoted\\key";
    let failed = emit(json!({ "type": "turn.failed", "error": { "message": format!("bad {secret}") } }));
    let toml = format!("attempts = 1\nenv.OPENAI_API_KEY = '{secret}'");
    let sandbox = fake(Sandbox::new(), "codex", &format!("{}{failed}exit 1", codex_says(secret)), &toml);
    drain(&sandbox, 1);
    for line in ["logs 1", "logs 1 --readable", "show 1", "brief 1", "events"] {
        let printed = ok(&sandbox, line);
        assert!(printed.contains("bad ***") && !printed.contains("s3cret"), "{line}: {printed}");
    }
}

#[test]
fn only_an_agents_own_last_error_holds_its_profile() {
    let failed = |message: &str| emit(json!({ "type": "turn.failed", "error": { "message": message } }));
    let limited = failed("429 Too Many Requests");
    for (preset, script, ending) in [
        ("codex", codex_says("429 Too Many Requests, 401 Unauthorized") + "exit 1", "failed/exit"),
        ("codex", limited.clone() + &emit(json!({ "type": "turn.completed" })), "failed/no_result"),
        ("codex", limited, "released/rate_limited"),
        ("codex", failed("Quota exceeded. Check your plan and billing details."), "released/rate_limited"),
        ("codex", failed("Disk quota exceeded (os error 122)"), "released/provider"),
        ("codex", failed("Codex ran out of room in the context window"), "failed/exit"),
        ("gemini", "exit 247".into(), "released/provider"),
        (
            "hermes",
            emit(json!({ "type": "result", "exit_code": 1, "error": "HTTP 503" })),
            "released/provider",
        ),
        (
            "hermes",
            emit(json!({ "type": "result", "exit_code": 1, "error": "credentials or agent init failed" })),
            "failed/spawn",
        ),
        ("gemini", "exit 173".into(), "released/rate_limited"),
        (
            "claude",
            emit(json!({ "type": "result", "is_error": true, "result": "Credit balance is too low" })),
            "released/rate_limited",
        ),
        ("claude", emit(json!({ "type": "result", "subtype": "success", "is_error": true })), "failed/exit"),
        (
            "hermes",
            emit(json!({ "type": "result", "exit_code": 1, "error": "HTTP 429" })),
            "released/rate_limited",
        ),
    ] {
        let sandbox = match preset {
            "gemini" => fake_acp(Sandbox::new(), preset, &script, ""),
            _ => fake(Sandbox::new(), preset, &script, "attempts = 1"),
        };
        sandbox.start();
        sandbox.until("it has exited", || !sandbox.show("1")["runs"][0]["exit_code"].is_null());
        assert_eq!(endings(&sandbox, "1"), [ending], "{script}");
        assert_eq!(
            standing(&sandbox, "a")["held_reason"].is_null(),
            ["failed/exit", "failed/no_result"].contains(&ending),
            "{script}"
        );
    }
}

/// Each error of Codex's that holds a profile, as the end of a script, with the reason for the hold.
fn outages() -> [(String, &'static str); 2] {
    [("429 Too Many Requests", "rate-limited"), ("401 Unauthorized", "not logged in")].map(
        |(message, reason)| {
            (emit(json!({ "type": "turn.failed", "error": { "message": message } })) + "exit 1", reason)
        },
    )
}

fn hold_reason(sandbox: &Sandbox) -> String {
    sandbox.find("it is held", || Some(standing(sandbox, "a")["held_reason"].as_str()?.to_owned()))
}

#[test]
fn question_and_conversation_outlast_an_outage_that_follows_the_asking() {
    for (outage, reason) in outages() {
        let started = emit(json!({ "type": "thread.started", "thread_id": "first" }));
        let script =
            format!("{started}[ $n = 1 ] || exec drover submit\ndrover ask --no-wait Colour >&2\n{outage}");
        let sandbox = fake(Sandbox::new(), "codex", &script, "");
        sandbox.start();
        assert_says(&hold_reason(&sandbox), &[reason]);
        assert_eq!(last_run(&sandbox, "1")["parked"], true);
        sandbox.ok(&["answer", "1", "Teal"]);
        assert_says(&ok(&sandbox, "why 1"), &[reason]);
        sandbox.ok(&["resume", "a"]);
        sandbox.until_state("1", "done");
        assert_eq!(endings(&sandbox, "1"), ["submitted"]);
        assert!(sandbox.read("2.args").ends_with("resume\nfirst\n-\n"));
    }
}

#[test]
fn outage_after_the_result_holds_the_profile_and_the_result_is_still_checked() {
    for (outage, reason) in outages() {
        let sandbox =
            fake(Sandbox::new(), "codex", &format!("drover submit >&2\n{outage}"), "verify = 'true'");
        sandbox.start();
        sandbox.until_state("1", "done");
        assert_says(&hold_reason(&sandbox), &[reason]);
        assert_eq!(last_run(&sandbox, "1")["verified"], true);
    }
}

#[test]
fn profiles_exit_codes_add_to_its_presets_and_outrank_them() {
    for (codes, code, ending) in [
        ("rate_limited = [9]", 9, "released/rate_limited"),
        ("rate_limited = [9]", 173, "released/rate_limited"),
        ("failed = [173]", 173, "failed/exit"),
    ] {
        let toml = format!("agent.exit_codes.{codes}");
        let sandbox = fake_acp(Sandbox::new(), "gemini", &format!("exit {code}"), &toml);
        sandbox.start();
        sandbox.until("it has exited", || !sandbox.show("1")["runs"][0]["exit_code"].is_null());
        assert_eq!(endings(&sandbox, "1"), [ending], "{codes}, {code}");
    }
}

#[test]
fn tiny_cost_is_not_shown_as_nothing() {
    let step = emit(json!({ "type": "step_finish", "part": { "cost": 0.00004 } }));
    let sandbox = fake(Sandbox::new(), "opencode", &format!("{step}drover submit >&2"), "");
    drain(&sandbox, 0);
    assert_says(&ok(&sandbox, "show 1"), &["$0.000040"]);
}

#[test]
fn reset_time_is_read_in_the_agents_own_zone() {
    // GNU date writes it as Codex does, five and a half hours east of the daemon.
    let script = r#"at=$(LC_ALL=C date -d '+2 days' '+%b %-dth, %Y %-I:%M %p')
echo '{"type":"turn.failed","error":{"message":"You have hit your usage limit. Try again at '"$at"'."}}'"#;
    let (sandbox, began) = (fake(Sandbox::new(), "codex", script, "env.TZ = 'IST-5:30'"), Time::now());
    sandbox.start();
    let until: Time =
        sandbox.find("it is held", || standing(&sandbox, "a")["held_until"].as_str()?.parse().ok());
    assert!((began..Time::now() + Span::minutes(1)).contains(&(until - Span::hours(48))), "{until}");
}

#[test]
fn readable_log_joins_fragments_keeps_other_output_and_spells_out_controls() {
    let events = [
        json!({ "type": "system", "subtype": "init", "model": "m", "session_id": "s1" }),
        json!({ "type": "text", "text": "Let me " }),
        json!({ "type": "text", "text": "look\u{1b}[2J." }),
        json!({ "type": "tool_use", "name": "terminal", "input": { "command": "ls" } }),
        json!({ "type": "novel" }),
        json!({ "type": "result", "exit_code": 0, "tokens": { "total": 9 } }),
    ];
    let sandbox =
        fake(Sandbox::new(), "hermes", &(events.map(emit).concat() + "drover submit >/dev/null"), "");
    drain(&sandbox, 0);
    let lines = [
        "[conversation s1, with m]",
        "Let me look\\u{1b}[2J.",
        "> terminal {\"command\":\"ls\"}",
        "{\"type\":\"novel\"}",
        "[finished: 9 tokens]",
    ];
    assert_eq!(ok(&sandbox, "logs 1 --readable --follow").lines().collect::<Vec<_>>(), lines);
    let timed = ok(&sandbox, "logs 1 --readable --json");
    let timed: Vec<Value> = timed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(
        timed.iter().filter(|line| line["at"].is_string()).map(|line| &line["text"]).collect::<Vec<_>>(),
        lines
    );
}
