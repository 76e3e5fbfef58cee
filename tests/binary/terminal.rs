//! Summaries and reasons are stored as a terminal would have shown them. The log keeps every byte.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::json;

use crate::crew::{fields, ok};

#[test]
fn summary_and_reasons_are_what_a_terminal_showed() {
    let sandbox = Sandbox::new();
    let bar = r"printf '\033[1mfetching\033(B\033[m\n'; for n in $(seq 3000); do printf '\r\033[32m%s/3000\033[0m' $n; done";
    sandbox.add(&["--sh", bar]);
    sandbox.add(&["--attempts=1", "--sh", r"printf 'wait |\b/\b\033[31mfailed\033[0m\n' >&2; exit 3"]);
    sandbox.add(&[
        "--sh",
        r#"drover heartbeat "$(printf '1%%\r9%%')"; drover submit "$(printf '\033[32mok\033[0m')""#,
    ]);
    crate::delivery::work(&sandbox);
    assert_eq!(sandbox.show("1")["summary"], "fetching\n3000/3000");
    assert_eq!(sandbox.show("2")["runs"][0]["detail"], "exit code 3: wait failed");
    assert_eq!(fields(&sandbox.show("3")["runs"][0], "note summary"), json!(["9%", "ok"]));
    assert!(ok(&sandbox, "logs 1").contains("\r\x1b[32m2999/3000"));
}

#[test]
fn secret_that_a_colour_parts_is_masked_once_it_is_whole() {
    let sandbox = Sandbox::new();
    let script =
        "echo $KEY | grep --color=always sesame; echo $KEY | grep --color=always sesame >&2; exit $CODE";
    sandbox.worker("w", script, "attempts = 1\nsecrets = ['KEY']\nenv.KEY = 'open-sesame-123'");
    for code in ["CODE=0", "CODE=1"] {
        sandbox.add(&["t", "--profile=w", "--env", code]);
    }
    crate::delivery::work(&sandbox);
    assert_eq!(sandbox.show("1")["summary"], "***");
    assert!(!format!("{}{:?}", sandbox.show("2"), sandbox.events()).contains("sesame"));
    assert_eq!(
        Web::start(&sandbox).get("/runs/1/screen")["spans"],
        json!([{ "text": "***\n***\n", "style": "" }])
    );
}
