//! What is refused: strangers, other origins, and bad or stalled requests.

use std::io::Read;

use drover_tests::Sandbox;
use drover_tests::web::{Reply, Web};
use serde_json::json;

use super::{NONE, claim};
use crate::crew::{all, get};

const TASK: &[u8] = br#"{"title":"t"}"#;
const JSON: &str = "Content-Type: application/json";

/// Opens the printed URL, which must set no cookie. Returns one that has the token all the same.
fn sign_in(web: &Web) -> String {
    let reply = web.send(&format!("GET /?token={}", web.token), &[], b"");
    assert_eq!((reply.status, reply.header("set-cookie")), (200, ""));
    format!("Cookie: drover_{}={}", web.address.rsplit(':').next().unwrap(), web.token)
}

#[test]
fn every_route_but_health_needs_a_token() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let (cookie, bearer) = (sign_in(&web), web.bearer());
    let wrong = [
        (JSON, "no_identity"),
        (&cookie, "no_identity"),
        (&bearer[..bearer.len() - 1], "bad_token"),
        (&bearer.replace("Bearer", "Basic"), "no_identity"),
    ];
    let mut routes = super::contract::operations(&web.get("/openapi.json"));
    routes.extend([("GET".into(), "/api/v1/unknown".into()), ("DELETE".into(), "/api/v1/tasks".into())]);
    for (method, path) in routes.iter().filter(|(_, path)| path != "/healthz") {
        let request =
            format!("{method} {}?token={}", path.replace("{id}", "1").replace("{name}", "a"), web.token);
        for (header, code) in wrong {
            let reply = web.send(&request, &[header], b"{}");
            assert_eq!(reply.header("www-authenticate"), "Bearer", "{request}");
            reply.refused(401, code);
        }
    }
    let guess = web.send("GET /?token=guess", &[], b"");
    assert_eq!(guess.header("set-cookie"), "");
    assert_eq!({ guess.status }, 401);
    assert!(guess.text().contains("wrong token"));
    assert_eq!(sandbox.events().len(), 0);
    web.send("POST /api/v1/tasks", &[&bearer, JSON], TASK).ok();
}

#[test]
fn runs_token_gives_that_runs_rights_and_only_while_it_lives() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add mine", "add other"]);
    let web = Web::start(&sandbox);
    let (run, cookie) = (claim(&web), sign_in(&web));
    let as_run = |request: &str, body| web.call(request, &[&run, &cookie, "Drover-As: operator"], &body);
    for (request, body) in [
        ("POST /pause", json!({})),
        ("POST /tasks", json!({ "command": "true" })),
        ("PATCH /tasks/2", json!({ "verify": "true" })),
        ("POST /tasks/2/cancel", json!({})),
        ("POST /tasks/1/complete", json!({ "summary": "x" })),
        ("POST /agents", json!({ "name": "friend" })),
        ("POST /claim", json!({})),
    ] {
        as_run(request, body).refused(403, "not_allowed");
    }
    assert_eq!(as_run("POST /tasks/1/comments", json!({ "text": "hi" })).ok()["author"], "puller");
    let mut stream = web.call("GET /events/stream", &[&run], NONE);
    assert_eq!(stream.status, 200);
    all(&sandbox, &["reclaim 1"]);
    web.call("GET /tasks/2", &[&run], NONE).refused(410, "run_over");
    as_run("POST /tasks", json!({ "title": "more" })).refused(410, "run_over");
    // Nor does it hear what the machine's files are.
    for request in ["POST /tasks", "PATCH /tasks/2"] {
        as_run(request, json!({ "title": "more", "files": [sandbox.home] })).refused(410, "run_over");
    }
    assert!((0..12).any(|_| stream.event().is_none()), "the stream goes on");
}

#[test]
fn runs_token_cannot_read_anothers_token_in_a_log() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo $DROVER_TOKEN; await go", "");
    all(&sandbox, &["add theirs --profile w", "start"]);
    sandbox.until_state("1", "running");
    let web = Web::start(&sandbox);
    all(&sandbox, &["agent enroll puller", "add mine --profile puller"]);
    claim(&web);
    all(&sandbox, &["reclaim 2"]);
    let run = claim(&web);
    web.call("GET /runs/1/log", &[&run], NONE).refused(403, "not_allowed");
    for own in ["GET /runs/2/log", "GET /runs/3/log"] {
        assert_eq!(web.call(own, &[&run], NONE).ok()["size"], 0);
    }
    sandbox.write("go", "");
    sandbox.until_state("1", "done");
}

