//! `drover stats`: what it counts, and what it leaves out of each time.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::onlooker::add_all;

fn row(sandbox: &Sandbox, profile: &str) -> Value {
    sandbox.json(&["stats", "--profile", profile])["rows"][0].clone()
}

fn millis(time: &Value) -> i64 {
    time.as_str().unwrap().parse::<board::Time>().unwrap().0
}

#[test]
fn outcomes_and_retries_are_counted_by_profile() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.json(&["stats"])["total"]["runs"], 0);
    sandbox.worker("flaky", "[ $DROVER_ATTEMPT = 3 ]", "backoff = 0");
    sandbox.add(&["third time", "--profile", "flaky"]);
    for script in ["true", "true", "exit 1", "exit 78"] {
        sandbox.add(&["--sh", script]);
    }
    sandbox.run(&["daemon", "--until-idle"]);
    // Two results were wanted, so the second run is no retry.
    let task = sandbox.add(&["twice", "--runs", "2"]);
    for agent in ["a", "b"] {
        sandbox.ok(&["agent", "enroll", agent]);
        sandbox.ok(&["claim", &task, "--as", agent]);
    }

    let stats = sandbox.json(&["stats"]);
    let rows = stats["rows"].as_array().unwrap();
    let of = |pointer: &str| rows.iter().map(|row| row.pointer(pointer).unwrap().clone()).collect::<Value>();
    assert_eq!(of("/profile"), json!(["a", "b", "flaky", "shell"]));
    assert_eq!(of("/runs"), json!([1, 1, 3, 4]));
    assert_eq!(of("/retries"), json!([0, 0, 2, 0]));
    assert_eq!(of("/outcomes/submitted"), json!([0, 0, 1, 2]));
    assert_eq!(of("/outcomes/failed"), json!([0, 0, 2, 1]));
    assert_eq!(of("/outcomes/blocked"), json!([0, 0, 0, 1]));
    assert_eq!(of("/outcomes/live"), json!([1, 1, 0, 0]));
    assert_eq!(of("/running_ms/count"), json!([0, 0, 3, 4]));
    assert_eq!((&stats["total"]["runs"], &stats["total"]["reasons"]), (&json!(9), &json!({ "exit": 3 })));
    let table = sandbox.ok(&["stats"]);
    let total: Vec<&str> = table.lines().last().unwrap().split_whitespace().take(6).collect();
    assert_eq!(total, ["(all)", "9", "3", "3", "3", "2"], "{table}");
}

#[test]
fn waiting_counts_from_when_the_task_could_be_claimed() {
    let sandbox = Sandbox::new();
    for name in ["first", "after", "later"] {
        sandbox.worker(name, "sleep 0.1", "");
    }
    let first = sandbox.add(&["first", "--profile", "first"]);
    let after = sandbox.add(&["after", "--profile", "after", "--after", &first]);
    let later = sandbox.add(&["later", "--profile", "later", "--at", "+500ms"]);
    sandbox.ok(&["edit", &first, "--priority", "5"]);
    // Nothing looks at the board until well after the start time, and yet the wait counts from then.
    let start_time = millis(&sandbox.show(&later)["not_before"]);
    sandbox.until("the start time is past", || board::Time::now().0 > start_time + 200);
    sandbox.ok(&["daemon", "--until-idle"]);

    let first_shown = sandbox.show(&first);
    for (task, profile, since) in [
        (&first, "first", millis(&first_shown["created_at"])),
        (&after, "after", millis(&first_shown["finished_at"])),
        (&later, "later", start_time),
    ] {
        let (run, row) = (&sandbox.show(task)["runs"][0], row(&sandbox, profile));
        assert_eq!(row["waiting_ms"]["median"], millis(&run["started_at"]) - since, "{profile}");
        assert_eq!(row["running_ms"]["p95"], millis(&run["ended_at"]) - millis(&run["started_at"]));
    }
}

#[test]
fn backoff_is_not_waiting_and_a_question_is_not_running() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "[ $DROVER_ATTEMPT = 2 ] && drover ask 'may I?'", "backoff = '300ms'");
    sandbox.start();
    sandbox.add(&["work", "--profile", "w"]);
    let event = |kind: &str| sandbox.events().into_iter().find(|event| event["kind"] == kind);
    sandbox.find("it asks", || event("question"));
    sandbox.ok(&["answer", "1", "yes"]);
    let task = sandbox.until_state("1", "done");
    let at = |run: usize, field: &str| millis(&task["runs"][run][field]);
    let asked = millis(&event("answered").unwrap()["at"]) - millis(&event("question").unwrap()["at"]);
    let backed_off = millis(&event("ready").unwrap()["data"]["retry_at"]);
    let row = row(&sandbox, "w");
    let waited = at(0, "started_at") - millis(&task["created_at"]) + at(1, "started_at") - backed_off;
    assert_eq!(row["waiting_ms"]["total"], waited);
    let ran = at(0, "ended_at") - at(0, "started_at") + at(1, "ended_at") - at(1, "started_at");
    assert_eq!(row["running_ms"]["total"], ran - asked);
}

