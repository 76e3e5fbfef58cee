//! A write reports what became of it: success once it is committed, and no trace if it is not.

use std::fs::File;

use drover_tests::web::Web;
use drover_tests::{Outcome, Sandbox};
use serde_json::json;

use crate::mcp::client::Client;
use crate::onlooker::sh;

#[test]
fn write_whose_outcome_cannot_be_read_back_succeeds_with_its_ids() {
    let sandbox = Sandbox::with_own_board();
    sandbox.add(&["--hold", "--", "true"]);
    sandbox.tamper(
        "CREATE TRIGGER garble AFTER INSERT ON records WHEN NEW.shelf = 'comment'
         BEGIN UPDATE records SET doc = '[]' WHERE shelf = 'comment'; END",
    );
    let stored = |id: u64| json!({ "id": id, "stored": true });
    let said = sandbox.run(&["comment", "1", "by a command", "--json"]);
    assert!(said.code == 0 && said.stderr.contains("comment 1 is stored"), "{said:?}");
    assert_eq!(said.stdout.trim(), stored(1).to_string());
    let web = Web::start(&sandbox);
    assert_eq!(web.post("/tasks/1/comments", json!({ "text": "by HTTP" })), stored(2));
    let mut agent = Client::enrolled(&sandbox, "ada");
    let reply = agent.ok("comment", json!({ "task_id": 1, "body": "by MCP" }));
    assert_eq!((&reply["id"], &reply["stored"]), (&json!(3), &json!(true)));
    assert_eq!(agent.hang_up().0, Some(0));
}

#[test]
fn write_whose_output_is_refused_succeeds_and_says_what_was_stored() {
    let sandbox = Sandbox::new();
    let unheard = |arguments: &[&str]| {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Outcome::from(sandbox.command(arguments).stdout(full).output().unwrap())
    };
    for (write, subject) in [
        (&["add", "--", "true"][..], "task 1"),
        (&["cancel", "1", "--json"], "task 1"),
        (&["--as", "ada", "open", "edit"], "run 1 of task 2"),
        (&["--as", "ada", "submit", "edited"], "run 1"),
        (&["pause"], "the change"),
    ] {
        let said = unheard(write);
        assert!(said.code == 0 && said.stderr.contains(&format!("{subject} is stored")), "{said:?}");
    }
    assert_eq!(
        [sandbox.show("1"), sandbox.show("2")].map(|task| task["state"].clone()),
        ["cancelled", "done"]
    );
    assert_eq!(unheard(&["list"]).code, 1);
    assert_eq!(unheard(&["add", "--dry-run", "--", "true"]).code, 1);
}

#[test]
fn commit_that_fails_leaves_the_lock_folder_as_the_board_has_it() {
    let sandbox = Sandbox::with_own_board();
    sh(&sandbox, "git init -q .; mkdir .agent-tasks");
    sandbox.ok(&["--as", "ada", "open", "edit", "--file", "held"]);
    let posted =
        || sandbox.root.join(".agent-tasks/locks").read_dir().unwrap().map(|lock| lock.unwrap().path());
    let before: Vec<_> = posted().collect();
    // A deferred constraint is judged by the commit itself.
    sandbox.tamper(
        "CREATE TABLE parent (id INTEGER PRIMARY KEY);
         CREATE TABLE orphan (id REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
         CREATE TRIGGER spoil AFTER INSERT ON events BEGIN INSERT INTO orphan VALUES (1); END",
    );
    for write in [
        &["--as", "bob", "open", "edit", "--file", "a", "b"][..],
        &["--as", "ada", "lock", "c"],
        &["--as", "ada", "submit"],
    ] {
        assert!(sandbox.refused(write, 1, "board_unavailable").contains("FOREIGN KEY"));
        assert_eq!(posted().collect::<Vec<_>>(), before, "{write:?}");
    }
}