#[test]
fn other_origins_and_hosts_are_refused_even_with_the_token() {
    let sandbox = Sandbox::new();
    let web = Web::start_as(&sandbox, &["web", "--listen", "127.0.0.1:0", "--allow-host", "fleet.test"]);
    let (cookie, bearer) = (sign_in(&web), web.bearer());
    let post = |headers: &[&str]| {
        web.send("POST /api/v1/tasks", &[&[&cookie, &bearer, JSON], headers].concat(), TASK)
    };
    for foreign in [
        &["Origin: http://other.test"][..],
        &["Origin: null"],
        &["Origin: http://127.0.0.1:1"],
        &["Sec-Fetch-Site: same-site"],
        &["Host: other.test", "Origin: http://other.test"],
        &["Host: localhost.other.test"],
        &["Host: other.test@localhost"],
        &["Host: localhost", "Host: other.test"],
    ] {
        let reply = post(foreign);
        assert_eq!(reply.header("access-control-allow-origin"), "");
        reply.refused(403, "foreign_origin");
    }
    for request in ["GET /", "GET /healthz", "GET /nowhere", "OPTIONS /api/v1/tasks"] {
        web.send(request, &["Host: other.test"], b"").refused(403, "foreign_origin");
    }
    assert_eq!(get(&sandbox, "list"), json!([]));
    post(&[&format!("Origin: http://{}", web.address), "Sec-Fetch-Site: same-origin"]).ok();
    post(&["Host: localhost:9"]).ok();
    post(&["Host: fleet.test", "Origin: https://fleet.test"]).ok();
    assert_eq!(
        web.send(&format!("GET /?token={}", web.token), &["Sec-Fetch-Site: cross-site"], b"").status,
        200
    );
}

#[test]
fn every_response_forbids_inline_code_and_files_stay_in_their_folder() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    for request in ["GET /", "GET /api/v1/status", "GET /nowhere", "PUT /healthz"] {
        let reply = web.send(request, &[&web.bearer()], b"");
        let policy = reply.header("content-security-policy");
        assert!(
            policy.starts_with("default-src 'none'; script-src 'self';") && !policy.contains("unsafe"),
            "{request}"
        );
        assert_eq!(reply.header("x-content-type-options"), "nosniff");
    }
    let token = sandbox.home.join("web.token");
    for name in ["../Cargo.toml", "%2e%2e/Cargo.toml", token.to_str().unwrap()] {
        web.send(&format!("GET /assets/{name}"), &[], b"").refused(404, "no_such_route");
    }
}

