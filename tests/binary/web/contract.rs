//! Every route does its job, and what it takes and gives is what the OpenAPI document says.

use std::cell::RefCell;
use std::collections::BTreeSet;

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::{Value, json};

use super::NONE;
use super::schema::{check, resolve};
use crate::crew::all;
use crate::delivery::{CHECK, git, with_author, work, write};

struct Tour {
    web: Web,
    document: Value,
    unvisited: RefCell<BTreeSet<(String, String)>>,
}

/// Each operation's method and path.
pub fn operations(document: &Value) -> BTreeSet<(String, String)> {
    let paths = document["paths"].as_object().unwrap();
    paths
        .iter()
        .flat_map(|(path, item)| {
            item.as_object().unwrap().keys().map(move |method| (method.to_uppercase(), path.clone()))
        })
        .collect()
}

impl Tour {
    /// A tour of the routes whose paths are `included`.
    fn of(sandbox: &Sandbox, included: fn(&str) -> bool) -> Self {
        let web = Web::start(sandbox);
        let document = web.get("/openapi.json");
        let unvisited =
            RefCell::new(operations(&document).into_iter().filter(|(_, path)| included(path)).collect());
        Self { web, unvisited, document }
    }

    /// Makes a request that must succeed, and checks both of its bodies. A path is below `/api/v1` unless the document has it as it is.
    #[track_caller]
    fn by(&self, headers: &[&str], request: &str, body: Value) -> Value {
        let (method, target) = request.split_once(' ').unwrap();
        let outside = self.document["paths"].get(target).is_some();
        let path = format!("{}{}", if outside { "" } else { "/api/v1" }, target.split('?').next().unwrap());
        let fits = |(verb, pattern): &(String, String)| {
            verb == method
                && pattern.split('/').count() == path.split('/').count()
                && pattern
                    .split('/')
                    .zip(path.split('/'))
                    .all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
        };
        let route = operations(&self.document).into_iter().find(fits).expect("the route is documented");
        let operation = &self.document["paths"][&route.1][method.to_lowercase()];
        self.unvisited.borrow_mut().remove(&route);
        if !body.is_null() {
            let schema = &operation["requestBody"]["content"]["application/json"]["schema"];
            assert_eq!(check(&self.document, schema, &body), Ok(()), "{request}");
        }
        let mut reply = if outside {
            self.web.send(request, &[&self.web.bearer()], b"")
        } else {
            self.web.call(request, headers, &body)
        };
        let kind = reply.header("content-type").split(';').next().unwrap().to_owned();
        let Some(content) = operation["responses"][reply.status.to_string()]["content"].get(&kind) else {
            panic!("{request}: {} with {kind}: {}", { reply.status }, reply.text())
        };
        let value = match kind.as_str() {
            "application/json" => reply.ok(),
            "text/event-stream" => json!(reply.event().unwrap().join("\n")),
            _ => json!(reply.text()),
        };
        assert_eq!(check(&self.document, &content["schema"], &value), Ok(()), "{request}");
        value
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        self.by(&[], &format!("GET {path}"), Value::Null)
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        self.by(&[], &format!("POST {path}"), body)
    }

    /// Publishes a task for `puller`, and claims it. Returns the task's id and the run's header.
    fn pull(&self, mut fields: Value) -> (Value, String) {
        (fields["title"], fields["profile"]) = (json!("pulled"), json!("puller"));
        let task = self.post("/tasks", fields)["id"].clone();
        let grant = self.by(
            &["Drover-As: puller"],
            "POST /claim",
            json!({ "task": task, "lease": "1h", "host": "far", "pid": 7 }),
        );
        (task, format!("Authorization: Bearer {}", grant["token"].as_str().unwrap()))
    }
}

