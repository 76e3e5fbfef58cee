//! The protocol: bad input, floods, schemas and the size of results.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use super::client::Client;

#[test]
fn unknown_method_before_initialize_is_answered_and_the_server_stays() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, &["--as", "lead"]);
    for method in ["server/discover", "no/such"] {
        assert_eq!(client.request(method, json!({}))["error"]["code"], -32601);
    }
    client.write(
        b"{\"jsonrpc\":\"2.0\",\"id\":9,\"result\":{}}\n{\"jsonrpc\":\"2.0\",\"method\":\"odd\"}\n\r\n",
    );
    assert_eq!(client.request("initialize", json!({ "protocolVersion": 3 }))["error"]["code"], -32602);
    assert!(client.request("tools/list", json!({}))["error"].is_object());
    assert_eq!(client.request("ping", Value::Null)["result"], json!({}));
    let hello = client.greet();
    assert_eq!(hello["serverInfo"]["name"], "drover");
    assert!(hello["instructions"].as_str().unwrap().contains("kanban_open"));
    assert_eq!(client.hang_up(), (Some(0), Vec::new()));
    assert_eq!(Client::start(&sandbox, &["--as", "lead"]).hang_up(), (Some(0), Vec::new()));
}

#[test]
fn malformed_message_gets_an_error_with_its_id_and_the_server_carries_on() {
    let sandbox = Sandbox::new();
    let mut client = Client::connect(&sandbox, &["--as", "lead"]);
    let call = |params: &str| {
        format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{params},"id":7}}"#).into_bytes()
    };
    let cases = [
        (b"{not json".to_vec(), -32700, Value::Null),
        (b"\xff\x00\xfe".to_vec(), -32700, Value::Null),
        (b"[1]".to_vec(), -32600, Value::Null),
        (br#"{"jsonrpc":"2.0","id":"a"}"#.to_vec(), -32600, json!("a")),
        (br#"{"id":7,"method":"ping"}"#.to_vec(), -32600, json!(7)),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#.to_vec(), -32600, Value::Null),
        (call(r#"{"name":"\ud800"}"#), -32700, json!(7)),
        (call(&("[".repeat(5000) + &"]".repeat(5000))), -32700, json!(7)),
        (call(&format!("[{}0]", "0,".repeat(200_000))), -32600, json!(7)),
        (call("3"), -32602, json!(7)),
        (call(r#"{"name":"kanban_list","arguments":[]}"#), -32602, json!(7)),
        (call(r#"{"name":"kanban_list","_meta":3}"#), -32602, json!(7)),
        (call(r#"{"name":"kanban_lst"}"#), -32602, json!(7)),
    ];
    for (line, code, id) in cases {
        client.write(&[&line[..], b"\n"].concat());
        let reply = client.read();
        assert_eq!((&reply["error"]["code"], &reply["id"]), (&json!(code), &id), "{reply}");
        assert_eq!(client.ok("list", Value::Null)["tasks"], json!([]));
    }
}

#[test]
fn oversized_message_is_refused_by_its_id_in_bounded_memory() {
    let sandbox = Sandbox::new();
    let mut client = Client::connect(&sandbox, &["--as", "lead"]);
    client.write(
        br#"{"method":"tools/call","params":{"id":1,"name":"kanban_create","arguments":{"title":"\"}"#,
    );
    (0..100).for_each(|_| client.write(&vec![b'x'; 1 << 20]));
    client.write(b"\"}},\"jsonrpc\":\"2.0\",\"id\":42}\n");
    let reply = client.read();
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(42), &json!(-32600)));
    assert!(reply["error"]["message"].as_str().unwrap().contains("8 MiB"));
    let status = sandbox.read(format!("/proc/{}/status", client.server.id()));
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    assert!(peak.trim_end_matches("kB").trim().parse::<u64>().unwrap() < 60 * 1024, "{peak}");
    assert_eq!(client.ok("list", json!({}))["tasks"], json!([]));
}

#[test]
fn requests_sent_at_once_are_all_carried_out_in_order_before_the_end_of_stdin() {
    let sandbox = Sandbox::new();
    let mut client = Client::connect(&sandbox, &["--as", "lead"]);
    let request = |n: u64| {
        let params = json!({ "name": "kanban_create", "arguments": { "title": n } });
        let cancel =
            json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": n } });
        format!(
            "{cancel}\n{}",
            json!({ "jsonrpc": "2.0", "id": n, "method": "tools/call", "params": params })
        )
    };
    client.write((1..=50).map(request).collect::<Vec<_>>().join("\n").as_bytes());
    let (code, replies) = client.hang_up();
    assert_eq!(code, Some(0));
    assert_eq!(
        replies.iter().map(|reply| reply["id"].as_u64().unwrap()).collect::<Vec<_>>(),
        Vec::from_iter(1..=50)
    );
    let tasks = sandbox.json(&["list"]);
    let in_order = |task: &&Value| task["title"].as_str().unwrap().parse().ok() == task["id"].as_u64();
    assert_eq!(tasks.as_array().unwrap().iter().filter(in_order).count(), 50);
}

#[test]
fn schemas_are_plain_and_the_manual_names_every_tool_and_argument() {
    let sandbox = Sandbox::new();
    let manual = sandbox.read(drover_tests::repository().join("docs/mcp.md"));
    let listed = Client::connect(&sandbox, &["--as", "lead"]).request("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    assert_eq!(tools.len(), manual.lines().filter(|line| line.starts_with("| `kanban_")).count());
    for tool in tools {
        let name = tool["name"].as_str().unwrap();
        let row = manual.lines().find(|line| line.starts_with(&format!("| `{name}`"))).expect(name);
        for (argument, schema) in tool["inputSchema"]["properties"].as_object().unwrap() {
            assert!(schema["type"].is_string() && schema["description"].is_string(), "{name}: {argument}");
            assert_eq!(schema["type"] == "array", schema["items"]["type"].is_string());
            assert!(row.contains(&format!("`{argument}`")), "{name}: {argument}");
        }
        for word in ["$ref", "oneOf", "anyOf", "allOf"] {
            assert!(!tool["inputSchema"].to_string().contains(word), "{name}");
        }
    }
}

#[test]
fn arguments_are_taken_as_models_send_them_and_a_mistake_changes_nothing() {
    let sandbox = Sandbox::new();
    let mut client = Client::connect(&sandbox, &["--as", "lead"]);
    sandbox.add(&["first"]);
    for parents in [json!([1]), json!(["1"]), json!([1.0]), json!(1), json!("1"), json!("[1]")] {
        let given = json!({ "title": "-", "parents": parents, "priority": "-3", "assignee": "", "body": null, "own": "false" });
        let task = client.ok("create", given);
        assert_eq!(
            (&task["after"], &task["priority"], &task["title"]),
            (&json!([1]), &json!(-3), &json!("-"))
        );
    }
    assert_eq!(client.ok("show", json!({ "task_id": "1", "wait_for_previous": true }))["title"], "first");
    let listed = client.ok("list", json!({ "status": "todo", "limit": "2" }));
    assert_eq!(
        (&listed["tasks"][0]["id"], &listed["tasks"][1]["id"], &listed["more"]),
        (&json!(6), &json!(7), &json!(true))
    );

    let before = sandbox.events();
    for (arguments, said) in [
        (json!({ "title": "x", "parent": [1] }), "did you mean `parents`?"),
        (json!({ "title": "x", "command": "true" }), "no argument `command`"),
        (json!({ "title": null }), "`title` is required"),
        (json!({ "title": {} }), "`title` must be a string"),
        (json!({ "title": "x", "parents": [1.5] }), "not a task id"),
        (json!({ "title": "x", "priority": 1e12 }), "`priority` cannot be"),
        (json!({ "title": "x", "own": "yes" }), "true or false"),
    ] {
        let refusal = client.refused("create", arguments, "invalid_input");
        assert!(refusal.contains(said), "{refusal}");
    }
    client.refused("create", json!({ "title": "x".repeat(2000) }), "limit_exceeded");
    assert!(client.refused("lock", json!({ "paths": [] }), "invalid_input").contains("`paths` is required"));
    assert!(client.refused("locks", json!({ "all": true }), "invalid_input").contains("it takes none"));
    let rounded = json!({ "metadata": "{\"ids\":[123456789012345678901234567890]}" });
    assert!(client.refused("complete", rounded, "invalid_input").contains("in quotes"));
    assert_eq!(sandbox.events(), before);
}

#[test]
fn large_result_is_cut_says_so_and_can_be_read_whole_in_pieces() {
    let sandbox = Sandbox::new();
    let mut client = Client::enrolled(&sandbox, "lead");
    let body = "é\"\\\n\u{1}.".repeat(20_000);
    client.ok("create", json!({ "title": "big", "body": body }));
    client.ok("claim", json!({}));
    for n in 0..60 {
        client.ok("comment", json!({ "body": format!("{n} {}", "word ".repeat(400)) }));
    }
    let data: Value = (0..10_000).map(|n| (format!("key {n}"), n)).collect();
    let run = client.ok("complete", json!({ "metadata": data }));
    assert!(run["state"] == "submitted" && run["truncated"].is_string() && run["next"].is_string());

    let short = client.ok("show", json!({ "task_id": 1 }));
    assert!(short["truncated"].as_str().unwrap().contains("`offset`"));
    assert_eq!(short["comments"].as_array().unwrap().last().unwrap()["id"], 60);
    let (mut text, mut offset) = (String::new(), json!(0));
    while !offset.is_null() {
        let piece = client.ok("show", json!({ "task_id": 1, "offset": offset }));
        text += piece["text"].as_str().unwrap();
        offset = piece["next_offset"].clone();
    }
    let mut whole = sandbox.json(&["--as", "lead", "show", "1"]);
    whole["prerequisites"] = json!([]);
    assert!(serde_json::from_str::<Value>(&text).unwrap() == whole);
    client.refused("show", json!({ "task_id": 1, "offset": 99_999_999 }), "invalid_input");
}
