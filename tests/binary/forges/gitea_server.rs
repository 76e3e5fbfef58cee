//! A real Gitea on loopback, with the repository acme/app.
//!
//! `owner` administers it. `robot`, whose token drover gets, and `writer` can write. `outsider` can only read.

use std::collections::BTreeMap;
use std::fs::File;

use drover_tests::{Port, Sandbox, repository};
use serde_json::{Value, json};

use super::fleet::client;
use crate::repository::sh;

pub struct Gitea {
    pub url: String,
    pub tokens: BTreeMap<&'static str, String>,
    /// Its folder, whose processes end with it.
    _place: Sandbox,
    _port: Port,
}

impl Gitea {
    /// It becomes the `origin` of the sandbox's `repo`, and of its clone `other`, which is the writer's.
    pub fn start(test: &str, sandbox: &Sandbox) -> Option<Self> {
        let program = repository().join("target/gitea/bin/gitea");
        if !program.is_file() {
            drover_tests::skip(test, "it needs Gitea, which tests/run installs");
            return None;
        }
        let (place, port) = (Sandbox::with_own_board(), Port::reserve());
        let (number, url) = (port.number, format!("http://127.0.0.1:{}", port.number));
        let user = sh(&place, "id -un");
        place.write(
            "custom/conf/app.ini",
            format!(
                "RUN_USER = {user}\nI_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true\n\
                 [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {number}\nROOT_URL = {url}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
                 [database]\nDB_TYPE = sqlite3\nSQLITE_TIMEOUT = 30000\nSQLITE_JOURNAL_MODE = WAL\n\
                 [security]\nINSTALL_LOCK = true\nPASSWORD_HASH_ALGO = pbkdf2_v1\n[api]\nMAX_RESPONSE_ITEMS = 3\n\
                 [indexer]\nISSUE_INDEXER_TYPE = db\n[oauth2]\nENABLED = false\n[actions]\nENABLED = false\n\
                 [cron.update_checker]\nENABLED = false\n[log]\nLEVEL = Error\n"
            ),
        );
        let gitea = format!("{} --work-path \"$HOME\"", program.display());
        sh(
            &place,
            &format!(
                "{gitea} migrate; {gitea} admin user create --admin --username root --password password --email root@example.com --must-change-password=false"
            ),
        );
        let log = File::create(place.root.join("log")).unwrap();
        let mut server = place.program("sh");
        server
            .args(["-c", &format!("{gitea} web &")])
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .status()
            .unwrap();
        place.until("Gitea answers", || client().get(format!("{url}/api/v1/version")).call().is_ok());
        let mut gitea = Self { url, tokens: BTreeMap::new(), _place: place, _port: port };
        for name in ["owner", "robot", "writer", "outsider"] {
            let user = json!({ "username": name, "password": "password", "email": format!("{name}@example.com"), "must_change_password": false });
            gitea.call("root", "POST /admin/users", user);
            let scopes =
                if name == "robot" { json!(["write:repository", "write:issue"]) } else { json!(["all"]) };
            let token = gitea.call(
                name,
                &format!("POST /users/{name}/tokens"),
                json!({ "name": "test", "scopes": scopes }),
            );
            gitea.tokens.insert(name, token["sha1"].as_str().unwrap().into());
        }
        gitea.call("owner", "POST /orgs", json!({ "username": "acme" }));
        gitea.call("owner", "POST /orgs/acme/repos", json!({ "name": "app" }));
        for name in ["robot", "writer"] {
            gitea.call("owner", &format!("PUT collaborators/{name}"), json!({ "permission": "write" }));
        }
        gitea.call("owner", "POST labels", json!({ "name": "drover", "color": "#000000" }));
        let remote = |name| format!("http://{name}:password@127.0.0.1:{number}/acme/app.git");
        let (robot, writer) = (remote("robot"), remote("writer"));
        sh(
            sandbox,
            &format!(
                "git -C repo remote add origin {robot}; git -C repo push -q origin main; git clone -q -b main {writer} other"
            ),
        );
        sandbox
            .until("Gitea has the first push", || gitea.call("owner", "GET ", Value::Null)["empty"] == false);
        Some(gitea)
    }

    /// `request` is a method and a path, which is below the repository unless it starts with a slash.
    pub fn attempt(&self, user: &str, request: &str, body: Value) -> (u16, Value) {
        let (method, path) = request.split_once(' ').unwrap();
        let path = if path.starts_with('/') { path.into() } else { format!("/repos/acme/app/{path}") };
        let login = self.tokens.get(user).map_or("password", String::as_str);
        let url = format!(
            "{}/api/v1{}",
            self.url.replace("//", &format!("//{user}:{login}@")),
            path.trim_end_matches('/')
        );
        let request =
            ureq::http::Request::builder().method(method).uri(url).header("content-type", "application/json");
        let mut answer = client().run(request.body(body.to_string()).unwrap()).unwrap();
        (
            answer.status().as_u16(),
            serde_json::from_str(&answer.body_mut().read_to_string().unwrap()).unwrap_or_default(),
        )
    }

    #[track_caller]
    pub fn call(&self, user: &str, request: &str, body: Value) -> Value {
        let (status, answer) = self.attempt(user, request, body);
        assert!(status < 300, "{request}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("owner", &format!("GET {path}"), Value::Null)
    }

    /// Opens an issue as `author`, and has `labeller` label it.
    pub fn issue(&self, author: &str, labeller: &str, title: &str, body: &str) -> u64 {
        let number = self.call(author, "POST issues", json!({ "title": title, "body": body }))["number"]
            .as_u64()
            .unwrap();
        self.label(labeller, number);
        number
    }

    pub fn label(&self, user: &str, number: u64) {
        self.call(user, &format!("POST issues/{number}/labels"), json!({ "labels": [1] }));
    }

    pub fn unlabel(&self, number: u64) {
        self.call("writer", &format!("DELETE issues/{number}/labels/1"), Value::Null);
    }

    pub fn comment(&self, user: &str, number: u64, body: &str) {
        self.call(user, &format!("POST issues/{number}/comments"), json!({ "body": body }));
    }

    pub fn comments(&self, number: u64) -> Vec<String> {
        let all = self.get(&format!("issues/{number}/comments"));
        all.as_array().unwrap().iter().map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }

    pub fn set_state(&self, number: u64, state: &str) {
        self.call("writer", &format!("PATCH issues/{number}"), json!({ "state": state }));
    }

    pub fn state(&self, number: u64) -> Value {
        self.get(&format!("issues/{number}"))["state"].clone()
    }

    pub fn head(&self, pull: u64) -> Value {
        self.get(&format!("pulls/{pull}"))["head"].clone()
    }

    pub fn status(&self, pull: u64, state: &str, description: &str) {
        let request = format!("POST statuses/{}", self.head(pull)["sha"].as_str().unwrap());
        self.call(
            "writer",
            &request,
            json!({ "context": "ci/test", "state": state, "description": description }),
        );
    }

    pub fn review(&self, user: &str, pull: u64, event: &str, body: &str, comments: Value) {
        let review = json!({ "event": event, "body": body, "comments": comments, "commit_id": self.head(pull)["sha"] });
        self.call(user, &format!("POST pulls/{pull}/reviews"), review);
    }
}
