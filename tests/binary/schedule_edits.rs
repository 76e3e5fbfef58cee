//! `schedule show` and `schedule edit`.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, fields, get, ok, refused};
use crate::dispatch::{assert_says, drain, each};

#[test]
fn edit_changes_what_is_given_and_keeps_the_rest_and_the_history() {
    let sandbox = Sandbox::new();
    sandbox.write("two.csv", "command\necho one\necho two\n");
    all(
        &sandbox,
        &[
            "schedule add job --cron @daily --tz Asia/Tokyo --env A=1 --label old -- echo first",
            "schedule trigger job",
        ],
    );
    drain(&sandbox, 0);
    assert_eq!(
        fields(&get(&sandbox, "schedule edit job --cron @yearly"), "cron tz"),
        json!(["@yearly", "Asia/Tokyo"])
    );
    sandbox.ok(&["schedule", "edit", "job", "--env", "B=2", "--sh", "echo $A$B"]);
    assert_says(
        &ok(&sandbox, "schedule show job"),
        &["@yearly (Asia/Tokyo)", "echo $A$B", "A=1\n", "B=2", "old", "done, task 1"],
    );
    ok(&sandbox, "schedule trigger job");
    drain(&sandbox, 0);
    assert_eq!(ok(&sandbox, "logs 2"), "12\n");

    all(
        &sandbox,
        &[
            "schedule edit job --every 1h --overlap queue --from two.csv",
            "schedule edit job --timeout 5m",
            "schedule trigger job",
        ],
    );
    let shown = get(&sandbox, "schedule show job");
    assert_eq!(each(&shown["recent"], "tasks"), json!([[3, 4], [2], [1]]));
    assert_eq!(
        (fields(&shown, "every overlap"), each(&shown["plan"], "timeout")),
        (json!(["1h", "queue"]), json!(["5m", "5m"]))
    );
    refused(&sandbox, "schedule edit job -- true", 2, "invalid_input", &["several tasks"]);
    refused(&sandbox, "schedule edit job --every 2h --profile nobody", 3, "no_such_profile", &[]);
    refused(&sandbox, "schedule edit job --tz UTC", 2, "usage", &["--cron"]);
    refused(&sandbox, "schedule edit job", 2, "usage", &["nothing to change"]);
    assert_eq!(get(&sandbox, "schedule show job"), shown);
}

#[test]
fn new_times_take_effect_under_a_running_daemon_and_a_copy_is_shown_whole() {
    let sandbox = Sandbox::new();
    all(&sandbox, &["add -- echo copied", "schedule add job --every 1d --like 1"]);
    assert_eq!(get(&sandbox, "schedule show job")["plan"][0]["command"], json!(["echo", "copied"]));
    sandbox.start();
    ok(&sandbox, "schedule edit job --every 100ms");
    sandbox.until("a slot has fired", || get(&sandbox, "list --schedule job") != json!([]));
}