fn supervised_work(tour: &Tour, sandbox: &Sandbox) {
    let rows = json!([{ "name": "a", "title": "make", "profile": "maker", "labels": ["x"], "timeout": "1h" },
        { "command": ["true"], "after": ["a"], "env": { "A": "b" } }]);
    assert_eq!(tour.post("/tasks", rows)[1]["after"], json!([1]));
    sandbox.until_state("2", "done");
    assert_eq!(tour.get("/tasks/1")["summary"], "made");
    assert_eq!(tour.get("/tasks/2/graph")["edges"], json!([[1, 2]]));
    assert_eq!(tour.get("/runs/1")["actor"], "maker");
    assert_eq!(tour.get("/runs/1/log")["text"].as_str().unwrap().lines().next(), Some("working"));
    assert_eq!(tour.get("/runs/1/transcript")["entries"][0]["text"], "working");
    assert!(tour.get("/runs/1/screen")["spans"][0]["text"].as_str().unwrap().starts_with("working\n"));
    assert_eq!(tour.get("/events/recent?kind=done,landed")["events"][1]["title"], "make");
    assert_eq!(tour.get("/replay?since=1h")["steps"][2]["holders"], json!([{ "run": 1, "actor": "maker" }]));
    assert_eq!(tour.get("/runs/1/artifacts/out.txt"), "result\n");
    assert_eq!(tour.get("/runs?since=1h")["runs"][1]["title"], "make");
    assert!(tour.get("/workers/maker/log")["lines"].to_string().contains("claimed"));
    assert_eq!(tour.get("/daemon/log?tail=1")["lines"].as_array().unwrap().len(), 1);
    assert_eq!(tour.post("/tasks/2/archive", Value::Null)["archived"], true);

    all(sandbox, &["schedule add nightly --every 24h -- true"]);
    assert_eq!(tour.post("/schedules/nightly/trigger", json!({ "force": true }))[0]["schedule"], "nightly");
    sandbox.until_state("3", "done");
    tour.post("/schedules/nightly/trigger", Value::Null);
    sandbox.until_state("4", "done");
    assert_eq!(tour.post("/schedules/nightly/pause", Value::Null)["state"], "paused");
    assert_eq!(tour.post("/schedules/nightly/resume", Value::Null)["state"], "active");
    assert!(tour.get("/schedules/nightly")["plan"][0].is_object());
    assert_eq!(tour.get("/report?since=1h")["landed"]["count"], 0);
    let recent = &tour.get("/schedules")[0]["recent"];
    assert_eq!(
        json!([recent[0]["tasks"], recent[1]["tasks"], recent[1]["outcome"]]),
        json!([[4], [3], "done"])
    );
}

fn pulled_work(tour: &Tour, sandbox: &Sandbox) {
    assert_eq!(
        tour.post("/agents", json!({ "name": "puller", "capabilities": ["rust"] }))["state"],
        "active"
    );
    assert_eq!(tour.by(&["Drover-As: puller"], "POST /agent/heartbeat", Value::Null)["name"], "puller");
    let (task, run) = tour.pull(json!({ "files": ["a.rs"], "body": "Do it well" }));
    assert_eq!(tour.get("/locks")[0]["task"], task);
    assert!(tour.get(&format!("/tasks/{task}/brief"))["brief"].as_str().unwrap().contains("Do it well"));
    tour.post("/messages", json!({ "to": "puller", "text": "hello", "ttl": "1h" }));
    assert_eq!(
        tour.by(&[&run], "POST /run/heartbeat", json!({ "note": "half" }))["messages"][0]["text"],
        "hello"
    );
    assert_eq!(tour.by(&[&run], "POST /messages/1/ack", Value::Null)["id"], 1);
    assert_eq!(tour.by(&[&run], "POST /run/usage", json!({ "tokens": 5, "cost_usd": 0.5 }))["cost_usd"], 0.5);
    assert_eq!(tour.get("/spending")["total"][0]["cost_usd"], 0.5);
    assert_eq!(tour.by(&[&run], "POST /run/ask", json!({ "text": "which?" }))["state"], "open");
    assert_eq!(tour.get("/inbox")[0]["kind"], "question");
    assert_eq!(tour.get("/status")["runs"][0]["host"], "far");
    assert_eq!(tour.get(&format!("/tasks/{task}/why"))["reasons"][0]["code"], "question");
    tour.post("/questions/1/answer", json!({ "text": "that" }));
    assert_eq!(tour.by(&[&run], "GET /questions/1", Value::Null)["answer"], "that");
    assert_eq!(
        tour.by(&[&run], "POST /run/submit", json!({ "summary": "ok", "data": { "n": 1 } }))["data"]["n"],
        1
    );
    let note = tour.post(&format!("/tasks/{task}/comments"), json!({ "text": "look", "review": true }))["id"]
        .clone();
    assert_eq!(
        tour.post(&format!("/comments/{note}/resolve"), json!({ "text": "seen" }))["resolution"]["text"],
        "seen"
    );
    assert_eq!(tour.post(&format!("/tasks/{task}/close"), Value::Null)["state"], "done");
    assert_eq!(tour.get(&format!("/tasks/{task}"))["questions"][0]["state"], "answered");

    let (task, run) = tour.pull(json!({}));
    assert_eq!(tour.by(&[&run], "POST /run/release", json!({ "reason": "later" }))["state"], "released");
    assert_eq!(tour.post(&format!("/tasks/{task}/retry"), Value::Null)["retry_at"], Value::Null);
    let (task, run) = tour.pull(json!({}));
    assert_eq!(tour.by(&[&run], "POST /run/fail", json!({ "reason": "no" }))["reason"], "gave_up");
    tour.post(&format!("/tasks/{task}/retry"), Value::Null);
    let (task, run) = tour.pull(json!({}));
    assert_eq!(tour.by(&[&run], "POST /run/block", json!({ "reason": "stuck" }))["state"], "blocked");
    assert_eq!(tour.post(&format!("/tasks/{task}/unblock"), json!({ "note": "go" }))["state"], "ready");
    let (task, _) = tour.pull(json!({}));
    assert_eq!(tour.post(&format!("/tasks/{task}/reclaim"), Value::Null)["state"], "ready");

    let (task, _) = tour.pull(json!({}));
    let mail = ["--as", "puller", "once", "mail", "--", "sh", "-c", "kill -KILL $$"];
    assert_eq!([sandbox.run(&mail).code, sandbox.run(&mail).code], [137, 5]);
    assert_eq!(
        tour.post(&format!("/tasks/{task}/effects"), json!({ "name": "mail", "happened": true }))["state"],
        "ready"
    );
    assert_eq!(tour.get(&format!("/tasks/{task}"))["effects"][0]["state"], "happened");
}

