//! The scripted GitHub of tests/github, which holds both sides to the real one's OpenAPI description.

use std::fs::File;

use drover_tests::{Sandbox, repository};
use serde_json::{Value, json};

use super::fleet::{client, with_forge};
use crate::delivery::add_remote;
use crate::repository::with_repository;

pub const TOKEN: &str = "ghp_notarealtoken";

pub struct GitHub {
    pub url: String,
    /// Its folder, whose processes end with it.
    place: Sandbox,
}

/// A sandbox whose `author` has this forge, with these further settings.
pub fn start(test: &str, settings: &str, forge: &str) -> Option<(Sandbox, GitHub)> {
    let (packages, path) =
        (repository().join("target/github/node_modules"), std::env::var_os("PATH").unwrap_or_default());
    let node = std::env::split_paths(&path).map(|folder| folder.join("node")).find(|node| node.is_file());
    let Some(node) = node.filter(|_| packages.is_dir()) else {
        drover_tests::skip(test, "it needs Node.js and GitHub's description, which tests/run installs");
        return None;
    };
    let (sandbox, place) = (with_repository(), Sandbox::with_own_board());
    add_remote(&sandbox);
    // Node looks for packages beside the script.
    std::os::unix::fs::symlink(packages, place.root.join("node_modules")).unwrap();
    for name in ["server.mjs", "description.mjs"] {
        place.write(name, place.read(repository().join("tests/github").join(name)));
    }
    place.write(".gitconfig", sandbox.read(".gitconfig"));
    let mut server = place.program("sh");
    server.args(["-c", "\"$0\" server.mjs &"]).arg(node);
    server.stdout(File::create(place.root.join("address")).unwrap()).status().unwrap();
    let github = GitHub { url: place.until_written("address"), place };
    github.script("set", json!({ "token": TOKEN, "git": sandbox.root.join("origin.git") }));
    github.serve(&sandbox, settings, forge);
    Some((sandbox, github))
}

impl GitHub {
    pub fn serve(&self, sandbox: &Sandbox, settings: &str, forge: &str) {
        with_forge(
            sandbox,
            TOKEN,
            settings,
            &format!("url = '{}'\nrepository = 'acme/app'\n{forge}", self.url),
        );
    }

    #[track_caller]
    pub fn script(&self, name: &str, fields: Value) -> Value {
        let mut answer =
            client().post(format!("{}/script/{name}", self.url)).send(fields.to_string()).unwrap();
        assert_eq!(answer.status(), 200, "{name}");
        serde_json::from_reader(answer.body_mut().as_reader()).unwrap()
    }

    /// `items` or `requests`.
    pub fn all(&self, name: &str) -> Vec<Value> {
        self.script("state", json!({}))[name].as_array().unwrap().clone()
    }

    pub fn item(&self, number: u64) -> Value {
        self.all("items")[number as usize - 1].clone()
    }

    pub fn issue(&self, author: &str, labeller: &str, body: &str) -> u64 {
        self.script(
            "issue",
            json!({ "by": author, "labeller": labeller, "title": "Change it", "body": body }),
        )["number"]
            .as_u64()
            .unwrap()
    }

    /// Waits until `count` whole polls have been made from now on, and returns their requests.
    #[track_caller]
    pub fn polls(&self, count: usize) -> Vec<Value> {
        let before = self.all("requests").len();
        self.place.find("the forge has been polled", || {
            let requests = self.all("requests").split_off(before);
            let starts: Vec<usize> =
                (0..requests.len()).filter(|&at| requests[at]["operation"] == "repos/get").collect();
            Some(requests[*starts.first()?..*starts.get(count)?].to_vec())
        })
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        let faults = self.place.read("faults");
        eprint!("{faults}");
        assert!(faults.is_empty() || std::thread::panicking(), "something did not fit GitHub's description");
    }
}