#[test]
fn periods_hold_their_own_runs_and_older_runs_are_not_read() {
    let sandbox = Sandbox::new();
    add_all(&sandbox, (0..80).map(|_| json!({ "command": ["true"] })));
    sandbox.ok(&["daemon", "--until-idle"]);
    let today = board::Time::now().0 / 86_400_000 * 86_400_000;
    let day = |back: i64| board::Time(today - back * 86_400_000).to_string();
    for (last, back, cpu, memory) in [(80, 1, "2s", 5), (60, 2, "1s", 9), (50, 30, "1h", 99)] {
        let doc = format!("json_set(json_set(doc, '$.started_at', '{}'), '$.cpu', '{cpu}')", day(back));
        // `json_set` makes a string, whose quotes must go.
        let doc = format!(r#"replace(json_set({doc}, '$.peak_memory', 'PEAK'), '"PEAK"', '{memory}')"#);
        sandbox.tamper(&format!("UPDATE runs SET doc = {doc} WHERE id <= {last}"));
    }
    sandbox.tamper("UPDATE runs SET doc = 'unreadable' WHERE id <= 10");
    sandbox.tamper("DELETE FROM records WHERE shelf = 'tally'");

    let stats = sandbox.json(&["stats", "--by", "day"]);
    let figures = |row: &Value| json!([row["period"], row["runs"], row["cpu_ms"], row["peak_memory"]]);
    let rows: Value = stats["rows"].as_array().unwrap().iter().map(figures).collect();
    assert_eq!(rows, json!([[day(2), 10, 10_000, 9], [day(1), 20, 40_000, 5]]));
    assert_eq!(figures(&stats["total"]), json!([null, 30, 50_000, 9]));
    assert_eq!(sandbox.json(&["stats", "--since", &day(1)])["total"]["runs"], 20);
    sandbox.refused(&["stats", "--since", "60d"], 1, "board_damaged");
}

#[test]
fn rejected_result_is_no_success_and_real_use_is_summed() {
    let sandbox = Sandbox::new();
    let count = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done";
    sandbox.add(&["--sh", count, "--verify", "false"]);
    sandbox.add(&["--sh", count, "--verify", "true"]);
    assert_eq!(sandbox.run(&["daemon", "--until-idle"]).code, 1);
    let row = row(&sandbox, "shell");
    assert_eq!((&row["outcomes"]["submitted"], &row["outcomes"]["rejected"]), (&json!(1), &json!(1)));
    assert!(row["cpu_ms"].as_i64() > Some(10) && row["peak_memory"].as_u64() > Some(100_000), "{row}");
}

#[test]
fn bad_options_are_refused_with_the_next_step() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox
            .refused(&["stats", "--profile", "shel"], 3, "no_such_profile")
            .contains("did you mean `shell`?")
    );
    assert!(sandbox.refused(&["stats", "--by", "month"], 2, "usage").contains("hour, day or week"));
    assert!(
        sandbox
            .refused(&["stats", "--by", "hour", "--since", "365d"], 2, "limit_exceeded")
            .contains("--since")
    );
    sandbox.refused(&["stats", "--since", "soon"], 2, "usage");
}

#[test]
fn forgotten_runs_leave_the_stored_sums() {
    let sandbox = Sandbox::with_own_board();
    let job = |nth: usize| json!({ "command": [if nth < 20 { "false" } else { "true" }], "attempts": 1 });
    sandbox.profile("shell", "trip_after = 0");
    add_all(&sandbox, (0..140).map(job));
    sandbox.start();
    let board = rusqlite::Connection::open(sandbox.home.join("board.db")).unwrap();
    let blocks = "SELECT count(*) FROM records WHERE shelf = 'tally' AND key <> 'edition'";
    sandbox.until("two blocks are stored", || board.query_row(blocks, [], |row| row.get(0)) == Ok(2));
    sandbox.until("all have ended", || sandbox.json(&["status"])["tasks"]["done"] == 120);
    assert_eq!(
        crate::crew::fields(&sandbox.json(&["stats"])["total"]["outcomes"], "failed submitted"),
        json!([20, 120])
    );
    sandbox.ok(&["doctor"]);
    sandbox.ok(&["gc", "--tasks", "0"]);
    sandbox.ok(&["doctor"]);
    assert_eq!(sandbox.json(&["stats"])["total"]["runs"], 20);
}
