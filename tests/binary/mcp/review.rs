//! Review and landing through the tools.

use serde_json::json;

use super::client::Client;
use crate::delivery::{author, critic, files, git, with_author, work, write};
use crate::dispatch::assert_says;

#[test]
fn reviewer_reads_the_diff_and_gives_its_verdicts() {
    let sandbox = with_author("review = 'critic'\nland = 'squash'");
    critic(
        &sandbox,
        r#"echo "$DROVER_AUTH_FILE" > ~/auth-$DROVER_RUN; await go-$DROVER_RUN"#,
        "exit_grace = '5m'",
    );
    write(&sandbox, "echo draft > page", "echo final > page", &[]);
    sandbox.start();
    let reviewer = |run: u32| {
        Client::connect(&sandbox, &["--token-file", &sandbox.until_written(&format!("auth-{run}"))])
    };

    let mut first = reviewer(2);
    assert_says(first.ok("diff", json!({}))["diff"].as_str().unwrap(), &["+draft"]);
    assert_says(&first.refused("complete", json!({}), "not_allowed"), &["kanban_approve"]);
    first.ok("reject", json!({ "reason": "Finish it" }));
    first.refused("approve", json!({}), "run_over");
    sandbox.write("go-2", "");

    let mut second = reviewer(4);
    assert_says(second.ok("diff", json!({ "run_id": 3 }))["diff"].as_str().unwrap(), &["-draft", "+final"]);
    second.ok("approve", json!({ "note": "Good" }));
    sandbox.write("go-4", "");
    sandbox.until_state("1", "done");
    assert_eq!(git(&sandbox, "show main:page"), "final");
}

#[test]
fn owner_chooses_a_base_and_lands_its_task_there() {
    let sandbox = with_author("");
    author(&sandbox, "env = { WORK = 'touch fix' }");
    git(&sandbox, "branch release");
    let mut lead = Client::enrolled(&sandbox, "lead");
    lead.ok("create", json!({ "title": "Backport", "assignee": "author", "base": "release", "own": true }));
    work(&sandbox);
    Client::enrolled(&sandbox, "stranger").refused("land", json!({ "tasks": [1] }), "not_allowed");
    assert_eq!(lead.ok("approve", json!({ "task_id": 1 }))["state"], "done");
    assert_eq!(lead.ok("land", json!({ "tasks": 1, "method": "rebase" }))["tasks"][0]["state"], "landing");
    work(&sandbox);
    assert_eq!([files(&sandbox, "main"), files(&sandbox, "release")], ["", "fix"]);
}
