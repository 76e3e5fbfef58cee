use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::fields;
use crate::delivery::{critic, states, with_author, work};
use crate::dispatch::assert_says;

const PLAN: &str = r#"if grep -q 'was sent back'; then
    drover cancel 3 && drover add Third --profile author
else
    drover add First --profile author --body 'Do it well' && drover add Second --profile author --after 2
    drover wait 3 --json 2> ~/waited
fi; true"#;

fn planned(review: &str) -> drover_tests::Sandbox {
    let sandbox = with_author("");
    sandbox.worker("planner", PLAN, &format!("may_publish_to = ['author']\nreview = '{review}'"));
    sandbox.add(&["Goal", "--profile", "planner"]);
    sandbox
}

#[test]
fn plan_waits_across_rounds_until_it_is_approved() {
    let sandbox = planned("operator");
    work(&sandbox);
    assert_eq!(states(&sandbox), "review waiting waiting");
    assert_says(&sandbox.read("waited"), &["would_deadlock"]);
    assert!(sandbox.why("2").contains(&"plan".into()));
    assert_says(&sandbox.ok(&["show", "1"]), &["task 2 (waiting): First", "task 3 (waiting): Second"]);
    assert_says(&sandbox.run(&["wait"]).stderr, &["behind task 1, which is in review"]);
    sandbox.ok(&["reject", "1", "Drop the second"]);
    work(&sandbox);
    assert_eq!(states(&sandbox), "review waiting cancelled waiting");
    sandbox.ok(&["approve", "1"]);
    work(&sandbox);
    assert_eq!(states(&sandbox), "done done cancelled done");
}

#[test]
fn plan_is_cancelled_with_its_planner() {
    let sandbox = planned("operator");
    work(&sandbox);
    sandbox.ok(&["cancel", "1"]);
    assert_eq!(states(&sandbox), "cancelled cancelled cancelled");
    assert_eq!(
        fields(&sandbox.show("3"), "cancelled_reason runs"),
        json!(["it was part of the plan of task 1, which was cancelled", []])
    );
}

#[test]
fn reviewers_brief_lists_the_plan() {
    let sandbox = planned("critic");
    critic(&sandbox, "drover approve", "");
    work(&sandbox);
    assert_says(
        &sandbox.read("review-2"),
        &["Task 2: First", "Do it well", "Task 3: Second", "After task 2"],
    );
    assert_eq!(states(&sandbox), "done done done");
}

#[test]
fn owner_cannot_let_a_plan_go_by_completing_its_planner() {
    let sandbox = Sandbox::new();
    sandbox.worker("planner", "drover add Step", "review = 'operator'");
    sandbox.ok(&["agent", "enroll", "lead"]);
    sandbox.add(&["Plan it", "--profile", "planner", "--own", "--as", "lead"]);
    work(&sandbox);
    assert_says(&sandbox.ok(&["inbox"]), &["with a plan of 1 task"]);
    sandbox.refused(&["complete", "1", "Fine", "--as", "lead"], 4, "not_allowed");
    sandbox.ok(&["reject", "1", "Again", "--as", "lead"]);
    sandbox.refused(&["complete", "1", "Fine", "--as", "lead"], 4, "not_allowed");
    assert_eq!(states(&sandbox), "ready waiting");
}
