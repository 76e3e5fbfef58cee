//! `add --each`, and options as defaults for the rows of `--from`.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{fields, get, ok};
use crate::dispatch::{assert_says, drain, each};

const AWKWARD: [&str; 4] = ["two words", "$(touch hacked); `touch hacked`", "it's \"{}\" *", " -n é"];

#[test]
fn line_stays_text_in_an_argument_in_a_script_and_at_the_end() {
    let sandbox = Sandbox::new();
    sandbox.write("items", format!("\u{feff}{}\r\n\r\n", AWKWARD.join("\r\n")));
    sandbox.ok(&["add", "--each", "items", "--", "printf", "%s\\n", "<{}>"]);
    sandbox.ok(&["add", "--each", "items", "--sh", r#"printf '<%s>\n' "$1""#]);
    sandbox.ok(&["add", "Print {}", "--each", "items", "--", "printf", "<%s>\\n"]);
    let fed = sandbox.feed(&["add", "--each", "-", "-0", "--", "printf", "<%s>\\n"], b"a\nb\0c\0");
    assert_eq!(fed.stdout, "13\n14\n");
    drain(&sandbox, 0);
    let once: String = AWKWARD.iter().map(|item| format!("<{item}>\n")).collect();
    assert_eq!(ok(&sandbox, "logs 1-14 --stdout"), once.repeat(3) + "<a\nb>\n<c>\n");
    assert_eq!(sandbox.show("9")["title"], "Print two words");
    assert!(!sandbox.root.join("hacked").exists());
}

#[test]
fn template_that_would_run_a_line_as_code_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("items", "a\n");
    for template in [
        &["--sh", "echo {}"][..],
        &["--", "sh", "-c", "echo {}"],
        &["--sh", "cp $1 {}.png"],
        &["--", "bash", "-co", "pipefail", "echo {}"],
        &["--", "python3", "-c", "print('{}')"],
        &["--", "env", "/bin/bash", "-ec", "echo {}"],
    ] {
        assert_says(
            &sandbox.refused(&[&["add", "--each", "items"], template].concat(), 2, "usage"),
            &["\"$1\""],
        );
    }
    sandbox.write("nul", "a\0b\0");
    sandbox.write("blank", "\n \n");
    assert_says(&sandbox.refused(&["add", "--each", "nul", "--", "echo"], 2, "invalid_input"), &["-0"]);
    assert_says(
        &sandbox.refused(&["add", "--each", "blank", "--", "echo"], 2, "invalid_input"),
        &["no lines"],
    );
    assert_eq!(sandbox.ok(&["add", "--each", "items", "--", "sh", "-c", "echo $0", "{}"]), "1\n");
    assert_eq!(get(&sandbox, "add --each items")[0]["title"], "a");
}

#[test]
fn options_fill_in_what_a_row_leaves_out() {
    let sandbox = Sandbox::new();
    ok(&sandbox, "add --hold -- true");
    sandbox.write("rows.csv", "command,priority,env\ntrue,,\ntrue,9,A=row\n");
    let tasks = get(&sandbox, "add --from rows.csv --priority 2 --label x --after 1 --env A=1 --env B=2");
    assert_eq!(each(&tasks, "priority"), json!([2, 9]));
    assert_eq!(fields(&tasks[1], "labels after env"), json!([["x"], [1], { "A": "row", "B": "2" }]));
}
