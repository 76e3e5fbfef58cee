//! Logs come in bounded pieces that join up, and artifacts only as downloads.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::json;

use super::NONE;
use crate::crew::{all, fields};

#[test]
fn live_log_is_followed_without_tearing_a_character() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", r"printf 'a\303\251\342\202'; await go; printf '\254 \377 z\342'", "");
    all(&sandbox, &["add t --profile w", "start"]);
    let web = Web::start(&sandbox);
    sandbox.until_state("1", "running");
    let first =
        sandbox.find("it has written", || Some(web.get("/runs/1/log")).filter(|log| log["size"] == 5));
    assert_eq!(
        first,
        json!({ "text": "aé", "from": 0, "next": 3, "size": 5, "live": true, "cut": 0, "elsewhere": null })
    );
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    let piece = |query: &str| fields(&web.get(&format!("/runs/1/log?{query}")), "text from next live");
    assert_eq!(piece("from=3"), json!(["€ \u{fffd} z\u{fffd}", 3, 11, false]));
    assert_eq!(piece("from=0&limit=4"), json!(["aé", 0, 3, false]));
    assert_eq!(piece("limit=7"), json!([" \u{fffd} z\u{fffd}", 6, 11, false]));
    assert_eq!(piece("from=99"), json!(["", 11, 11, false]));
}

#[test]
fn capped_log_gives_its_start_and_its_end_and_says_what_was_cut() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nmax_run_size = '256KiB'");
    all(&sandbox, &["add -- seq 300000", "daemon --until-idle"]);
    let web = Web::start(&sandbox);
    let whole: String = (1..=300_000).map(|n| format!("{n}\n")).collect();
    let number = |log: &serde_json::Value, name: &str| log[name].as_u64().unwrap() as usize;
    let (mut next, mut gaps) = (0, 0);
    while next < whole.len() {
        let log = web.get(&format!("/runs/1/log?from={next}&limit=50000"));
        assert_eq!(number(&log, "from"), next + number(&log, "cut"));
        (next, gaps) = (number(&log, "next"), gaps + usize::from(log["cut"] != 0));
        assert_eq!(log["text"], whole[number(&log, "from")..next]);
    }
    assert_eq!(gaps, 1);
    let end = web.get("/runs/1/log?limit=1048576");
    assert!(number(&end, "cut") > 0 && end["text"] == whole[number(&end, "from")..]);
    assert_eq!(web.get("/runs/1/log")["text"], whole[whole.len() - 65536..]);
}

#[test]
fn tail_of_a_line_log_spans_a_rotation_and_holds_only_whole_lines() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    assert_eq!(web.get("/daemon/log")["lines"], json!([]));
    let lines: Vec<String> = (0..9000).map(|n| format!("line {n:40}")).collect();
    sandbox.write(sandbox.home.join("logs/daemon.log.1"), lines[..8990].join("\n") + "\n");
    sandbox.write(sandbox.home.join("logs/daemon.log"), lines[8990..].join("\n") + "\nunfinis");
    for tail in [1, 10, 11, 5000] {
        assert_eq!(web.get(&format!("/daemon/log?tail={tail}"))["lines"], json!(lines[9000 - tail..]));
    }
    web.call("GET /workers/nobody/log", &[], NONE).refused(404, "no_such_profile");
}

#[test]
fn artifact_is_a_download_whatever_its_name_and_content() {
    let sandbox = Sandbox::new();
    let (name, content) = ("é \"a\"\r\nX: 1.html", "<script>1</script>".repeat(20_000));
    sandbox.write(name, &content);
    all(&sandbox, &["agent enroll a", "add t", "--as a claim"]);
    let twin = sandbox.write(format!("other/{name}"), "twin");
    sandbox.ok(&["--as", "a", "submit", "--artifact", name, "--artifact", twin.to_str().unwrap()]);
    let web = Web::start(&sandbox);
    let encoded = "%C3%A9%20%22a%22%0D%0AX%3A%201.html";
    let reply = web.call(&format!("GET /runs/1/artifacts/{encoded}"), &[], NONE);
    assert_eq!(reply.header("content-type"), "application/octet-stream");
    assert_eq!(reply.header("content-disposition"), format!("attachment; filename*=UTF-8''{encoded}"));
    assert!(reply.header("content-security-policy").contains("sandbox") && reply.text() == content);
    assert_eq!(web.call(&format!("GET /runs/1/artifacts/{encoded}?nth=2"), &[], NONE).text(), "twin");
    web.call("GET /runs/1/artifacts/..%2F..%2Fweb.token", &[], NONE).refused(404, "no_such_artifact");
}
