//! Publishing tasks, one at a time and from files.

use std::process::Stdio;

use drover_tests::{Outcome, Sandbox};
use serde_json::{Value, json};

use crate::dispatch::{assert_says, drain, each};

pub const LINES: &str = r#"{"title":"Café","command":["echo","hi"],"after":["b"],"labels":["x"]}
{"name":"b","title":"Second","command":"echo b","priority":5}
"#;
pub const TOML: &str = "[[task]]\ntitle = 'Café'\ncommand = ['echo', 'hi']\nafter = ['b']\nlabels = ['x']\n\n\
                    [[task]]\nname = 'b'\ntitle = 'Second'\ncommand = 'echo b'\npriority = 5\n";

/// Checks that a file gives the two tasks of the samples.
#[track_caller]
pub fn assert_reads(name: &str, content: impl AsRef<[u8]>) {
    let sandbox = Sandbox::new();
    sandbox.write(name, &content);
    let added = sandbox.feed(&["add", "--from", name], content.as_ref());
    assert_eq!(added.stdout, "1\n2\n", "{added:?}");
    let tasks = sandbox.json(&["list"]);
    assert_eq!(
        json!(["title", "command", "after", "labels", "priority", "state"].map(|field| each(&tasks, field))),
        json!([
            ["Café", "Second"],
            [["echo", "hi"], ["/bin/sh", "-c", "echo b"]],
            [[2], []],
            [["x"], []],
            [0, 5],
            ["waiting", "ready"]
        ])
    );
}

/// Checks that a file is refused, and that nothing of it is left.
#[track_caller]
pub fn assert_refuses(content: &str, exit: i32, code: &str, parts: &[&str]) {
    let sandbox = Sandbox::new();
    sandbox.write("plan", content);
    assert_says(&sandbox.refused(&["add", "--from", "plan"], exit, code), parts);
    assert_eq!(sandbox.json(&["list", "--all"]), json!([]));
    assert_eq!(sandbox.ok(&["events"]), "");
}

#[test]
fn add_prints_the_id_alone_and_says_on_stderr_that_no_daemon_runs() {
    let added = Sandbox::new().run(&["add", "--", "true"]);
    assert_eq!((added.code, added.stdout.as_str()), (0, "1\n"));
    assert_says(&added.stderr, &["drover start"]);
}

#[test]
fn arguments_reach_the_program_untouched_and_only_sh_has_a_shell() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "printf", "[%s]", "a b", "$HOME", "", "*", "--json"]);
    sandbox.add(&["--sh", "echo abc | tr b -"]);
    drain(&sandbox, 0);
    assert_eq!(sandbox.ok(&["logs", "1"]), "[a b][$HOME][][*][--json]");
    assert_eq!(sandbox.ok(&["logs", "2"]), "a-c\n");
}

#[test]
fn like_copies_a_task_without_its_prerequisites_or_start_time() {
    let sandbox = Sandbox::new();
    sandbox.add(&["first"]);
    sandbox.add(&["model", "--body", "B", "--label", "l", "--after", "1", "--at", "+1h", "--", "true"]);
    let copy = sandbox.json(&["add", "--like", "2", "--priority", "7"]);
    assert_eq!(
        json!(
            ["title", "body", "labels", "command", "after", "not_before", "priority"]
                .map(|field| &copy[field])
        ),
        json!(["model", "B", ["l"], ["true"], [], null, 7])
    );
}

#[test]
fn start_time_may_be_utc_offset_or_local() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("TZ".into(), "EST5".into()));
    for at in ["2099-01-31T14:00:00Z", "2099-01-31T15:00:00+01:00", "2099-01-31 09:00"] {
        assert_eq!(sandbox.json(&["add", "t", "--at", at])["not_before"], "2099-01-31T14:00:00.000Z", "{at}");
    }
}

#[test]
fn durations_are_read_in_every_promised_form() {
    let sandbox = Sandbox::new();
    let read = |text| sandbox.json(&["add", "t", "--timeout", text])["timeout"].clone();
    for (one, other) in [("90", "1m30s"), ("2 hours", "120m"), ("1h30m", "5400s"), ("2000ms", "2")] {
        assert!(read(one) != Value::Null && read(one) == read(other), "{one} is not {other}");
    }
}

