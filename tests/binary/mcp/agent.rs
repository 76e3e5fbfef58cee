//! A server with `--as NAME`.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use super::client::Client;

#[test]
fn coordinator_and_pulling_agent_take_a_task_from_publication_to_close() {
    let sandbox = Sandbox::new();
    let (mut lead, mut scout) = (Client::enrolled(&sandbox, "lead"), Client::enrolled(&sandbox, "scout"));
    scout.refused("claim", json!({}), "nothing_to_claim");
    let task =
        lead.ok("create", json!({ "title": "Find the steps", "assignee": "scout", "own": true }))["id"]
            .clone();
    let grant = scout.ok("claim", json!({ "lease": "1h" }));
    assert_eq!((&grant["task"], grant.get("token")), (&task, None));

    let question = json!({ "question": "apt or pip?" });
    assert!(scout.ok("ask", question.clone())["next"].as_str().unwrap().contains("kanban_ask again"));
    let item = lead.ok("inbox", json!({}))["items"][0].clone();
    scout.refused("answer", json!({ "question_id": item["id"], "answer": "pip" }), "not_allowed");
    lead.refused("answer", json!({ "question_id": item["id"] }), "invalid_input");
    sandbox.ok(&["answer", &item["id"].to_string(), "apt"]);
    assert_eq!(scout.ok("ask", question.clone())["answer"], Value::Null);
    lead.ok("answer", json!({ "question_id": item["id"], "accept": true }));
    assert_eq!(scout.ok("ask", question)["answer"], "apt");

    scout.ok("block", json!({ "reason": "No mirror" }));
    assert_eq!(lead.ok("unblock", json!({ "task_id": task, "note": "Use ours" }))["state"], "ready");
    scout.ok("claim", json!({ "task_id": task }));
    scout.ok("complete", json!({ "summary": "apt install it" }));
    let note = lead.ok("comment", json!({ "task_id": task, "body": "Which version?", "review": true }));
    scout.refused("close", json!({ "task_id": task }), "not_allowed");
    assert!(lead.refused("close", json!({ "task_id": task }), "note_open").contains("kanban_resolve"));
    lead.ok("resolve", json!({ "comment_id": note["id"], "text": "Any" }));
    assert_eq!(lead.ok("close", json!({ "task_id": task }))["state"], "done");
}

#[test]
fn agent_with_several_runs_names_each_by_its_task_even_after_a_restart() {
    let sandbox = Sandbox::new();
    let mut editor = Client::connect(&sandbox, &["--as", "editor"]);
    let mut rival = Client::connect(&sandbox, &["--as", "rival"]);
    editor.refused("heartbeat", json!({}), "no_identity");
    editor.ok("open", json!({ "objective": "One", "files": ["a.txt"] }));
    editor.ok("open", json!({ "objective": "Two", "files": ["b.txt"] }));
    assert!(
        rival
            .refused("open", json!({ "objective": "Mine", "files": ["./a.txt"] }), "lock_held")
            .contains("editor")
    );
    rival.refused("complete", json!({ "task_id": 1 }), "not_allowed");
    assert_eq!(rival.ok("locks", json!({}))["locks"], sandbox.json(&["locks"]));

    editor.hang_up();
    let mut editor = Client::connect(&sandbox, &["--as", "editor"]);
    assert!(editor.refused("complete", json!({}), "ambiguous_run").contains("task_id"));
    sandbox.write("a.txt", "edited");
    let run = editor.ok("complete", json!({ "task_id": 1, "summary": "Edited" }));
    assert!(run["changed"].to_string().contains("a.txt"), "{run}");
    editor.refused("heartbeat", json!({ "task_id": 1 }), "run_over");
    editor.ok("release", json!({ "reason": "Not needed" }));
    assert_eq!([&sandbox.show("1")["state"], &sandbox.show("2")["state"]], ["done", "cancelled"]);
    assert_eq!(rival.ok("locks", json!({}))["locks"], json!([]));
}

#[test]
fn coordinator_is_told_why_nothing_runs_and_cancels_a_running_worker() {
    let sandbox = Sandbox::new();
    let mut lead = Client::enrolled(&sandbox, "lead");
    let work = json!({ "title": "Wait", "assignee": "late", "own": true });
    lead.refused("create", work.clone(), "no_such_profile");
    sandbox.worker("late", "echo $$ > \"$HOME/pid\"; await never", "");
    assert!(lead.ok("create", work)["notes"][0].as_str().unwrap().starts_with("no daemon is running"));
    assert_eq!(lead.ok("why", json!({ "task_id": 1 }))["reasons"][0]["code"], sandbox.why("1")[0]);
    lead.ok("create", json!({ "title": "Then", "parents": [1], "own": true }));

    sandbox.start();
    let worker = sandbox.until_written("pid").parse().unwrap();
    lead.refused("cancel", json!({ "task_id": 1 }), "run_live");
    lead.ok("cancel", json!({ "task_id": 1, "force": true, "cascade": true }));
    for task in ["1", "2"] {
        sandbox.until_state(task, "cancelled");
    }
    assert!(!sandbox.processes().contains(&worker));
}

#[test]
fn stale_agent_is_told_how_to_return_and_its_task_can_be_adopted() {
    let sandbox = Sandbox::new();
    let (mut lead, mut deputy) = (Client::enrolled(&sandbox, "lead"), Client::enrolled(&sandbox, "deputy"));
    lead.ok("create", json!({ "title": "Mine", "own": true }));
    deputy.refused("adopt", json!({ "task_id": 1 }), "owner_present");
    sandbox.settings("agent_ttl = '1ms'");
    sandbox.until("the deputy is stale", || sandbox.json(&["agent", "list"])[0]["state"] == "stale");
    assert!(deputy.refused("claim", json!({}), "agent_stale").contains("kanban_attend"));

    sandbox.settings("");
    let heard = || sandbox.json(&["agent", "list"])[0]["heartbeat_at"].as_str().unwrap().to_owned();
    let before = heard();
    assert_eq!(deputy.ok("attend", json!({}))["name"], "deputy");
    assert!(heard() > before);
    sandbox.ok(&["agent", "retire", "lead"]);
    assert_eq!(deputy.ok("adopt", json!({ "task_id": 1 }))["owner"], "deputy");
}

#[test]
fn spaces_around_a_name_are_no_part_of_it() {
    let sandbox = Sandbox::new();
    let mut lead = Client::enrolled(&sandbox, "lead");
    assert_eq!(lead.ok("create", json!({ "title": "Plan", "assignee": " lead\n" }))["profile"], "lead");
    assert_eq!(lead.ok("send", json!({ "to": "operator ", "text": "Hello" }))["to"], json!(["operator"]));
}
