//! A server with a run's token.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use super::client::Client;

/// Stands where an agent would: it shows its brief and its token's file, and stays until it is told to go.
const STAND_IN: &str =
    r#"cat > "$HOME/brief"; echo "$DROVER_AUTH_FILE" > "$HOME/auth"; await go; rm "$HOME/go""#;

/// Starts a supervised run of a new task, and a server for it whose folder is not the workspace.
fn supervised(sandbox: &Sandbox, more_toml: &str, add: &[&str]) -> (String, Client) {
    sandbox.write("workspace/report.md", "findings\n");
    let dir = sandbox.root.join("workspace");
    sandbox.worker(
        "coder",
        STAND_IN,
        &format!("dir = {dir:?}\nrequire_submit = true\nexit_grace = '5m'\n{more_toml}"),
    );
    let task = sandbox.add(&[&["Port it", "--profile", "coder"], add].concat());
    sandbox.start();
    (task, Client::connect(sandbox, &["--token-file", &sandbox.until_written("auth")]))
}

#[test]
fn run_reads_reports_and_completes_its_task() {
    let sandbox = Sandbox::new();
    let first = sandbox.add(&["--sh", "drover submit 'Use v2' --data '{\"v\":2}'"]);
    let (task, mut client) = supervised(&sandbox, "", &["--after", &first]);
    let shown = client.ok("show", json!({}));
    assert_eq!(shown["title"], "Port it");
    assert_eq!(
        (&shown["prerequisites"][0]["summary"], &shown["prerequisites"][0]["data"]),
        (&json!("Use v2"), &json!({ "v": 2 }))
    );

    sandbox.ok(&["send", "coder", "Mind the schema"]);
    assert_eq!(client.ok("heartbeat", json!({ "note": "half" }))["messages"][0]["text"], "Mind the schema");
    let message = client.ok("inbox", json!({}))["items"][0]["id"].clone();
    client.ok("ack", json!({ "message_id": message }));
    assert_eq!(client.ok("heartbeat", json!({ "task_id": task }))["messages"], json!([]));
    client.ok("send", json!({ "to": "operator", "text": "Noted" }));
    assert_eq!(sandbox.json(&["inbox"])[0]["from"], "coder");
    client.ok("comment", json!({ "task_id": task, "body": "--v2" }));
    client.ok("lock", json!({ "paths": ["src/new.rs"] }));
    assert_eq!(sandbox.json(&["locks"])[0]["path"], json!(sandbox.root.join("workspace/src/new.rs")));

    let follow_up =
        json!({ "title": "Document it", "parents": [task], "files": "a.md", "idempotency_key": "docs" });
    let created = client.ok("create", follow_up.clone());
    assert_eq!(
        (&created["profile"], &created["files"]),
        (&json!("coder"), &json!([sandbox.root.join("workspace/a.md")]))
    );
    assert_eq!(client.ok("create", follow_up)["id"], created["id"]);
    assert_eq!(
        client.ok("list", json!({ "assignee": "coder", "status": "waiting" }))["tasks"][0]["id"],
        created["id"]
    );

    let result = json!({ "summary": "Ported", "metadata": "{\"files\":3}", "artifacts": ["report.md"] });
    for _ in 0..2 {
        assert_eq!(client.ok("complete", result.clone())["state"], "submitted");
    }
    assert!(client.refused("comment", json!({ "body": "late" }), "run_over").contains("end your turn"));
    sandbox.write("go", "");
    let done = sandbox.until_state(&task, "done");
    let run = &done["runs"][0];
    assert_eq!(
        (&run["note"], &run["data"], &done["comments"][0]["text"]),
        (&json!("half"), &json!({ "files": 3 }), &json!("--v2"))
    );
    assert_eq!(sandbox.read(run["artifacts"][0]["path"].as_str().unwrap()), "findings\n");
}

#[test]
fn run_has_only_its_own_rights() {
    let sandbox = Sandbox::new();
    sandbox.worker("admin", "true", "");
    let other = sandbox.add(&["Another's"]);
    let (_, mut client) = supervised(&sandbox, "", &[]);
    let listed = client.request("tools/list", json!({}));
    let names =
        listed["result"]["tools"].as_array().unwrap().iter().map(|tool| &tool["name"].as_str().unwrap()[7..]);
    assert_eq!(
        names.collect::<Vec<_>>().join(" "),
        "heartbeat complete block ask release fail lock show diff approve reject artifact list why comment create inbox send ack cancel"
    );
    for (tool, arguments) in [
        ("cancel", json!({ "task_id": other })),
        ("claim", json!({})),
        ("complete", json!({ "task_id": other })),
        ("block", json!({ "task_id": other, "reason": "no" })),
        ("comment", json!({ "task_id": other, "body": "no" })),
        ("create", json!({ "title": "x", "assignee": "admin" })),
    ] {
        client.refused(tool, arguments, "not_allowed");
    }
    client.refused("create", json!({ "title": "x", "own": true }), "invalid_input");
    assert_eq!(sandbox.show(&other)["state"], "ready");

    sandbox.worker("coder", STAND_IN, "may_publish_to = ['admin']");
    assert_eq!(client.ok("create", json!({ "title": "x", "assignee": "admin" }))["profile"], "admin");
}

