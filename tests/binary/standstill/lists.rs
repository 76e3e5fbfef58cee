//! A list that is cut says so, and keeps the newest.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::{Value, json};

use crate::mcp::client::Client;
use crate::onlooker::{add_all, sh};

fn ids(items: &Value, kind: &str) -> Vec<u64> {
    let of_kind = items.as_array().unwrap().iter().filter(|item| item["kind"] == kind);
    of_kind.map(|item| item["id"].as_u64().unwrap()).collect()
}

#[test]
fn full_inbox_keeps_what_was_blocked_last_and_counts_the_rest() {
    let sandbox = Sandbox::new();
    let oldest = sandbox.add(&["--", "true"]);
    add_all(&sandbox, (0..1004).map(|_| json!({ "sh": "true", "hold": true })));
    sandbox.ok(&["block", &oldest, "tonight"]);
    let items = sandbox.json(&["inbox"]);
    assert_eq!(ids(&items, "blocked"), [1].into_iter().chain(7..=1005).collect::<Vec<_>>());
    assert_eq!(ids(&items, "left_out"), [5]);
    assert_eq!(Web::start(&sandbox).get("/inbox"), items);
    let text = sandbox.ok(&["inbox"]);
    assert!(text.contains("5 more left out") && text.ends_with("$ drover list --all --state blocked\n"));
}

#[test]
fn list_says_that_it_is_cut_whatever_cut_it() {
    let sandbox = Sandbox::new();
    add_all(&sandbox, (0..51).map(|_| json!({ "sh": "true" })));
    for options in [&[][..], &["--json"], &["--limit", "50"], &["--all", "--limit", "50", "--json"]] {
        assert!(sandbox.run(&[&["list"], options].concat()).stderr.contains("the newest 50"), "{options:?}");
    }
    assert_eq!(sandbox.run(&["list", "--limit", "51", "--json"]).stderr, "");
}

#[test]
fn tools_keep_the_newest_and_count_the_rest() {
    let sandbox = Sandbox::new();
    let mut agent = Client::enrolled(&sandbox, "ada");
    sandbox.ok(&["send", "ada", "hello"]);
    let rows = "{\"title\": \"t\", \"own\": true, \"hold\": true}\n".repeat(60);
    assert_eq!(sandbox.feed(&["--as", "ada", "add", "--from", "-"], rows.as_bytes()).code, 0);
    let inbox = agent.ok("inbox", json!({}));
    assert_eq!(ids(&inbox["items"], "blocked"), (12..=60).collect::<Vec<_>>());
    assert_eq!((ids(&inbox["items"], "message"), &inbox["left_out"]), (vec![1], &json!(11)));

    let last = agent.ok("create", json!({ "title": "last", "parents": (1..=60).collect::<Vec<_>>() }));
    let shown = agent.ok("show", json!({ "task_id": last["id"] }));
    assert_eq!(
        (&shown["prerequisites"][0]["id"], &shown["prerequisites_left_out"]),
        (&json!(11), &json!(10))
    );
    assert_eq!(agent.hang_up().0, Some(0));
}

#[test]
fn flood_of_broadcasts_hides_the_oldest_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["agent", "enroll", "ada"]);
    sandbox.ok(&["--as", "ada", "open", "edit"]);
    let web = Web::start(&sandbox);
    for _ in 0..1002 {
        web.post("/messages", json!({ "all": true, "text": "news" }));
    }
    let items = sandbox.json(&["--as", "ada", "inbox"]);
    assert_eq!((ids(&items, "message"), ids(&items, "left_out")), ((3..=1002).collect(), vec![2]));
    let beat = sandbox.json(&["--as", "ada", "heartbeat"]);
    assert_eq!((&beat["messages"][999]["id"], &beat["messages_left_out"]), (&json!(1002), &json!(2)));
    let brief = sandbox.ok(&["brief", "1"]);
    assert!(brief.contains("of 1002 are left out") && brief.contains("### Message 1002,"));
}

#[test]
fn long_lists_of_files_say_how_many_are_not_named() {
    let sandbox = Sandbox::new();
    sh(&sandbox, "git init -q .; echo home > .gitignore");
    let files: Vec<String> = (0..60).map(|nth| format!("file{nth}")).collect();
    let files: Vec<&str> = files.iter().map(String::as_str).collect();
    sandbox.ok(&[&["--as", "ada", "open", "edit", "--file"], &files[..]].concat());
    assert!(sandbox.refused(&[&["guard"], &files[..]].concat(), 4, "lock_held").contains("and 10 more"));
    add_all(&sandbox, [json!({ "sh": "true", "files": files })]);
    assert!(sandbox.ok(&["why", "2"]).contains("and 50 more of its files"));

    sh(&sandbox, "seq 1005 | xargs touch");
    assert!(sandbox.ok(&["--as", "ada", "submit"]).contains("and 905 more"));
    assert_eq!(sandbox.show("1")["runs"][0]["changed_left_out"], 5);
    let events = sandbox.ok(&["events", "--task", "1"]);
    assert!(events.matches("and 10 more").count() == 2 && events.contains("and 955 more"), "{events}");
}

#[test]
fn total_limit_of_the_logs_counts_disk_space() {
    let sandbox = Sandbox::new();
    sandbox.settings("[logs]\nmax_total_size = '256KiB'");
    add_all(&sandbox, (0..100).map(|_| json!({ "command": ["echo", "hi"] })));
    sandbox.ok(&["daemon", "--until-idle"]);
    sh(&sandbox, "du -skc home/logs/runs/* | tail -n 1 | cut -f 1 > used");
    let used: u64 = sandbox.read("used").trim().parse().unwrap();
    assert!(used <= 256, "{used} KiB");
    assert_eq!(sandbox.ok(&["logs", "100"]), "hi\n");
}
