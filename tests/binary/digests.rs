//! One alert for all that happened in a stretch of time.

use drover_tests::Sandbox;
use serde_json::json;

use crate::alerts::{block_one, heard};
use crate::crew::{fields, ok};
use crate::dispatch::{assert_says, drain};

fn with_digest(every: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.settings(&format!("[[notify]]\ndigest = '{every}'\ncommand = 'cat >> $HOME/heard'"));
    sandbox
}

#[test]
fn many_failures_are_one_alert_with_the_one_command_that_settles_them() {
    let sandbox = with_digest("1h");
    sandbox.write("items", "1\n1\n1\n0\n2\n");
    sandbox.ok(&["add", "--each", "items", "--sh", "exit $1"]);
    let daemon = sandbox.start();
    sandbox.refused(&["wait"], 1, "work_unfinished");
    // A daemon that dies sends nothing, and the next one has it all.
    sandbox.kill(daemon);
    assert!(heard(&sandbox, "heard").is_empty());
    drain(&sandbox, 0);
    let [digest] = &heard(&sandbox, "heard")[..] else { panic!("{}", sandbox.read("heard")) };
    assert_eq!(fields(digest, "kind next"), json!(["digest", "drover retry 1-3 5"]));
    assert_says(
        digest["text"].as_str().unwrap(),
        &["4 alerts", "3 × blocked (exit code 1): task 1-3", "exit code 2"],
    );
    assert_eq!(ok(&sandbox, "retry 1-3 5"), "retried 4 tasks: 1-3 5\n");

    block_one(&sandbox, "By hand");
    drain(&sandbox, 1);
    assert_eq!(heard(&sandbox, "heard")[1]["next"], "drover retry 1-3 5 && drover inbox");
}

#[test]
fn digest_goes_out_when_its_time_is_up_and_a_lone_alert_goes_as_it_is() {
    let sandbox = with_digest("300ms");
    ok(&sandbox, "schedule add backup --every 1h -- false");
    sandbox.start();
    ok(&sandbox, "schedule trigger backup");
    let alert = sandbox.find("it is told", || heard(&sandbox, "heard").pop());
    assert_eq!(fields(&alert, "kind schedule next"), json!(["blocked", "backup", "drover retry 1"]));
    assert_says(alert["text"].as_str().unwrap(), &["task 1 (false) of schedule `backup`"]);
    assert_says(&ok(&sandbox, "list"), &["schedule backup; gave up"]);
}
