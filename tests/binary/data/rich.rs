//! A board with tasks in every state and records of every kind. None of its deadlines comes for decades.

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::{all, fields, get, ok, words};

const SETTINGS: &str = "host_name = 'example'\nquestion_timeout = '20000d'\nagent_ttl = '20000d'\n\
    [[notify]]\nname = 'pager'\non = ['cancelled']\ncommand = 'echo \"$DROVER_ALERT\" >> \"$HOME/alerts\"'";
pub const BODY: &str = "a\0b 𝄞 \u{1b}[31m \\u0000 \"quoted\"\n";
pub const ARTIFACT: &str = "tide,2.5\n";

/// The settings and profiles, which no copy holds.
pub fn configure(home: &Sandbox) {
    home.settings(SETTINGS);
    let data = r#"{"nul":"\u0000","third":0.3333333333333333,"big":18446744073709551615}"#;
    let make = format!(
        "printf '{ARTIFACT}' > tides.csv; drover once mail -- printf '\\377\\0' > /dev/null; echo making; drover comment found; \
         drover heartbeat half; drover usage --tokens 1200 --cost 0.04; drover submit made --data '{data}' --artifact tides.csv"
    );
    home.worker("maker", &make, "verify = 'test -s tides.csv'");
    home.worker("asker", "grep -q metres && { echo resumed; exit; }; drover ask --no-wait 'Which unit?'", "");
    home.worker("limited", "exit 75", "cooldown = '20000d'");
    home.worker("slow", "echo begun; echo $$ > \"$HOME/slow\"; await go; echo ended", "lease = '20000d'");
}

pub fn fill(home: &Sandbox) {
    configure(home);
    home.write("body", BODY);
    all(home, &["add gone -- true", "daemon --until-idle", "gc --tasks 0"]);
    all(home, &["add make --profile maker --body-file body --key first --label x --priority 3", "start"]);
    all(
        home,
        &["add ask --profile asker --after 2", "add fails --dir /tmp -- false", "add archived -- true"],
    );
    all(home, &["add limited --profile limited", "wait 2 5"]);
    home.until_state("4", "blocked");
    home.until("the question is parked", || home.show("3")["runs"][0]["parked"] == true);
    home.until("the profile is held", || home.show("6")["runs"][0]["reason"] == "rate_limited");
    all(home, &["stop --drain", "archive 5", "agent enroll a --capability rust", "agent enroll b"]);
    all(home, &["add reviewed --profile a --file freed", "claim 7 --as a", "submit looked --as a"]);
    all(
        home,
        &["comment 7 typo --review", "add pulled --profile a --file locked", "claim 8 --as a --lease 20000d"],
    );
    all(
        home,
        &[
            "add later --at 2090-01-01T00:00:00Z --after 8 --dir /tmp -- true",
            "add held --hold --dir /tmp -- true",
        ],
    );
    all(home, &["add dropped --profile b", "cancel 11", "send b hello --ttl 20000d", "pause maker"]);
    ok(home, "schedule add rare --every 20000d --after 2 --profile maker again");
    ok(home, "schedule trigger rare");
    // The highest ids of both tasks and runs are among those that go.
    all(home, &["add last --profile b", "claim 13 --as b", "submit --as b", "close 13 --as b", "pause"]);
    home.tamper(
        "UPDATE tasks SET doc = json_set(doc, '$.finished_at', '2001-01-01T00:00:00.000Z') WHERE id = 13",
    );
    ok(home, "gc --tasks 3651d");
}

/// All that an operator can see of the board, with the home's path taken out.
pub fn readings(home: &Sandbox) -> String {
    let lines = ["list --all", "inbox", "inbox --as b", "schedule list", "locks", "artifact 2"];
    let mut readings: Vec<Value> = lines.iter().map(|line| get(home, line)).collect();
    let ids: Vec<String> =
        readings[0].as_array().unwrap().iter().map(|task| task["id"].to_string()).collect();
    readings.extend(ids.iter().map(|id| home.show(id)));
    readings.push(fields(&get(home, "status"), "tasks paused"));
    let text = readings.iter().map(|reading| format!("{reading}\n")).collect::<String>();
    text.replace(&format!("{}/artifacts", home.home.display()), "artifacts")
}

/// Checks what `fill` made by its literal values, and then has all of it go on.
pub fn check_and_go_on(home: &Sandbox) {
    let states = [
        "done",
        "running",
        "blocked",
        "done",
        "ready",
        "review",
        "running",
        "waiting",
        "blocked",
        "cancelled",
        "ready",
    ];
    assert_eq!((2..=12).map(|id| home.show(&id.to_string())["state"].clone()).collect::<Vec<_>>(), states);
    let made = home.show("2");
    assert_eq!(fields(&made, "title body priority labels summary"), json!(["make", BODY, 3, ["x"], "made"]));
    let data = json!({ "nul": "\0", "third": 0.3333333333333333, "big": u64::MAX });
    assert_eq!(
        fields(&made["runs"][0], "id note verified host data"),
        json!([2, "half", true, "example", data])
    );
    assert_eq!(fields(&made["comments"][0], "author text run"), json!(["maker", "found", 2]));
    assert_eq!(ok(home, "artifact 2 tides.csv"), ARTIFACT);
    assert_eq!(home.show("4")["blocked_reason"], "gave up after 1 failed attempt: exit code 1");
    assert_eq!(home.show("5")["archived"], true);
    assert_eq!(fields(&home.show("3")["questions"][0], "id text answer"), json!([1, "Which unit?", null]));
    assert_eq!(fields(&get(home, "locks")[0], "task actor"), json!([8, "a"]));
    assert_eq!(fields(&get(home, "inbox --as b")[0], "kind text"), json!(["message", "hello"]));
    assert_eq!(get(home, "schedule list")[0]["name"], "rare");
    assert!(home.why("6").contains(&"rate_limited".to_owned()), "{:?}", home.why("6"));
    assert_eq!(get(home, "status")["paused"], true);
    home.refused(&words("show 13"), 3, "no_such_task");

    home.write("body", BODY);
    assert_eq!(
        ok(home, "add make --profile maker --body-file body --key first --label x --priority 3"),
        "2\n"
    );
    all(
        home,
        &[
            "answer 1 metres",
            "submit finished --as a",
            "close 8",
            "resolve 2 mended",
            "close 7",
            "ack 1 --as b",
        ],
    );
    assert_eq!(
        (get(home, "locks"), get(home, "comment 7 thanks")["id"].as_u64() > Some(2)),
        (json!([]), true)
    );
    let next = home.add(&["--", "echo", "next"]);
    assert!(next.parse::<u64>().unwrap() > 13, "{next}");
    all(
        home,
        &["unblock 10", "resume", "resume maker", "start", &format!("wait 3 10 12 {next}"), "stop --drain"],
    );
    assert_eq!(
        (home.show("3")["summary"].clone(), home.show("12")["summary"].clone()),
        (json!("resumed"), json!("made"))
    );
    assert_eq!(home.ok(&["logs", &next]), "next\n");
    assert!(home.show(&next)["runs"][0]["id"].as_u64() > Some(9));
}