#[test]
fn bad_input_names_its_cause_and_adds_nothing() {
    let sandbox = Sandbox::new();
    sandbox.worker("builder", "true", "");
    for (arguments, exit, code, cause) in [
        (&[][..], 2, "invalid_input", "a title, a body or a command"),
        (&[" "], 2, "invalid_input", "title"),
        (&["t", "--profile", "biulder"], 3, "no_such_profile", "did you mean `builder`"),
        (&["t", "--profile", "shell"], 2, "invalid_input", "command"),
        (&["--profile", "builder", "--", "true"], 2, "invalid_input", "a command of its own"),
        (&["t", "--after", "1"], 3, "no_such_task", "task 1"),
        (&["--like", "9"], 3, "no_such_task", "task 9"),
        (&["t", "--at", "2099-02-30 09:00"], 2, "usage", "not a time"),
        (&["t", "--timeout", "0"], 2, "invalid_input", "zero"),
        (&["t", "--attempts", "0"], 2, "invalid_input", "at least 1"),
        (&["t", "--env", "A"], 2, "usage", "NAME=value"),
        (&["t", "--env", "DROVER_TOKEN=x"], 2, "invalid_input", "DROVER_TOKEN"),
        (&["--sh", " "], 2, "invalid_input", "empty"),
        (&["t", "--from", "plan"], 2, "usage", "--from"),
    ] {
        assert_says(&sandbox.refused(&[&["add"], arguments].concat(), exit, code), &[cause]);
    }
    assert_eq!(sandbox.json(&["list", "--all"]), json!([]));
}

#[test]
fn twenty_parallel_adds_with_one_key_make_one_task() {
    let sandbox = Sandbox::new();
    let start = |_| {
        sandbox
            .command(&["add", "--key", "k", "--", "true"])
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
    };
    for add in (0..20).map(start).collect::<Vec<_>>() {
        let added = Outcome::from(add.unwrap().wait_with_output().unwrap());
        assert_eq!((added.code, added.stdout.as_str()), (0, "1\n"), "{added:?}");
    }
    assert_eq!(each(&sandbox.json(&["list"]), "id"), json!([1]));
}

#[test]
fn key_repeats_its_request_and_refuses_another() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        assert_eq!(sandbox.add(&["t", "--at", "+1h", "--key", "k"]), "1");
    }
    sandbox.refused(&["add", "other", "--key", "k"], 4, "key_reused");
    sandbox.refused(&["cancel", "1", "--key", "k"], 4, "key_reused");
    sandbox.refused(&["add", "t", "--after", "9", "--key", "unspent"], 3, "no_such_task");
    assert_eq!(sandbox.add(&["t", "--key", "unspent"]), "2");
}