fn steering(sandbox: &Sandbox, tour: &Tour) {
    assert_eq!(
        tour.post("/pause", json!({ "profile": "maker" })),
        json!({ "profile": "maker", "paused": true })
    );
    let task =
        &tour.by(&["Drover-As: puller"], "POST /tasks", json!({ "title": "owned", "own": true }))["id"];
    assert_eq!(tour.post("/agents/puller/retire", Value::Null)["state"], "retired");
    assert_eq!(tour.post(&format!("/tasks/{task}/adopt"), Value::Null)["owner"], "operator");
    assert_eq!(tour.by(&[], &format!("PATCH /tasks/{task}"), json!({ "priority": 3 }))["priority"], 3);
    assert_eq!(
        tour.post(&format!("/tasks/{task}/reassign"), json!({ "profile": "maker" }))["profile"],
        "maker"
    );
    assert_eq!(
        tour.post(&format!("/tasks/{task}/block"), json!({ "reason": "wait" }))["blocked_reason"],
        "wait"
    );
    assert_eq!(
        tour.post(&format!("/tasks/{task}/complete"), json!({ "summary": "by hand" }))["state"],
        "done"
    );
    let task = &tour.post("/tasks", json!({ "title": "unwanted" }))["id"];
    let decided = tour.post("/decisions", json!({ "action": "block", "tasks": [1, task], "text": "later" }));
    assert_eq!(json!([decided["tasks"], decided["passed_over"][0]["tasks"]]), json!([[task], [1]]));
    assert_eq!(
        tour.post(&format!("/tasks/{task}/cancel"), json!({ "force": true, "cascade": true }))["state"],
        "cancelled"
    );
    assert!(tour.get("/why")["reasons"].to_string().contains("profile_paused"));
    assert_eq!(tour.post("/resume", json!({ "profile": "maker" }))["paused"], false);
    let script = sandbox.write("talk.sh", r#"echo '{"id": "c"}'; exec sleep 982"#);
    sandbox.profile(
        "talker",
        &format!("command = {}\n[[agent.events]]\nconversation = 'id'", json!(["sh", script])),
    );
    let task = sandbox.add(&["Talk", "--profile", "talker"]);
    sandbox.until("it has a conversation", || sandbox.show(&task)["runs"][0]["conversation"] == "c");
    assert_eq!(tour.post(&format!("/tasks/{task}/steer"), json!({ "text": "Softly" }))["text"], "Softly");
}

fn is_about_delivery(path: &str) -> bool {
    path.contains("/landings")
        || ["/diff", "/diff/files", "/approve", "/reject"].iter().any(|end| path.ends_with(end))
}

#[test]
fn routes_of_review_and_landing_answer_as_the_document_says() {
    let sandbox = with_author(&format!("review = 'operator'\n{CHECK}"));
    write(&sandbox, "touch first", "touch second", &[]);
    work(&sandbox);
    let tour = Tour::of(&sandbox, is_about_delivery);
    assert_eq!(tour.post("/tasks/1/reject", json!({ "reason": "More" }))["rejections"], 1);
    work(&sandbox);
    let diff = tour.get("/tasks/1/diff?run=2&stat=true");
    assert!(diff["diff"].as_str().unwrap().starts_with(" second | 0"), "{diff}");
    assert_eq!(tour.get("/tasks/1/diff/files?run=2")["files"][0]["path"], "second");
    assert_eq!(
        tour.post("/tasks/1/approve", json!({ "commit": diff["commit"], "note": "Good" }))["state"],
        "done"
    );
    assert_eq!(
        tour.post("/landings", json!({ "tasks": [1], "method": "squash" }))["tasks"][0]["state"],
        "landing"
    );
    assert_eq!(tour.get("/landings")[0]["target"], "main");
    work(&sandbox);
    assert!(tour.get("/landings/log?tail=1")["lines"].to_string().contains("landed task 1"));
    assert_eq!(tour.get("/tasks/1")["landed"]["commit"], git(&sandbox, "rev-parse main"));
    assert_eq!(tour.unvisited.take(), BTreeSet::new());
}

#[test]
fn every_route_answers_as_the_openapi_document_says() {
    let sandbox = Sandbox::new();
    sandbox.settings("[pools]\napi = 2");
    let script = "echo working; echo result > out.txt; drover submit made --artifact out.txt";
    sandbox.worker(
        "maker",
        script,
        "verify = 'true'\nmemory_limit = '1GiB'\ntimeout = '2h'\npools = ['api']",
    );
    sandbox.profile("broken", "comand = 1");
    sandbox.start();
    let tour = Tour::of(&sandbox, |path| !path.contains("/hosts/") && !is_about_delivery(path));
    supervised_work(&tour, &sandbox);
    pulled_work(&tour, &sandbox);
    steering(&sandbox, &tour);
    let rest = "/healthz /metrics /openapi.json /profiles /agents /tasks?archived=true /stats?by=day /events?limit=2000 /events/stream";
    rest.split(' ').for_each(|path| _ = tour.get(path));
    assert_eq!(tour.unvisited.take(), BTreeSet::new());

    let refusal =
        resolve(&tour.document, &tour.document["paths"]["/api/v1/tasks/{id}"]["get"]["responses"]["default"]);
    let said = serde_json::from_str(&tour.web.call("GET /tasks/999", &[], NONE).text()).unwrap();
    assert_eq!(check(&tour.document, &refusal["content"]["application/json"]["schema"], &said), Ok(()));
}

#[test]
fn routes_of_a_shared_board_answer_as_the_document_says() {
    let Some(server) = drover_tests::postgres::Server::start() else { return };
    let sandbox = Sandbox::with_own_board();
    sandbox.settings(&format!("board = '{}'\nhost_name = 'alpha'", server.url()));
    sandbox.start();
    let tour = Tour::of(&sandbox, |path| path.contains("/hosts/"));
    assert_eq!(tour.post("/hosts/alpha/drain", Value::Null)["state"], "draining");
    assert!(tour.get("/metrics").as_str().unwrap().contains("drover_hosts{state=\"draining\"} 1"));
    let id = tour.get("/status")["hosts"][0]["id"].as_str().unwrap().to_owned();
    assert_eq!(tour.post(&format!("/hosts/{id}/resume"), Value::Null)["state"], "up");
    assert_eq!(tour.web.call("POST /hosts/beta/drain", &[], NONE).status, 404);
    assert_eq!(tour.unvisited.take(), BTreeSet::new());
}