#[test]
fn bad_request_is_told_its_cause_and_changes_nothing() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add t"]);
    let web = Web::start(&sandbox);
    let before = sandbox.events();
    let (deep, crowded) = ("[".repeat(10_000), format!("[{}0]", "0,".repeat(600_000)));
    let (long, many) =
        (json!({ "title": "x".repeat(2000) }).to_string(), format!("[{}{{}}]", "{},".repeat(10_000)));
    let cases: [(&str, &[u8], u16, &str, &str); 21] = [
        ("POST /tasks", b"{\"title\":", 400, "invalid_input", "not valid JSON"),
        ("POST /tasks", b"\xff", 400, "invalid_input", "UTF-8"),
        ("POST /tasks", br#"{"titel":"x"}"#, 400, "invalid_input", "`title`"),
        (
            "POST /tasks",
            br#"[{"title":"x"},{"priority":"high"}]"#,
            400,
            "invalid_input",
            "task 2: `priority`",
        ),
        ("POST /tasks", b"[]", 400, "invalid_input", "no tasks"),
        ("POST /tasks", br#"[{"title":"x"},{"title":"y","after":99}]"#, 404, "no_such_task", "99"),
        ("POST /tasks", deep.as_bytes(), 413, "limit_exceeded", "nesting"),
        ("POST /tasks", crowded.as_bytes(), 413, "limit_exceeded", "values"),
        ("POST /tasks", many.as_bytes(), 413, "limit_exceeded", "tasks in one request"),
        ("POST /tasks", long.as_bytes(), 413, "limit_exceeded", "title"),
        ("POST /tasks/1/cancel", b"[true]", 400, "invalid_input", "object"),
        ("POST /tasks/1/retry", br#"{"force":true}"#, 400, "invalid_input", "force"),
        ("POST /tasks/1/retry", br#"{"task":2}"#, 400, "invalid_input", "takes none"),
        ("POST /tasks/1/block", b"", 400, "invalid_input", "reason"),
        ("POST /messages", br#"{"text":"x"}"#, 400, "invalid_input", "`to`"),
        ("GET /tasks/x", b"", 400, "invalid_input", "task id"),
        ("GET /tasks?stat=ready", b"", 400, "invalid_input", "`state`"),
        ("GET /tasks?limit=1001", b"", 400, "invalid_input", "1 to 1000"),
        ("GET /workers/..%2Fdaemon/log", b"", 400, "invalid_input", "name"),
        ("GET /task", b"", 404, "no_such_route", "openapi.json"),
        ("DELETE /tasks/1", b"", 405, "no_such_route", "DELETE"),
    ];
    for (request, body, status, code, cause) in cases {
        let said =
            web.send(&request.replacen(' ', " /api/v1", 1), &[&web.bearer()], body).refused(status, code);
        assert!(said.contains(cause), "{request}: {said}");
    }
    assert_eq!(Reply::read(web.connect(b"not http\r\n\r\n")).status, 400);
    assert_eq!(web.send("GET /healthz", &[&format!("X: {}", "x".repeat(40_000))], b"").status, 431);
    assert_eq!(sandbox.events(), before);
}

fn head(web: &Web, framing: &str) -> String {
    format!("POST /api/v1/tasks HTTP/1.1\r\nHost: {}\r\n{}\r\n{framing}\r\n\r\n", web.address, web.bearer())
}

#[test]
fn oversized_body_is_refused_without_being_waited_for() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let promised = web.connect(head(&web, "Content-Length: 99999999999").as_bytes());
    assert!(Reply::read(promised).refused(413, "limit_exceeded").contains("16 MiB"));
    let chunks = format!("100000\r\n{}\r\n", " ".repeat(1 << 20)).repeat(17);
    Reply::read(web.connect((head(&web, "Transfer-Encoding: chunked") + &chunks).as_bytes()))
        .refused(413, "limit_exceeded");
    web.post("/tasks", json!({ "title": "largest", "body": ",\n".repeat(2 << 20) }));
}

#[test]
fn stalled_clients_hold_up_nothing_and_are_dropped() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    web.post("/tasks", json!({ "title": "large", "body": "x".repeat(4 << 20) }));
    let mut stream = web.call("GET /events/stream", &[], NONE);
    // Being served something that needs no token must not rank a stranger with the stream.
    all(&sandbox, &["start"]);
    let health = format!("GET /healthz HTTP/1.1\r\nHost: {}\r\n\r\n", web.address);
    let strangers: Vec<_> = (0..520).map(|_| Reply::read(web.connect(health.as_bytes()))).collect();
    assert!(strangers.into_iter().any(|reply| reply.status == 200));
    // More than the server keeps connections for, and more of each kind than it has connections to the board.
    let mut silent: Vec<_> = (0..600).map(|_| web.connect(b"GET /healthz HTT")).collect();
    let half_sent: Vec<_> =
        (0..12).map(|_| web.connect((head(&web, "Content-Length: 100") + "{").as_bytes())).collect();
    let _not_reading: Vec<_> = (0..9).map(|_| web.call("GET /tasks/1", &[], NONE)).collect();
    assert_eq!(web.post("/tasks", json!({ "title": "served" }))["id"], 2);
    assert!((0..60).any(|_| stream.event().unwrap().concat().contains("served")));
    half_sent.into_iter().for_each(|socket| _ = Reply::read(socket).refused(408, "timeout"));
    assert_eq!(silent.last_mut().unwrap().read(&mut [0]).unwrap(), 0);
}

#[test]
fn reading_goes_on_while_writers_wait_for_the_board() {
    let sandbox = Sandbox::new();
    let web = Web::start(&sandbox);
    let turn = sandbox.take_the_writers_turn();
    let request = [head(&web, &format!("Content-Length: {}", TASK.len())).as_bytes(), TASK].concat();
    let writers: Vec<_> = (0..12).map(|_| web.connect(&request)).collect();
    (0..10).for_each(|_| assert_eq!(web.get("/status")["tasks"]["ready"], 0));
    drop(turn);
    writers.into_iter().for_each(|socket| _ = Reply::read(socket).ok());
    assert_eq!(web.get("/status")["tasks"]["ready"], 12);
}