#[test]
fn file_with_keys_adds_only_its_new_rows() {
    let sandbox = Sandbox::new();
    let first = r#"{"title":"a","name":"a","key":"a"}"#;
    sandbox.write("plan", first);
    assert_eq!(sandbox.add(&["--from", "plan"]), "1");
    sandbox.write("plan", format!("{}\n{first}", r#"{"title":"b","key":"b","after":["a"]}"#));
    for _ in 0..2 {
        assert_eq!(sandbox.add(&["--from", "plan"]), "2\n1");
    }
    assert_eq!(each(&sandbox.json(&["list"]), "after"), json!([[], [1]]));
}

#[test]
fn key_covers_a_whole_file() {
    let sandbox = Sandbox::new();
    sandbox.write("plan", LINES);
    for _ in 0..2 {
        assert_eq!(sandbox.add(&["--from", "plan", "--key", "k"]), "1\n2");
    }
}

#[test]
fn json_lines_json_and_toml_give_the_same_tasks() {
    assert_reads("plan.jsonl", LINES);
    assert_reads("-", LINES);
    assert_reads("plan.json", format!("[\n{}\n]", LINES.replacen('\n', ",\n", 1)));
    assert_reads("plan.toml", TOML);
    assert_reads("-", TOML);
}

#[test]
fn files_saved_on_windows_give_the_same_tasks() {
    for (name, text) in [("plan.jsonl", LINES), ("plan.toml", TOML)] {
        let text = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        assert_reads(name, &text);
        assert_reads(name, text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
        assert_reads(name, text.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    }
}

#[test]
fn script_in_a_toml_file_saved_on_windows_has_no_carriage_returns() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", "[[task]]\r\ncommand = '''\r\ncd /\r\npwd'''\r\n");
    assert_eq!(sandbox.json(&["add", "--from", "plan.toml"])[0]["command"][2], "cd /\npwd");
}

#[test]
fn cycle_is_refused_with_its_path() {
    let row = |name, after| json!({"title": "t", "name": name, "after": [after]}).to_string() + "\n";
    assert_refuses(
        &[row("z", "a"), row("a", "b"), row("b", "c"), row("c", "a")].concat(),
        2,
        "cycle",
        &[": a -> b -> c -> a"],
    );
    assert_refuses(&row("a", "a"), 2, "cycle", &["a -> a"]);
}

#[test]
fn one_bad_row_is_named_and_nothing_is_added() {
    for (row, exit, code, cause) in [
        (r#"{"titel":"t"}"#, 2, "invalid_input", "did you mean `title`"),
        (r#"{"title":"t""#, 2, "invalid_input", "never closed"),
        (r#"{"title":"t","profile":"nobody"}"#, 3, "no_such_profile", "nobody"),
        (r#"{"title":"t","after":[3]}"#, 3, "no_such_task", "task 3"),
        (r#"{"title":"t","after":["absent"]}"#, 2, "invalid_input", "absent"),
        (r#"{"title":"t","name":"b"}"#, 2, "invalid_input", "earlier row"),
        (r#"{"title":"t","name":"12"}"#, 2, "invalid_input", "id"),
        (r#"{"command":["a\u0000b"]}"#, 2, "invalid_input", "NUL"),
        (r#"["t"]"#, 2, "invalid_input", "must be an object"),
    ] {
        assert_refuses(&format!("{LINES}{row}\n"), exit, code, &["plan: line 3", cause]);
    }
    assert_refuses(&format!("{TOML}titel = 't'\n"), 2, "invalid_input", &["line 12", "`title`"]);
    assert_refuses("\n", 2, "invalid_input", &["no tasks"]);
}

#[test]
fn array_in_a_json_list_is_not_taken_for_a_task() {
    assert_refuses(r#"[{"title":"t"}, ["a", null, null, "b"]]"#, 2, "invalid_input", &["object"]);
}

#[test]
fn wrong_type_in_a_json_row_names_its_field() {
    assert_refuses(r#"{"title":"t","priority":"5"}"#, 2, "invalid_input", &["priority"]);
}

#[test]
fn input_at_a_limit_is_taken_and_one_byte_more_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.add(&[&"t".repeat(1024)]);
    assert_says(&sandbox.refused(&["add", &"t".repeat(1025)], 2, "limit_exceeded"), &["title", "1 KiB"]);
    for (arguments, mebibytes) in [
        (&["add", "t", "--body-file", "-"][..], 4),
        (&["comment", "1", "-"], 1),
        (&["complete", "1", "-"], 1),
    ] {
        let refused = sandbox.feed(arguments, &vec![b'x'; (mebibytes << 20) + 1]);
        assert_eq!(refused.code, 2, "{arguments:?}");
        assert_says(&refused.stderr, &[&format!("{mebibytes} MiB")]);
        assert_eq!(sandbox.feed(arguments, &vec![b'x'; mebibytes << 20]).code, 0, "{arguments:?}");
    }
    assert_eq!(sandbox.show("2")["body"].as_str().unwrap().len(), 4 << 20);
}

#[test]
fn endless_or_huge_input_is_refused_without_being_read_whole() {
    let sandbox = Sandbox::new();
    assert_says(&sandbox.refused(&["add", "t", "--body-file", "/dev/zero"], 2, "limit_exceeded"), &["4 MiB"]);
    std::fs::File::create(sandbox.root.join("huge")).unwrap().set_len(1 << 36).unwrap();
    assert_says(&sandbox.refused(&["add", "--from", "huge"], 2, "limit_exceeded"), &["256 MiB"]);
}

#[test]
fn too_many_prerequisites_are_refused() {
    let row = json!({"title": "t", "after": vec!["b"; 10_001]});
    assert_refuses(&format!("{LINES}{row}"), 2, "limit_exceeded", &["line 3", "prerequisites"]);
}

#[test]
fn deep_nesting_is_refused_naming_the_limit() {
    let nest = "[".repeat(100_000) + &"]".repeat(100_000);
    assert_refuses(&format!("[[task]]\nafter = {nest}"), 2, "limit_exceeded", &["64"]);
    assert_refuses(&format!(r#"{{"title":"t","after":{nest}}}"#), 2, "limit_exceeded", &["64"]);
}
