//! Agents and people at one board. A command is given as one line, which is split at its spaces.

use std::time::{Duration, Instant};

use drover_tests::Sandbox;
use serde_json::Value;

use crate::dispatch::{assert_says, each};

pub fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// A board on which these agents are enrolled.
pub fn crew(agents: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    agents.iter().for_each(|agent| drop(sandbox.ok(&["agent", "enroll", agent])));
    sandbox
}

#[track_caller]
pub fn ok(sandbox: &Sandbox, line: &str) -> String {
    sandbox.ok(&words(line))
}

/// Runs commands in turn. All must succeed.
#[track_caller]
pub fn all(sandbox: &Sandbox, lines: &[&str]) {
    for line in lines {
        ok(sandbox, line);
    }
}

#[track_caller]
pub fn get(sandbox: &Sandbox, line: &str) -> Value {
    sandbox.json(&words(line))
}

/// Runs a `claim` or an `open`, and returns the run's token.
#[track_caller]
pub fn token(sandbox: &Sandbox, line: &str) -> String {
    get(sandbox, line)["token"].as_str().unwrap().to_owned()
}

/// Runs a command that must be refused, say each of `parts`, and change nothing.
#[track_caller]
pub fn refused(sandbox: &Sandbox, line: &str, exit: i32, code: &str, parts: &[&str]) {
    let board = || (get(sandbox, "list --all"), sandbox.events());
    let before = board();
    assert_says(&sandbox.refused(&words(line), exit, code), parts);
    assert_eq!(board(), before, "`{line}` was refused, yet changed the board");
}

/// Some fields of an object, as an array.
pub fn fields(object: &Value, names: &str) -> Value {
    names.split(' ').map(|name| object[name].clone()).collect()
}

/// An actor's inbox, each item as `kind id`.
#[track_caller]
pub fn inbox(sandbox: &Sandbox, actor: &str) -> Vec<String> {
    let item = |item: &Value| format!("{} {}", item["kind"].as_str().unwrap(), item["id"]);
    sandbox.json(&["--as", actor, "inbox"]).as_array().unwrap().iter().map(item).collect()
}

/// The paths that are locked.
#[track_caller]
pub fn locked(sandbox: &Sandbox) -> Value {
    each(&get(sandbox, "locks"), "path")
}

/// Lets a lease or a timeout of this many seconds, begun before now, run out.
pub fn outwait(sandbox: &Sandbox, seconds: u64) {
    let end = Instant::now() + Duration::from_millis(seconds * 1000 + 500);
    sandbox.until("the time has passed", || Instant::now() > end);
}

/// For a scenario that must act within a lease of so many seconds. It returns false if it was too
/// late, and is then given a longer one, so that a slow machine costs only time.
#[track_caller]
pub fn with_time_enough(scenario: impl FnMut(u64) -> bool) {
    assert!([2, 6, 18].into_iter().any(scenario), "the time ran out however much was given");
}
