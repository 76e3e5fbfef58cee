//! The API does what the command line does.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::{Value, json};

use super::{NONE, claim};
use crate::crew::{all, get};

fn ids(items: &Value) -> Vec<u64> {
    items.as_array().unwrap().iter().map(|item| item["id"].as_u64().unwrap()).collect()
}

#[test]
fn json_and_errors_are_the_command_lines() {
    let sandbox = Sandbox::new();
    all(
        &sandbox,
        &["agent enroll a", "add one --file x", "add two --after 1", "add three --hold", "--as a claim"],
    );
    all(&sandbox, &["schedule add s --every 24h -- true"]);
    let web = Web::start(&sandbox);
    let same = [
        ("/status", "status"),
        ("/inbox", "inbox"),
        ("/profiles", "profiles"),
        ("/locks", "locks"),
        ("/agents", "agent list"),
        ("/schedules", "schedule list"),
        ("/tasks/1", "show 1"),
        ("/tasks/2/why", "why 2"),
        ("/tasks/2/brief", "brief 2"),
    ];
    for (path, command) in same {
        assert_eq!(web.get(path), get(&sandbox, command), "{path}");
    }
    let unknown = web.call("GET /tasks/9", &[], NONE).refused(404, "no_such_task");
    assert_eq!(unknown, sandbox.refused(&["show", "9"], 3, "no_such_task"));
    let live = web.call("POST /tasks/1/cancel", &[], NONE).refused(409, "run_live");
    assert_eq!(live, sandbox.refused(&["cancel", "1"], 4, "run_live"));
}

#[test]
fn pages_hold_each_task_once_while_more_are_added() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let row = |n: u64| json!({ "title": format!("n{n} 100%"), "hold": n.is_multiple_of(2), "labels": [format!("l{}", n % 3)] });
    web.post("/tasks", (1..=20).map(row).collect());
    let (mut seen, mut before) = (Vec::new(), Some(String::new()));
    while let Some(next) = before {
        let page = web.get(&format!("/tasks?state=ready,blocked&limit=5&before={next}"));
        seen.extend(ids(&page["tasks"]));
        before = page["next"].as_u64().map(|id| id.to_string());
        web.post("/tasks", json!({ "title": "late" }));
    }
    assert_eq!(seen, (1..=20).rev().collect::<Vec<_>>());
    assert_eq!(ids(&web.get("/tasks?state=blocked&label=l0")["tasks"]), [18, 12, 6]);
    assert_eq!(ids(&web.get("/tasks?search=N17+100%25")["tasks"]), [17]);
    let events = web.get("/events?after=3&limit=2");
    assert_eq!(json!([events["events"][0]["seq"], events["events"][2], events["next"]]), json!([4, null, 5]));
}

#[test]
fn write_with_a_key_happens_once_however_often_it_is_sent() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let add = |title: &str| web.call("POST /tasks", &["Idempotency-Key: k"], &json!({ "title": title }));
    std::thread::scope(|scope| {
        (0..12).for_each(|_| _ = scope.spawn(|| assert_eq!(add("one").ok()["id"], 1)))
    });
    assert_eq!(sandbox.add(&["one", "--key", "k"]), "1");
    add("another").refused(409, "key_reused");
    let comment =
        || web.call("POST /tasks/1/comments", &["Idempotency-Key: c"], &json!({ "text": "once" })).ok();
    assert_eq!(comment(), comment());
    assert_eq!((ids(&get(&sandbox, "list")), ids(&sandbox.show("1")["comments"])), (vec![1], vec![1]));
}

