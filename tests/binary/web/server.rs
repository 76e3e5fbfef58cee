//! Starting and stopping the server, its token, its health and its metrics.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use drover_tests::Sandbox;
use drover_tests::processes::Signal;
use drover_tests::web::Web;
use serde_json::json;

use super::claim;
use crate::crew::all;

#[test]
fn token_is_private_and_lasts_and_one_that_is_not_is_refused() {
    let sandbox = Sandbox::new();
    let (first, path) = (Web::start(&sandbox), sandbox.home.join("web.token"));
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!((sandbox.read(&path).trim(), first.token.len()), (first.token.as_str(), 64));
    assert_eq!(Web::start(&sandbox).token, first.token);
    let refusal = || sandbox.refused(&["web", "--listen", "0"], 2, "invalid_settings");
    fs::write(&path, "\n").unwrap();
    assert!(refusal().contains("16 or more"));
    fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
    assert!(refusal().contains("0600"));
    fs::remove_file(&path).unwrap();
    assert_ne!(Web::start(&sandbox).token, first.token);
}

#[test]
fn port_in_use_and_a_bad_address_are_named_and_sigterm_frees_the_port() {
    let sandbox = Sandbox::new();
    let mut web = Web::start(&sandbox);
    let said = sandbox.refused(&["web", "--listen", &web.address], 1, "io");
    assert!(said.contains(&web.address) && said.contains("in use") && said.contains("--listen"), "{said}");
    assert!(
        sandbox.refused(&["web", "--listen", "127.0.0.1"], 2, "invalid_input").contains("127.0.0.1:7878")
    );
    sandbox.refused(&["web", "--listen", "0", "--as", "a"], 4, "not_allowed");
    let _stream = web.call("GET /events/stream", &[], super::NONE);
    sandbox.signal(web.process.id(), Signal::TERM);
    assert_eq!(web.process.wait().unwrap().code(), Some(0));
    assert_eq!(std::io::read_to_string(web.process.stderr.take().unwrap()).unwrap(), "");
}

#[test]
fn health_fails_while_the_daemon_is_dead_or_stalled() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let health = || web.send("GET /healthz", &[], b"");
    assert!(health().refused(503, "daemon_failed").contains("not running"));
    let daemon = sandbox.start();
    sandbox.until("it is healthy", || health().status == 200);
    sandbox.signal(daemon, Signal::STOP);
    sandbox.until("it is stalled", || health().status != 200);
    assert!(health().refused(503, "daemon_failed").contains("stalled"));
    sandbox.signal(daemon, Signal::CONT);
    sandbox.until("it is healthy again", || health().status == 200);
    sandbox.kill(daemon);
    health().refused(503, "daemon_failed");
}

#[test]
fn metrics_count_each_run_once_whenever_it_ends() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add -- true", "add -- false", "add pulled", "start"]);
    sandbox.until_state("1", "done");
    sandbox.until_state("2", "blocked");
    let web = Web::start(&sandbox);
    let run = claim(&web);
    let metric = |name: &str| {
        let text = web.send("GET /metrics", &[&web.bearer()], b"").text();
        let value = text.lines().find_map(|line| line.strip_prefix(&format!("drover_{name} ")));
        value.map(|value| value.parse::<f64>().unwrap())
    };
    let pulled = r#"runs_total{profile="puller",outcome="submitted"}"#;
    assert_eq!((metric(pulled), metric(r#"tasks{state="running"}"#)), (Some(0.0), Some(1.0)));
    web.call("POST /run/submit", &[&run], &json!({})).ok();
    for (name, value) in [
        (pulled, 1.0),
        (pulled, 1.0),
        (r#"runs_total{profile="shell",outcome="failed"}"#, 1.0),
        (r#"runs_total{profile="shell",outcome="expired"}"#, 0.0),
        (r#"queue_wait_seconds_count{profile="shell"}"#, 2.0),
        (r#"queue_wait_seconds_count{profile="puller"}"#, 1.0),
        (r#"tasks{state="blocked"}"#, 1.0),
    ] {
        assert_eq!(metric(name), Some(value), "{name}");
    }
    for (accept, name) in [("*/*", "runs_total"), ("application/openmetrics-text", "runs")] {
        let text = web.send("GET /metrics", &[&web.bearer(), &format!("Accept: {accept}")], b"").text();
        assert!(text.contains(&format!("# TYPE drover_{name} counter\n")), "{text}");
    }
    sandbox.until("the daemon is up", || metric("daemon_up") == Some(1.0));
    all(&sandbox, &["stop"]);
    assert_eq!(metric("daemon_up"), Some(0.0));
    let age = metric("last_tick_age_seconds").unwrap();
    sandbox.until("the last tick is older", || metric("last_tick_age_seconds").unwrap() > age);
}

#[test]
fn demo_can_be_finished_from_the_web_and_leaves_no_process() {
    let sandbox = Sandbox::new();
    let mut web = Web::start_as(&sandbox, &["demo", "--web"]);
    sandbox.until("a decision is needed", || web.get("/tasks/8")["state"] == "blocked");
    web.post("/tasks/8/unblock", json!({ "note": "Publish it" }));
    sandbox.until("it is published", || web.get("/tasks/8")["state"] == "done");
    web.post("/tasks", json!({ "command": "echo up > $HOME/up; sleep 600" }));
    sandbox.until_written("up");
    sandbox.signal(web.process.id(), Signal::TERM);
    assert_eq!(web.process.wait().unwrap().code(), Some(0));
    sandbox.until("every process has gone", || sandbox.processes().is_empty());
}
