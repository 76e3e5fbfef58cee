//! The event stream gives each event once, in order, across reconnections.

use drover_tests::Sandbox;
use drover_tests::web::{Reply, Web};
use serde_json::{Value, json};

use super::NONE;
use crate::crew::all;

/// The next event that is not a ping.
fn next(stream: &mut Reply) -> Value {
    let lines = (0..12)
        .map(|_| stream.event().unwrap())
        .find(|lines| lines[0] != "event: ping")
        .expect("an event comes");
    let event: Value = serde_json::from_str(lines[1].strip_prefix("data: ").unwrap()).unwrap();
    assert_eq!((lines.len(), &lines[0]), (2, &format!("id: {}", event["seq"])));
    event
}

#[test]
fn stream_starts_from_now_and_keeps_pinging() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add before"]);
    let web = Web::start(&sandbox);
    let mut stream = web.call("GET /events/stream", &[], NONE);
    assert!(stream.event().unwrap().contains(&"id: 1".to_owned()));
    sandbox.add(&["two\n\nid: 9\rlines"]);
    let mut event = next(&mut stream);
    assert!(
        event.as_object_mut().unwrap().remove("sentence").unwrap().as_str().unwrap().contains("published")
    );
    assert_eq!(event, sandbox.events()[1]);
    assert_eq!(stream.event().unwrap(), ["event: ping", r#"data: {"seq":2}"#]);
}

#[test]
fn stream_resumes_after_a_restart_with_no_gap_and_no_repeat() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    web.post("/tasks", vec![json!({ "title": "t" }); 700].into());
    let mut stream = web.call("GET /events/stream?after=0", &[], NONE);
    (1..=250).for_each(|seq| assert_eq!(next(&mut stream)["seq"], seq));
    drop(web);
    all(&sandbox, &["add meanwhile"]);
    let web = Web::start(&sandbox);
    let mut stream = web.call("GET /events/stream?after=0", &["Last-Event-ID: 250"], NONE);
    let mut from_the_future = web.call("GET /events/stream", &["Last-Event-ID: 99999"], NONE);
    let mut of_one = web.call("GET /events/stream?after=0&task=5", &[], NONE);
    all(&sandbox, &["comment 5 later"]);
    (251..=702).for_each(|seq| assert_eq!(next(&mut stream)["seq"], seq));
    assert_eq!(next(&mut from_the_future)["seq"], 702);
    [5, 702].into_iter().for_each(|seq| assert_eq!(next(&mut of_one)["seq"], seq));
    web.call("GET /events/stream", &["Last-Event-ID: x"], NONE).refused(400, "invalid_input");
}

#[test]
fn streams_are_limited_and_a_closed_one_frees_its_place() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let open = || web.call("GET /events/stream", &[], NONE);
    let mut streams: Vec<Reply> = (0..128).map(|_| open()).collect();
    open().refused(429, "limit_exceeded");
    web.post("/tasks", json!({ "title": "t" }));
    assert_eq!(next(&mut streams.pop().unwrap())["seq"], 1);
    sandbox.until("a place is free", || open().status == 200);
}

#[test]
fn runs_cannot_take_every_stream_from_the_operator() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add t"]);
    let web = Web::start(&sandbox);
    let run = super::claim(&web);
    let open = || web.call("GET /events/stream", &[&run], NONE);
    let streams: Vec<Reply> = (0..96).map(|_| open()).collect();
    assert!(streams.iter().all(|stream| stream.status == 200));
    assert!(open().refused(429, "limit_exceeded").contains("96"));
    assert_eq!(web.call("GET /events/stream", &[], NONE).status, 200);
}
