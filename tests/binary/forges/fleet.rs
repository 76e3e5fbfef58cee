//! What the tests of both forges share.

use drover_tests::Sandbox;
use serde_json::Value;

use crate::delivery::author;
use crate::repository::sh;

pub const SECRET: &str = "hunter2-hunter2";

/// Gives the profile `author` a forge. Its worker runs the files `work` and `again`, unless a task has scripts of its own.
pub fn with_forge(sandbox: &Sandbox, token: &str, settings: &str, forge: &str) {
    let scripts = "env = { WORK = '. ~/work', AGAIN = '. ~/again' }";
    author(
        sandbox,
        &format!(
            "remote = 'origin'\nland = 'pr'\n{scripts}\n{settings}\n[forge]\ntoken = 'FORGE_TOKEN'\npoll = '300ms'\n{forge}"
        ),
    );
    set_token(sandbox, token);
}

pub fn set_token(sandbox: &Sandbox, token: &str) {
    sandbox.write("draft", format!("FORGE_TOKEN={token}\nOTHER_KEY={SECRET}\n"));
    sh(sandbox, "chmod 600 draft; mv draft \"$DROVER_HOME/secrets.env\"");
}

/// Waits until `why` with these arguments says `what`.
#[track_caller]
pub fn until_why(sandbox: &Sandbox, task: &[&str], what: &str) {
    sandbox
        .until(&format!("why says {what}"), || sandbox.run(&[&["why"], task].concat()).stdout.contains(what));
}

#[track_caller]
pub fn until_task(sandbox: &Sandbox, task: &str) -> Value {
    sandbox.until(&format!("there is a task {task}"), || sandbox.run(&["show", task]).code == 0);
    sandbox.show(task)
}

/// Waits until `task` is with its pull request, after so many `returns`. Returns the number of that.
#[track_caller]
pub fn until_proposed(sandbox: &Sandbox, task: &str, returns: u32) -> u64 {
    until_task(sandbox, task);
    sandbox.find(&format!("task {task} is proposed after {returns} returns"), || {
        let shown = sandbox.show(task);
        let is_there = shown["state"] == "landing" && shown["rejections"] == returns;
        let why = sandbox.ok(&["why", task]);
        let is_current = why.contains(" waits for ") && !why.contains("notice the last push");
        shown["pull_request"]["number"].as_u64().filter(|_| is_there && is_current)
    })
}

pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent()
}
