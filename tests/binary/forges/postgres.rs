//! One forge, and two hosts that share a board.

use drover_tests::postgres::Server;
use serde_json::json;

use super::fleet::until_proposed;
use super::github_server::start;
use crate::delivery::{states, with_author};
use crate::repository::sh;

#[test]
fn each_issue_is_one_task_and_another_host_carries_on_with_its_pull_request() {
    let Some(server) = Server::start() else { return };
    let Some((mut first, github)) = start("a forge with two hosts", "", "issues = 'drover'") else { return };
    let (mut second, board) = (with_author(""), server.database());
    sh(&second, &format!("rm -rf repo; git clone -q {}/origin.git repo", first.root.display()));
    github.serve(&second, "", "issues = 'drover'");
    for (host, name) in [(&mut first, "first"), (&mut second, "second")] {
        host.env.push(("DROVER_BOARD".into(), board.clone()));
        host.settings(&format!("host_name = '{name}'"));
        host.write("work", "echo new > task-$DROVER_TASK");
        host.write("again", "echo again >> task-$DROVER_TASK");
        host.start();
    }
    (0..3).for_each(|_| _ = github.issue("writer", "writer", ""));
    let [pull, ..] = ["1", "2", "3"].map(|task| until_proposed(&first, task, 0));
    first.ok(&["stop"]);
    github.script("review", json!({ "number": pull, "by": "writer", "state": "CHANGES_REQUESTED" }));
    assert_eq!(until_proposed(&second, "1", 1), pull);
    let branch = github.item(pull)["branch"].as_str().unwrap().to_owned();
    assert_eq!(sh(&first, &format!("git -C origin.git show {branch}:task-1")), "new\nagain");
    assert_eq!(second.show("1")["runs"][1]["branch"], format!("{branch}-work"));
    assert_eq!((states(&second), github.all("items").len()), ("landing landing landing".into(), 6));
}
