//! `drover report`

use drover_tests::Sandbox;
use serde_json::json;

use crate::alerts::heard;
use crate::crew::{all, fields, get, ok};
use crate::dispatch::{assert_says, drain, each};

#[test]
fn busy_night_fits_one_screen_with_a_command_for_each_trouble() {
    let sandbox = Sandbox::new();
    ok(&sandbox, "add Earlier -- false");
    drain(&sandbox, 1);
    let since = (board::Time::now() + board::Span::from_millis(1)).to_string();
    sandbox.write("items", (0..60).map(|nth| format!("{}\n", nth % 6)).collect::<String>() + "1\n");
    sandbox.ok(&["add", "--each", "items", "--sh", "drover usage --cost 0.01; exit $1"]);
    for _ in 0..9 {
        sandbox.ok(&["add", "<b>*Decide*</b>\u{1b}[2J", "--sh", "exit 78"]);
    }
    all(&sandbox, &["schedule add often --every 100ms -- true", "schedule pause often"]);
    drain(&sandbox, 1);
    sandbox.until("slots were skipped", || {
        all(&sandbox, &["schedule resume often", "schedule pause often"]);
        get(&sandbox, "report")["skipped"][0]["schedule"] == "often"
    });

    let report = get(&sandbox, &format!("report --since {since}"));
    assert_eq!(
        fields(&report["failed"][0], "cause command"),
        json!(["exit code 1", "drover retry 3 9 15 21 27 33 39 45 51 57 62"])
    );
    assert_eq!(
        (&report["finished"]["count"], each(&report["cost"], "cost_usd")),
        (&json!(10), json!([0.61]))
    );
    let needs = each(&report["needs_you"], "command");
    assert_eq!(needs.as_array().unwrap().len(), 11);
    assert_says(&needs.to_string(), &["drover start", "drover unblock 63 --note", "\"drover retry 1\""]);
    let plain = ok(&sandbox, &format!("report --since {since}"));
    assert_says(&plain, &["Failed: 51", "11 × exit code 1", "Needs you: 11", "often: ", "Cost: $0.61"]);
    assert!(plain.lines().count() <= 24 && !plain.contains('\u{1b}'), "{plain}");
    assert_says(&ok(&sandbox, "report --markdown"), &["## Failed: 52", r"\<b\>\*Decide\*"]);
}

#[test]
fn schedule_sends_the_report_to_a_receiver() {
    let sandbox = Sandbox::new();
    sandbox.settings("[[notify]]\nname = 'me'\ncommand = 'cat >> $HOME/heard'\n[[notify]]\nname = 'down'\ncommand = 'false'");
    all(
        &sandbox,
        &["schedule add morning --every 1d -- drover report --notify me", "schedule trigger morning"],
    );
    drain(&sandbox, 0);
    let sent = &heard(&sandbox, "heard")[0];
    assert_eq!((&sent["kind"], &sent["data"]["landed"]["count"]), (&json!("report"), &json!(0)));
    assert_says(sent["text"].as_str().unwrap(), &["Needs you: 0"]);
    assert_eq!(sandbox.run(&["report", "--notify", "down"]).code, 1);
    sandbox.refused(&["report", "--notify", "nobody"], 3, "no_such_receiver");
    sandbox.refused(&["report", "--notify", "me", "--as", "somebody"], 4, "not_allowed");
}

#[test]
fn command_for_a_large_group_retries_that_group_and_no_other() {
    let sandbox = Sandbox::new();
    let rows: String = (0..300).map(|nth| format!("false,{}\n", ["even", "odd one"][nth % 2])).collect();
    sandbox.write("rows.csv", format!("command,labels\n{rows}"));
    ok(&sandbox, "add --from rows.csv");
    drain(&sandbox, 1);
    let commands = each(&get(&sandbox, "report")["failed"], "command");
    assert_eq!(
        commands,
        json!([
            "drover retry 1-299 --state failed --label=even",
            "drover retry 2-300 --state failed --label='odd one'"
        ])
    );
}
