//! What an agent's output and workspace must not give away, or give it.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{fields, ok};
use crate::dispatch::{assert_says, drain};
use crate::presets::{emit, fake};
use crate::repository::{WORKTREE, last_run, sh, with_repository};

/// The folders opened to Codex's sandbox, from the sandbox's root: at first, and when resumed after `script`.
fn opened(sandbox: Sandbox, toml: &str, script: &str) -> [Vec<String>; 2] {
    let script =
        format!("if [ $n = 1 ]; then drover ask --no-wait Colour; {script}; else drover submit; fi >&2");
    let sandbox = fake(sandbox, "codex", &script, toml);
    drain(&sandbox, 0);
    sandbox.ok(&["answer", "1", "Teal"]);
    drain(&sandbox, 0);
    let option = format!("--add-dir={}/", sh(&sandbox, "pwd -P"));
    ["1.args", "2.args"].map(|file| {
        let args = sandbox.read(file);
        args.lines()
            .filter(|word| word.starts_with("--add-dir"))
            .map(|word| word.replace(&option, ""))
            .collect()
    })
}

#[test]
fn workspace_that_points_at_another_repository_does_not_open_it_to_the_sandbox() {
    for script in [
        "echo \"gitdir: $HOME/repo/.git\" > .git",
        "ln -s $HOME/repo/.git .git",
        "git init -q; echo $HOME/repo/.git > .git/commondir",
        "git -C $HOME/repo worktree add -q ../theirs; cp $HOME/theirs/.git .git",
    ] {
        let [_, resumed] = opened(with_repository(), "", script);
        assert!(resumed.iter().all(|folder| folder.starts_with("home/work/")), "{script}: {resumed:?}");
    }
}

#[test]
fn checkout_worktree_and_submodule_open_their_own_git_folders() {
    let [first, resumed] = opened(with_repository(), WORKTREE, "true");
    assert!(first[0] == "repo/.git" && first[1].starts_with("repo/.git/worktrees/"), "{first:?}");
    assert_eq!(resumed, first);
    for (dir, folder) in [("repo", "repo/.git"), ("outer/inner", "outer/.git/modules/inner")] {
        let sandbox = with_repository();
        sh(
            &sandbox,
            "git init -q outer; cd outer; git -c protocol.file.allow=always submodule -q add \"$HOME/repo\" inner",
        );
        assert_eq!(opened(sandbox, &format!("workspace = 'dir'\ndir = '~/{dir}'"), "true"), [[folder; 2]; 2]);
    }
}

#[test]
fn agents_token_reaches_neither_its_log_nor_the_board() {
    let script = r#"echo $DROVER_TOKEN > $HOME/token
echo '{"type":"text","text":"out '$DROVER_TOKEN'"}'; echo "err $DROVER_TOKEN" >&2
drover mcp --token-file $DROVER_AUTH_FILE >/dev/null <<END
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"kanban_comment","arguments":{"body":"said $DROVER_TOKEN"}}}
END
exit 1"#;
    let sandbox = fake(Sandbox::new(), "hermes", script, "attempts = 1");
    drain(&sandbox, 1);
    let printed = ["logs 1", "show 1 --json", "brief 1", "events"].map(|line| ok(&sandbox, line)).concat();
    assert_says(&printed, &["out ***", "err ***", "said ***"]);
    assert!(!printed.contains(sandbox.read("token").trim()), "{printed}");
}

#[test]
fn readable_log_does_not_put_a_secrets_fragments_together() {
    let fragments =
        ["key sk-abc", "def end\n", "sk-a"].map(|text| emit(json!({ "type": "text", "text": text })));
    let script = fragments.concat() + "drover submit >/dev/null";
    let sandbox = fake(Sandbox::new(), "hermes", &script, "env.OPENAI_API_KEY = 'sk-abcdef'");
    drain(&sandbox, 0);
    assert_eq!(ok(&sandbox, "logs 1 --readable").lines().collect::<Vec<_>>(), ["key *** end", "sk-a"]);
    let timed = ok(&sandbox, "logs 1 --readable --timestamps");
    let told: Vec<_> = timed.lines().filter_map(|line| Some(line.split_once(' ')?.1)).collect();
    assert_eq!(told, ["key *** end", "sk-a"]);
}

/// The text of `field` in each event of task 1's log.
fn logged(sandbox: &Sandbox, field: &str) -> Vec<String> {
    let events = ok(sandbox, "logs 1");
    let events = events.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    events.filter_map(|event| Some(event.pointer(field)?.as_str()?.to_owned())).collect()
}

#[test]
fn secret_streamed_in_fragments_is_in_no_event_and_a_near_miss_is_whole() {
    let secret = "sk-\"é/0123456789";
    let letters: Vec<String> = secret.chars().map(String::from).collect();
    let mut texts = vec!["key sk-", "", "\"é/01234", "56789 and ", "sk-\"", "é/012345", "6 is not, but "];
    texts.extend(letters.iter().map(String::as_str).chain([" is"]));
    let script: String = texts.iter().map(|text| emit(json!({ "type": "text", "text": text }))).collect();
    let toml = format!("attempts = 1\nenv.OPENAI_API_KEY = '{secret}'");
    let sandbox = fake(Sandbox::new(), "hermes", &(script + "exit 1"), &toml);
    drain(&sandbox, 1);
    let told = "key *** and sk-\"é/0123456 is not, but *** is";
    assert_eq!(
        (logged(&sandbox, "/text").len(), logged(&sandbox, "/text").concat()),
        (texts.len(), told.into())
    );
    assert!(ok(&sandbox, "show 1").contains(told));
}

#[test]
fn fragments_are_masked_in_events_that_no_rule_knows_and_across_other_events() {
    let delta = |text: &str| emit(json!({ "type": "novel", "delta": { "text": text } }));
    let other = emit(json!({ "type": "ping" }));
    let script = [
        delta("a hunter"),
        delta("2-swordfish b"),
        delta(" hunter2-sword"),
        other,
        delta("fish c hunter2-swordf"),
    ];
    let toml = "attempts = 1\nenv.OPENAI_API_KEY = 'hunter2-swordfish'";
    let sandbox = fake(Sandbox::new(), "hermes", &(script.concat() + "exit 1"), toml);
    drain(&sandbox, 1);
    assert_eq!(logged(&sandbox, "/delta/text"), ["a ***", " b", " ***", "*** c ***"]);
    let shown = ok(&sandbox, "show 1 --json");
    assert!(shown.contains("novel") && !shown.contains("hunter") && !shown.contains("fish"), "{shown}");
}

#[test]
fn event_with_a_flood_of_values_is_skipped_and_one_with_a_long_text_is_read() {
    let event = |tokens: u32, content: serde_json::Value| json!({ "type": "assistant", "message": { "usage": { "input_tokens": tokens }, "content": content } });
    let sandbox = Sandbox::new();
    let (flood, long) = (event(100, json!(vec![0; 60_000])), event(7, json!("\\\",[".repeat(60_000))));
    sandbox.write("events", format!("{flood}\n{long}\n"));
    let sandbox = fake(sandbox, "claude", "cat $HOME/events; drover submit >/dev/null", "");
    drain(&sandbox, 0);
    assert_eq!(fields(&last_run(&sandbox, "1"), "state tokens"), json!(["submitted", 7]));
    assert_eq!(ok(&sandbox, "logs 1").matches("has more than 50000 values").count(), 1);
}
