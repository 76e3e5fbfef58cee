//! A write that names the revisions that its caller saw is refused if one has changed.

use drover_tests::Sandbox;
use drover_tests::web::Web;
use serde_json::json;

use super::NONE;
use crate::crew::{all, ok};

fn seen(sandbox: &Sandbox) -> String {
    format!("Drover-If-Unchanged: 1.{}", sandbox.show("1")["revision"])
}

#[test]
fn each_change_that_bears_on_a_decision_outdates_what_was_seen() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "true", "");
    sandbox.worker("other", "true", "");
    all(&sandbox, &["agent enroll lead", "--as lead add t --own --hold --profile w", "agent retire lead"]);
    let web = Web::start(&sandbox);
    for changes in [
        &["edit 1 --title u"][..],
        &["block 1 again"],
        &["reassign 1 other"],
        &["adopt 1"],
        &["unblock 1", "block 1 again"],
    ] {
        let before = seen(&sandbox);
        all(&sandbox, changes);
        let refused = web.call("POST /tasks/1/cancel", &[&before], NONE);
        assert!(refused.status == 409 && refused.text().contains("task_changed"), "{changes:?}");
    }
    let before = seen(&sandbox);
    ok(&sandbox, "comment 1 harmless");
    // The repeat of a write that was made is answered, though that write changed the task.
    for _ in 0..2 {
        assert_eq!(
            web.call("POST /tasks/1/cancel", &[&before, "Idempotency-Key: k"], NONE).ok()["state"],
            "cancelled"
        );
    }
    for malformed in ["1", "1.x", "1.1,", ""] {
        let header = format!("Drover-If-Unchanged: {malformed}");
        assert_eq!(web.call("POST /tasks/1/archive", &[&header], NONE).status, 400, "{malformed}");
    }
}

#[test]
fn decision_about_many_passes_over_one_that_has_changed() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add --hold -- true", "add --hold -- true"]);
    let (web, before) = (Web::start(&sandbox), seen(&sandbox));
    ok(&sandbox, "edit 1 --title u");
    let decided =
        web.call("POST /decisions", &[&before], &json!({ "action": "cancel", "tasks": [1, 2] })).ok();
    assert_eq!(json!([decided["tasks"], decided["passed_over"][0]["tasks"]]), json!([[2], [1]]));
    for wrong in [
        json!({ "action": "cancel", "tasks": [] }),
        json!({ "action": "cancle", "tasks": [1] }),
        json!({ "action": "block", "tasks": [1] }),
    ] {
        assert_eq!(web.call("POST /decisions", &[], &wrong).status, 400, "{wrong}");
    }
}
