//! `drover steer`, with small scripts in the agents' places.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, fields, ok, refused};
use crate::dispatch::{assert_says, endings, standing};
use crate::presets::{emit, fake};
use crate::repository::last_run;

/// An agent that works until it is stopped or finds the file `finish`. It blames its provider when it is stopped.
fn working(replies: bool, more_toml: &str) -> Sandbox {
    let started = emit(json!({ "type": "thread.started", "thread_id": "first" }));
    let reply =
        emit(json!({ "type": "item.completed", "item": { "type": "agent_message", "text": "On it" } }));
    let cut = emit(json!({ "type": "turn.failed", "error": { "message": "stream disconnected" } }));
    let script = format!(
        "cut() {{\n{cut}exit 1\n}}\ntrap cut TERM\n{started}{}touch $HOME/$n.working; await finish; drover submit >&2",
        if replies { reply } else { String::new() }
    );
    fake(Sandbox::new(), "codex", &script, &format!("attempts = 1\n{more_toml}"))
}

fn until_launch(sandbox: &Sandbox, nth: u32) {
    sandbox.until("it is at work", || {
        sandbox.root.join(format!("{nth}.working")).exists()
            && last_run(sandbox, "1")["conversation"] == "first"
    });
}

#[test]
fn steered_run_keeps_its_seat_and_its_attempt_even_while_the_fleet_is_paused() {
    let sandbox = working(true, "");
    sandbox.add(&["Next in line", "--profile", "a", "--priority", "-1"]);
    sandbox.start();
    until_launch(&sandbox, 1);
    sandbox.ok(&["steer", "1", "Use teal"]);
    until_launch(&sandbox, 2);
    all(&sandbox, &["pause", "steer 1 Hurry"]);
    until_launch(&sandbox, 3);
    assert!(sandbox.read("2.args").ends_with("resume\nfirst\n-\n"));
    assert_says(&sandbox.read("2.stdin"), &["From operator, who interrupted you to say this\n\nUse teal\n"]);
    assert_says(&sandbox.read("3.stdin"), &["to say this\n\nHurry\n"]);
    assert!(!sandbox.read("3.stdin").contains("How to work"));
    sandbox.write("finish", "");
    let task = sandbox.until_state("1", "done");
    assert_eq!(
        (endings(&sandbox, "1"), &task["comments"][0]["text"]),
        (vec!["submitted".into()], &json!("Use teal"))
    );
    assert_eq!(fields(&sandbox.show("2"), "state runs"), json!(["ready", []]));
    assert!(standing(&sandbox, "a")["held_reason"].is_null());
    assert_says(&ok(&sandbox, "logs --worker a"), &["steered"]);
}

#[test]
fn agent_that_has_not_replied_begins_again_with_its_whole_brief_and_the_text() {
    let sandbox = working(false, "");
    sandbox.start();
    until_launch(&sandbox, 1);
    sandbox.ok(&["steer", "1", "Use teal"]);
    until_launch(&sandbox, 2);
    assert!(!sandbox.read("2.args").contains("resume"));
    assert_says(&sandbox.read("2.stdin"), &["How to work", "Paint the fence", "Use teal"]);
    assert_eq!(last_run(&sandbox, "1")["id"], 1);
}

#[test]
fn texts_that_are_given_with_no_daemon_all_arrive_with_the_next() {
    let sandbox = working(true, "");
    let daemon = sandbox.start();
    until_launch(&sandbox, 1);
    sandbox.kill(daemon);
    all(&sandbox, &["steer 1 First", "steer 1 Second"]);
    sandbox.start();
    until_launch(&sandbox, 2);
    assert_says(&sandbox.read("2.stdin"), &["this\n\nFirst\n", "this\n\nSecond\n"]);
}

#[test]
fn worker_with_no_conversation_is_refused_with_the_remedy_and_the_thread_stays_as_it_was() {
    let sandbox = Sandbox::new();
    sandbox.add(&["--", "sleep", "983"]);
    refused(
        &sandbox,
        "steer 1 Faster",
        4,
        "wrong_state",
        &["nobody is working on task 1", "drover comment 1"],
    );
    sandbox.start();
    sandbox.until_state("1", "running");
    refused(
        &sandbox,
        "steer 1 Faster",
        4,
        "wrong_state",
        &["no conversation", "drover comment 1", "drover reclaim 1"],
    );
    assert_eq!(sandbox.show("1")["comments"], json!([]));
}

#[test]
fn run_that_waits_for_an_answer_is_not_steered_and_no_run_steers() {
    let script = emit(json!({ "type": "thread.started", "thread_id": "first" }))
        + "drover steer 1 Me 2> $HOME/said; drover ask Colour";
    let sandbox = fake(Sandbox::new(), "codex", &script, "");
    sandbox.start();
    sandbox.until("it has asked", || ok(&sandbox, "inbox").contains("Colour"));
    refused(&sandbox, "steer 1 Teal", 4, "wrong_state", &["drover answer 1"]);
    assert_says(&sandbox.read("said"), &["operator"]);
}

#[test]
fn result_that_crosses_a_steer_is_refused_and_the_agent_hears_the_text_first() {
    let sandbox = working(true, "");
    let daemon = sandbox.start();
    until_launch(&sandbox, 1);
    sandbox.kill(daemon);
    all(&sandbox, &["steer 1 Wait"]);
    sandbox.write("finish", "");
    sandbox.until("it has tried", || ok(&sandbox, "logs 1").contains("has just been steered"));
    sandbox.start();
    sandbox.until_state("1", "done");
    assert_eq!(endings(&sandbox, "1"), ["submitted"]);
    assert_says(&sandbox.read("2.stdin"), &["Wait"]);
}

#[test]
fn steering_does_not_lift_a_hold() {
    let sandbox = working(true, "concurrency = 2\ncooldown = '1h'");
    let script = sandbox.read("fake").replacen("cut()", "[ $DROVER_TASK = 1 ] || exit 75\ncut()", 1);
    std::fs::write(sandbox.root.join("fake"), script).unwrap();
    sandbox.start();
    until_launch(&sandbox, 1);
    sandbox.add(&["Limited", "--profile", "a"]);
    sandbox.until("it is held", || standing(&sandbox, "a")["held_reason"].is_string());
    for (text, launch) in [("Zebra", 3), ("Yak", 4), ("Xerus", 5)] {
        sandbox.ok(&["steer", "1", text]);
        until_launch(&sandbox, launch);
    }
    assert!(standing(&sandbox, "a")["held_reason"].is_string());
    assert_eq!(sandbox.read("5.stdin").matches("Xerus").count(), 1);
}

#[test]
fn conversation_that_cannot_be_resumed_is_begun_again_at_no_cost() {
    let sandbox = working(true, "");
    let lost = emit(json!({ "type": "turn.failed", "error": { "message": "invalid prompt" } }));
    let script =
        sandbox.read("fake").replacen("cut()", &format!("if [ $n = 2 ]; then\n{lost}exit 1; fi\ncut()"), 1);
    std::fs::write(sandbox.root.join("fake"), script).unwrap();
    sandbox.start();
    until_launch(&sandbox, 1);
    sandbox.until("it has replied", || ok(&sandbox, "logs 1").contains("On it"));
    sandbox.ok(&["steer", "1", "Use teal"]);
    until_launch(&sandbox, 3);
    assert_says(&sandbox.read("3.stdin"), &["How to work", "Use teal"]);
    assert_eq!(fields(&last_run(&sandbox, "1"), "id state"), json!([1, "working"]));
    assert_says(&ok(&sandbox, "logs 1 --readable"), &["[drover: steered: Use teal]"]);
}