#[test]
fn missing_identity_is_an_error_and_never_the_operator() {
    let sandbox = Sandbox::new();
    sandbox.worker("coder", "true", "");
    sandbox.write("empty", "\n");
    sandbox.write("wrong", "1.abc");
    for arguments in [
        &[][..],
        &["--as", "operator"],
        &["--token-file", "absent"],
        &["--token-file", "empty", "--as", "lead"],
    ] {
        sandbox.refused(&[&["mcp"], arguments].concat(), 4, "no_identity");
    }
    sandbox.refused(&["mcp", "--token-file", "wrong"], 4, "bad_token");
    sandbox.refused(&["mcp", "--as", "coder"], 4, "name_taken");
    sandbox.refused(&["mcp", "--as", "lead", "--key", "k"], 2, "usage");
}

#[test]
fn token_is_read_once_so_an_old_server_never_speaks_for_the_next_run() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["agent", "enroll", "scout"]);
    let task = sandbox.add(&["Look"]);
    let claim =
        || sandbox.write("token", sandbox.json(&["--as", "scout", "claim"])["token"].as_str().unwrap());
    claim();
    let mut old = Client::connect(&sandbox, &["--token-file", "token", "--as", "scout"]);
    sandbox.ok(&["reclaim", &task]);
    claim();
    old.refused("complete", json!({ "summary": "stale" }), "run_over");
    assert_eq!(sandbox.show(&task)["runs"][1]["state"], "working");
}

#[test]
fn artifact_outside_the_workspace_is_refused_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let (task, mut client) = supervised(&sandbox, "", &[]);
    let outside = sandbox.write("workspace-private/key", "private");
    std::os::unix::fs::symlink(&outside, sandbox.root.join("workspace/link")).unwrap();
    for path in [outside.to_str().unwrap(), "../workspace-private/key", "link"] {
        client.refused("complete", json!({ "artifacts": ["report.md", path] }), "not_allowed");
    }
    client.refused("complete", json!({ "artifacts": ["brief"] }), "invalid_input");
    assert_eq!(sandbox.show(&task)["runs"][0]["state"], "working");
    assert!(!sandbox.home.join("artifacts/1").exists());
    let run = client.ok("complete", json!({ "artifacts": [sandbox.root.join("workspace/report.md")] }));
    assert_eq!(run["artifacts"][0]["name"], "report.md");
}

#[test]
fn asking_returns_at_once_and_the_run_parks_until_it_is_answered() {
    let sandbox = Sandbox::new();
    let (task, mut client) = supervised(&sandbox, "", &[]);
    let asked = client.ok("ask", json!({ "question": "Drop the column?" }));
    assert!(asked["answer"] == Value::Null && asked["next"].as_str().unwrap().contains("End your turn"));
    client.refused("ask", json!({ "question": "And the index?" }), "question_open");
    std::fs::remove_file(sandbox.root.join("auth")).unwrap();
    sandbox.write("go", "");
    sandbox.until("the run is parked", || sandbox.show(&task)["runs"][0]["parked"] == true);

    sandbox.ok(&["answer", &asked["id"].to_string(), "Keep it"]);
    let mut resumed = Client::connect(&sandbox, &["--token-file", &sandbox.until_written("auth")]);
    assert!(sandbox.read("brief").contains("Keep it"));
    assert_eq!(resumed.ok("block", json!({ "reason": "No login" }))["id"], asked["run"]);
    sandbox.write("go", "");
    assert_eq!(sandbox.until_state(&task, "blocked")["blocked_reason"], "No login");
}

#[test]
fn secret_is_masked_though_the_server_did_not_inherit_it_and_the_daemon_has_gone() {
    let mut sandbox = Sandbox::new();
    sandbox.env.push(("API_KEY".into(), "hunter2-hunter2".into()));
    let (task, _) = supervised(&sandbox, "secrets = ['API_KEY']", &[]);
    sandbox.env.clear();
    let mut early = Client::enrolled(&sandbox, "lead");
    sandbox.until("the start is recorded", || sandbox.show(&task)["runs"][0]["pid"].is_u64());
    sandbox.ok(&["stop"]);
    let mut late = Client::connect(&sandbox, &["--token-file", &sandbox.until_written("auth")]);

    for client in [&mut early, &mut late] {
        client.ok("comment", json!({ "task_id": task, "body": "it is hunter2-hunter2" }));
    }
    sandbox.write("workspace/report.md", "it is hunter2-hunter2");
    let run =
        late.ok("complete", json!({ "metadata": { "key": "hunter2-hunter2" }, "artifacts": ["report.md"] }));
    let stored =
        sandbox.show(&task).to_string() + &sandbox.read(run["artifacts"][0]["path"].as_str().unwrap());
    assert!(stored.matches("it is ").count() == 3 && !stored.contains("hunter2"), "{stored}");
}
