//! The registry and the archive in `.agent-tasks/`, and the ways in which an opened task ends.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::{fields, locked, ok};
use crate::dispatch::{assert_says, drain, each, endings};
use crate::repository::{sh, with_repository};

fn read(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_str(&sandbox.read(format!("repo/.agent-tasks/{name}.json"))).unwrap()
}

fn in_repo(sandbox: &Sandbox, line: &str) -> String {
    sh(sandbox, &format!("cd repo; '{}' {line}", sandbox.binary.display()))
}

#[test]
fn each_ending_is_announced_and_archived_and_frees_the_locks() {
    let sandbox = with_repository();
    let endings =
        [("submit", "completed"), ("fail", "failed"), ("block", "blocked"), ("release", "abandoned")];
    for ((command, ending), id) in endings.into_iter().zip(1..) {
        in_repo(&sandbox, "open Work --file file --as me");
        assert_eq!(
            sh(&sandbox, "git -C repo status --porcelain; ls repo/.agent-tasks/locks | wc -l").trim(),
            "1"
        );
        in_repo(&sandbox, "lock other --as me");
        let listed = fields(&read(&sandbox, "registry")[0], "id agent objective files status");
        assert_eq!(listed, json!([id.to_string(), "me", "Work", ["file", "other"], "in_progress"]));
        sandbox.write("repo/file", command);
        assert_says(
            &in_repo(&sandbox, &format!("{command} Because --as me")),
            &[&format!("task {id} {ending} by me")],
        );
        let archived = fields(&read(&sandbox, &format!("archive/{id}")), "status result changed_files");
        assert_eq!(archived, json!([ending, "Because", ["file"]]));
        assert_eq!((read(&sandbox, "registry"), locked(&sandbox)), (json!([]), json!([])));
        assert_eq!(sh(&sandbox, "git -C repo checkout -q file; ls repo/.agent-tasks/locks"), "");
    }
    in_repo(&sandbox, "open Silent --lease 1ms --as me");
    sandbox.until_state("5", "cancelled");
    assert_eq!(read(&sandbox, "archive/5")["status"], "abandoned");
    assert_says(
        &ok(&sandbox, "report"),
        &["cancelled: 2", "1 × failed, opened by me, such as Work: Because"],
    );
}

#[test]
fn what_other_tools_wrote_stays_and_agents_at_once_lose_no_entry() {
    let sandbox = with_repository();
    let theirs = json!({ "id": "1", "agent": "other", "extra": [1] });
    sandbox.write("repo/.agent-tasks/registry.json", format!("\u{feff}[{theirs}]\r\n"));
    sandbox.write("repo/.agent-tasks/archive/1.json", "{}");
    ok(&sandbox, "list");
    std::thread::scope(|scope| {
        let sandbox = &sandbox;
        (0..8).for_each(|nth| {
            drop(scope.spawn(move || in_repo(sandbox, &format!("open Work --file f{nth} --as a{nth}"))))
        });
    });
    assert_eq!(each(&read(&sandbox, "registry"), "id"), json!(["1", "1", "2", "3", "4", "5", "6", "7", "8"]));
    ok(&sandbox, "kill 1-8");
    assert_eq!((read(&sandbox, "registry"), read(&sandbox, "archive/1")), (json!([theirs]), json!({})));
    assert_eq!(sandbox.root.join("repo/.agent-tasks/archive").read_dir().unwrap().count(), 9);

    sandbox.write("repo/.agent-tasks/registry.json", r#"[{"id": 12345678901234567890123}]"#);
    in_repo(&sandbox, "open Work --as exact");
    assert_says(&sandbox.read("repo/.agent-tasks/registry.json"), &["12345678901234567890123", "exact"]);
    sandbox.write("repo/.agent-tasks/registry.json", "[half");
    assert_says(&in_repo(&sandbox, "open Work --as me 2>&1"), &["registry.json is left as it is"]);
    assert_eq!(sandbox.read("repo/.agent-tasks/registry.json"), "[half");
}

#[test]
fn fail_costs_any_run_an_attempt_whatever_its_exit_code() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        "drover fail 'No such table' && drover fail 'No such table'",
        "attempts = 2\nbackoff = 0",
    );
    ok(&sandbox, "add Try --profile w");
    drain(&sandbox, 1);
    assert_eq!(endings(&sandbox, "1"), ["failed/gave_up", "failed/gave_up"]);
    assert_says(&ok(&sandbox, "list --state failed"), &["2 failed attempts: No such table"]);
}