#[test]
fn worker_pulls_asks_and_submits_and_its_result_starts_the_next_task() {
    let sandbox = Sandbox::new();
    sandbox.start();
    let web = Web::start(&sandbox);
    let agent = ["Drover-As: puller"];
    web.call("POST /claim", &agent, NONE).refused(409, "not_enrolled");
    assert!(web.call("POST /claim", &[], NONE).refused(403, "no_identity").contains("Drover-As"));
    web.post(
        "/tasks",
        json!([{ "name": "a", "title": "think" }, { "command": "pwd > where", "after": "a" }]),
    );
    let run = claim(&web);
    web.call("POST /claim", &agent, NONE).refused(404, "nothing_to_claim");
    assert!(web.call("POST /run/submit", &[], NONE).refused(403, "no_identity").contains("bearer"));
    let say = |verb: &str, body: Value| web.call(&format!("POST /run/{verb}"), &[&run], &body);
    assert_eq!(say("heartbeat", json!({ "note": "half" })).ok()["note"], "half");
    assert_eq!(say("ask", json!({ "text": "which?" })).ok()["answer"], Value::Null);
    all(&sandbox, &["answer 1 that"]);
    assert_eq!(web.call("GET /questions/1", &[&run], NONE).ok()["answer"], "that");
    let inexact = br#"{"data":123456789012345678901234567890}"#;
    assert!(
        web.send("POST /api/v1/run/submit", &[&run], inexact)
            .refused(400, "invalid_input")
            .contains("in quotes")
    );
    for _ in 0..2 {
        assert_eq!(say("submit", json!({ "summary": "thought" })).ok()["state"], "submitted");
    }
    say("heartbeat", Value::Null).refused(410, "run_over");
    web.call("POST /tasks/1/close", &agent, NONE).ok();
    assert_eq!(sandbox.until_written("where"), sandbox.root.to_str().unwrap());
}

#[test]
fn reclaim_stops_the_worker_with_the_daemon_down() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo $$ > $HOME/pid; await never", "");
    all(&sandbox, &["add t --profile w", "start"]);
    let pid = sandbox.until_written("pid").parse().unwrap();
    all(&sandbox, &["stop"]);
    assert_eq!(Web::start(&sandbox).post("/tasks/1/reclaim", Value::Null)["state"], "ready");
    assert!(!drover_tests::processes::is_alive(pid));
}

#[test]
fn profiles_and_secrets_that_come_later_are_taken_up() {
    let mut sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let task = json!({ "title": "t", "profile": "late", "hold": true });
    web.call("POST /tasks", &[], &task).refused(404, "no_such_profile");
    sandbox.profile("late", "command = 'true'\nsecrets = ['API_KEY']");
    web.post("/tasks", task);
    let leak =
        || web.post("/tasks/1/comments", json!({ "text": "it is hunter2-hunter2" }))["text"].to_string();
    sandbox.env.push(("API_KEY".into(), "hunter2-hunter2".into()));
    sandbox.start();
    assert!(!leak().contains("hunter2"));
    all(&sandbox, &["stop"]);
    assert!(!leak().contains("hunter2"));
}

#[test]
fn graph_and_timeline_are_bounded_and_say_so() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let mut rows = vec![json!({ "title": "part" }); 100];
    rows.push(json!({ "name": "join", "title": "join", "after": (0..100).map(|n| format!("p{n}")).collect::<Vec<_>>() }));
    rows.push(json!({ "title": "ship", "after": "join" }));
    (0..100).for_each(|n| rows[n]["name"] = json!(format!("p{n}")));
    web.post("/tasks", rows.into());
    let wide = web.get("/tasks/101/graph?limit=6");
    assert_eq!((ids(&wide["nodes"]), &wide["truncated"]), (vec![1, 2, 101, 102], &json!(true)));
    let narrow = web.get("/tasks/7/graph");
    assert_eq!(json!([narrow["edges"], narrow["truncated"]]), json!([[[7, 101], [101, 102]], false]));

    claim(&web);
    for _ in 0..3 {
        web.call("POST /run/submit", &[&claim(&web)], &json!({ "summary": "x".repeat(100_000) })).ok();
    }
    let runs = web.get("/runs?limit=3");
    assert_eq!((ids(&runs["runs"]), &runs["truncated"]), (vec![4, 3, 1], &json!(true)));
    assert!(runs.to_string().len() < 10_000);
    assert_eq!(ids(&web.get("/runs?since=2999-01-01T00:00:00Z")["runs"]), [1]);
}
