//! Messages, and the inbox.

use serde_json::json;

use crate::crew::{all, crew, fields, get, inbox, ok, refused};
use crate::dispatch::{assert_says, drain, each, events};
use crate::onlooker::sh;

#[test]
fn a_message_stays_with_its_recipient_until_acknowledged_and_is_no_task() {
    let sandbox = crew(&["a", "b"]);
    ok(&sandbox, "--as a send b hello");
    assert_eq!(
        fields(&get(&sandbox, "--as b inbox")[0], "kind id task text"),
        json!(["message", 1, null, "hello"])
    );
    assert!(inbox(&sandbox, "a").is_empty() && inbox(&sandbox, "operator").is_empty());
    assert_eq!(get(&sandbox, "list"), json!([]));
    refused(&sandbox, "--as b claim", 6, "nothing_to_claim", &[]);
    refused(&sandbox, "--as a ack 1", 4, "not_allowed", &["recipients (b)"]);
    refused(&sandbox, "--as b ack 2", 3, "no_such_message", &["inbox"]);
    assert_eq!(sandbox.run(&["send", "nobody", "hello"]).code, 3);
    assert_eq!(inbox(&sandbox, "b"), ["message 1"]);
    all(&sandbox, &["--as b ack 1", "--as b ack 1"]);
    assert!(inbox(&sandbox, "b").is_empty());
}

#[test]
fn a_broadcast_reaches_each_enrolled_agent_and_each_acknowledges_its_own() {
    let sandbox = crew(&["a", "b", "retired"]);
    all(&sandbox, &["agent retire retired", "send --all hello", "--as a ack 1"]);
    assert_eq!(
        ["a", "b", "retired"].map(|agent| inbox(&sandbox, agent)),
        [vec![], vec!["message 1"], vec![]]
    );
}

#[test]
fn only_a_directed_message_that_expires_unread_comes_back_to_its_sender() {
    let sandbox = crew(&["a", "b"]);
    all(&sandbox, &["--as a send --all wide --ttl 100ms", "--as a send b narrow --ttl 100ms"]);
    sandbox.until("both have expired", || inbox(&sandbox, "b").is_empty());
    assert_eq!(inbox(&sandbox, "a"), ["message_expired 2"]);
    assert_says(&ok(&sandbox, "--as a inbox"), &["b never read: narrow"]);
    ok(&sandbox, "--as a ack 2");
    assert!(inbox(&sandbox, "a").is_empty());
}

#[test]
fn a_message_with_a_key_is_sent_once() {
    let sandbox = crew(&["a"]);
    assert_eq!(get(&sandbox, "--key k send a hello"), get(&sandbox, "--key k send a hello"));
    refused(&sandbox, "--key k send a other", 4, "key_reused", &["`k`"]);
    assert_eq!(each(&events(&sandbox, "message_sent"), "actor"), json!(["operator"]));
}

#[test]
fn a_heartbeats_reply_has_the_unread_messages() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "--as a claim", "send a hello"]);
    assert_says(&ok(&sandbox, "--as a heartbeat"), &["message 1 from operator", "hello"]);
    assert_eq!(each(&get(&sandbox, "--as a heartbeat")["messages"], "text"), json!(["hello"]));
    ok(&sandbox, "--as a ack 1");
    assert_eq!(get(&sandbox, "--as a heartbeat")["messages"], json!([]));
}

#[test]
fn a_supervised_worker_reads_acknowledges_and_sends_messages() {
    let sandbox = crew(&[]);
    let script = "cat > $HOME/brief; drover ack 1; echo > $HOME/began; await go
        drover heartbeat > $HOME/reply; drover send operator thanks";
    sandbox.worker("w", script, "");
    all(&sandbox, &["send w early", "add t --profile w", "start"]);
    sandbox.until_written("began");
    ok(&sandbox, "send w late");
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
    assert_says(&sandbox.read("brief"), &["early"]);
    assert_eq!(sandbox.read("reply"), "message 2 from operator (`drover ack 2` once read): late\n");
    assert_eq!(fields(&get(&sandbox, "inbox")[0], "from text"), json!(["w", "thanks"]));
}

#[test]
fn the_holder_of_an_opened_file_can_be_sent_a_message() {
    let sandbox = crew(&[]);
    all(&sandbox, &["--as first open edit --file f", "--as second send first hurry"]);
    assert_says(&ok(&sandbox, "--as first heartbeat"), &["hurry"]);
}

#[test]
fn control_characters_in_a_message_do_not_reach_the_reader_raw() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "--as a claim", "send a x\x1b[2Jy"]);
    let script = format!("{0} --as a inbox; {0} --as a heartbeat", sandbox.binary.display());
    let Ok(shown) = sandbox.program("script").args(["-qec", &script, "/dev/null"]).output() else {
        return drover_tests::skip(
            "control_characters_in_a_message",
            "there is no `script` to give a terminal",
        );
    };
    let shown = String::from_utf8_lossy(&shown.stdout);
    assert_eq!((shown.matches("[2Jy").count(), shown.matches("\x1b[2J").count()), (2, 0), "{shown}");
}

#[test]
fn each_item_in_an_inbox_comes_with_the_command_that_settles_it() {
    let sandbox = crew(&["lead", "a", "b"]);
    sandbox.worker("w", "drover block stuck", "");
    ok(&sandbox, "--as lead add t --own --profile w");
    drain(&sandbox, 1);
    all(&sandbox, &["--as lead add t --own", "--as a claim", "--as a submit", "--as lead add t --own"]);
    all(&sandbox, &["--as b claim", "--as b ask colour --no-wait", "answer 1 teal", "send lead hello"]);
    ok(&sandbox, "--as lead send a hello --ttl 1ms");
    let waiting = ["question 1", "proposal 1", "review 2", "blocked 1", "message 1", "message_expired 2"];
    assert_eq!(inbox(&sandbox, "lead"), waiting);
    for item in &get(&sandbox, "--as lead inbox").as_array().unwrap()[1..] {
        sh(&sandbox, &item["command"].as_str().unwrap().replacen("drover", "\"$0\"", 1));
    }
    assert!(inbox(&sandbox, "lead").is_empty());
}
