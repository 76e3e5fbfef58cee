//! Schedules. A slot that must come at a chosen moment is moved there while no daemon runs, or by a false clock.

use board::{Span, Time};
use drover_tests::Sandbox;
use drover_tests::processes::is_alive;
use serde_json::{Value, json};

use crate::clock::{until_noticed, with_a_clock};

const GRAPH: &str = r#"
[[task]]
name = "fetch"
key = "fetch"
sh = 'echo "fetch $DROVER_SCHEDULE $DROVER_SCHEDULED_AT" >> seen'
[[task]]
name = "load"
after = "fetch"
sh = 'echo "load $DROVER_SCHEDULE $DROVER_SCHEDULED_AT" >> seen'
"#;

/// Splits `line` at spaces. In a word, `_` stands for a space, except in a zone.
fn words(line: &str) -> Vec<String> {
    let word = |word: &str| if word.contains("New_York") { word.into() } else { word.replace('_', " ") };
    ["schedule".into()].into_iter().chain(line.split(' ').map(word)).collect()
}

#[track_caller]
pub fn schedule(sandbox: &Sandbox, line: &str) -> String {
    sandbox.ok(&words(line).iter().map(String::as_str).collect::<Vec<_>>())
}

#[track_caller]
fn refused(sandbox: &Sandbox, line: &str, exit: i32, code: &str) -> String {
    sandbox.refused(&words(line).iter().map(String::as_str).collect::<Vec<_>>(), exit, code)
}

pub fn listed(sandbox: &Sandbox, name: &str) -> Value {
    let all = sandbox.json(&["schedule", "list"]);
    all.as_array().unwrap().iter().find(|schedule| schedule["name"] == name).unwrap().clone()
}

pub fn tasks(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    sandbox.json(&["list", "--all", "--schedule", name]).as_array().unwrap().clone()
}

/// The data of a schedule's events of one kind.
pub fn told(sandbox: &Sandbox, kind: &str, name: &str) -> Vec<Value> {
    let events = sandbox.events().into_iter();
    events
        .filter(|event| event["kind"] == kind && event["data"]["schedule"] == name)
        .map(|event| event["data"].clone())
        .collect()
}

fn time(value: &Value) -> Time {
    value.as_str().unwrap().parse().unwrap()
}

/// In `statements`, `KEY` is the column that holds a record's key, if that is short.
fn sql(sandbox: &Sandbox, statements: &str) {
    let key = if sandbox.database.is_some() { "convert_from(prefix, 'UTF8')" } else { "key" };
    sandbox.tamper(&statements.replace("KEY", key));
}

/// Leaves the board as if no daemon had run since `at`, when every schedule's next slot was.
pub fn overdue_since(sandbox: &Sandbox, at: Time) {
    let set = format!("due_at = {}, doc = json_set(doc, '$.next_at', '{at}')", at.0);
    sql(sandbox, &format!("UPDATE records SET {set} WHERE shelf = 'schedule'"));
}

#[test]
fn each_slot_publishes_its_own_copy_of_the_graph_as_it_was_when_added() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.toml", GRAPH);
    schedule(&sandbox, "add etl --every 300ms --from plan.toml");
    sandbox.write("plan.toml", "broken");
    assert_eq!(sandbox.json(&["list"]), json!([]));
    sandbox.start();
    sandbox.until("two slots have run", || sandbox.read("seen").lines().count() >= 4);
    schedule(&sandbox, "pause etl");
    sandbox.ok(&["wait"]);
    let (tasks, mut expected) = (tasks(&sandbox, "etl"), String::new());
    for pair in tasks.chunks(2) {
        assert_eq!((&pair[1]["after"], &pair[1]["schedule"]), (&json!([pair[0]["id"]]), &json!("etl")));
        expected += &format!("fetch etl {0}\nload etl {0}\n", time(&pair[0]["scheduled_at"]));
    }
    assert_eq!(sandbox.read("seen"), expected);
    assert_eq!(listed(&sandbox, "etl")["last"]["outcome"], "done");
    assert!(schedule(&sandbox, "list").contains("done"));
    assert_eq!(sandbox.show(&sandbox.add(&["--like", "1", "--hold"]))["schedule"], Value::Null);
}

#[test]
fn next_keeps_to_weekdays_and_fires_a_fixed_time_once_at_each_clock_change() {
    let sandbox = Sandbox::new();
    let next = |expression: &str, from: &str| {
        schedule(&sandbox, &format!("next {expression} --tz America/New_York --from {from} --count 3"))
            .replace('\n', " ")
    };
    for (expression, from, expected) in [
        ("30_2_*_*_*", "2031-03-08", "03-08T02:30:00-05:00 03-09T03:00:00-04:00 03-10T02:30:00-04:00"),
        ("30_1_*_*_*", "2031-11-01", "11-01T01:30:00-04:00 11-02T01:30:00-04:00 11-03T01:30:00-05:00"),
        (
            "*_*_*_*_*",
            "2031-03-09T06:58:00Z",
            "03-09T01:59:00-05:00 03-09T03:00:00-04:00 03-09T03:01:00-04:00",
        ),
        (
            "*_*_*_*_*",
            "2031-11-02T05:58:00Z",
            "11-02T01:59:00-04:00 11-02T01:00:00-05:00 11-02T01:01:00-05:00",
        ),
        ("0_9_*_*_1-5", "2031-01-02", "01-02T09:00:00-05:00 01-03T09:00:00-05:00 01-06T09:00:00-05:00"),
        ("0_9_*_*_0", "2031-01-02", "01-05T09:00:00-05:00 01-12T09:00:00-05:00 01-19T09:00:00-05:00"),
        ("0_9_*_jan_7", "2031-01-02", "01-05T09:00:00-05:00 01-12T09:00:00-05:00 01-19T09:00:00-05:00"),
        ("@daily", "2031-01-02", "01-03T00:00:00-05:00 01-04T00:00:00-05:00 01-05T00:00:00-05:00"),
    ] {
        assert_eq!(next(expression, from).replace("2031-", "").trim(), expected, "{expression}");
    }
    assert!(!sandbox.home.exists());
}

#[test]
fn bad_schedule_is_refused_by_its_cause_and_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write("cycle.jsonl", r#"{"name":"a","after":"a","sh":"true"}"#);
    sandbox.write("keys.jsonl", r#"{"key":"k","sh":"true"}"#.repeat(2));
    sandbox.write("late.jsonl", "{\"sh\":\"true\"}\n{\"title\":\"t\",\"profile\":\"nobody\"}");
    sandbox.write("huge.jsonl", r#"{"sh":"true"}"#.repeat(1001));
    schedule(&sandbox, "add taken --every 1h -- true");
    let before = sandbox.events();
    for (line, exit, code, said) in [
        ("add s --cron 61_*_*_*_* -- true", 2, "invalid_input", "minute (0-59)"),
        ("add s --cron *_*_* -- true", 2, "invalid_input", "3 fields"),
        ("add s --cron @reboot -- true", 2, "invalid_input", "@daily"),
        ("add s --cron 0_0_30_2_* -- true", 2, "invalid_input", "never fire"),
        ("next 0_0_31_4_*", 2, "invalid_input", "never fire"),
        ("add s --cron @daily --tz Europe/Berln -- true", 2, "invalid_input", "Europe/Berlin"),
        ("add s --every 0 -- true", 2, "invalid_input", "too short"),
        ("add s --every 1h --tz UTC -- true", 2, "usage", "--tz"),
        ("add s --every 1h --cron @daily -- true", 2, "usage", "--cron"),
        ("add s --every 1h echo hi", 2, "usage", "after `--`"),
        ("next @daily --tz CEST", 2, "invalid_input", "such as Europe/Berlin"),
        ("add s -- true", 2, "usage", "--every"),
        ("add s --every 1h", 2, "invalid_input", "a title, a body or a command"),
        ("add s --every 1h --after 9 -- true", 3, "no_such_task", "task 9"),
        ("add s --every 1h --from cycle.jsonl", 2, "cycle", "a -> a"),
        ("add s --every 1h --from keys.jsonl", 2, "invalid_input", "earlier row"),
        ("add s --every 1h --from late.jsonl", 3, "no_such_profile", "line 2"),
        ("add s --every 1h --from huge.jsonl", 2, "limit_exceeded", "1000"),
        ("add taken --every 1h -- true", 4, "name_taken", "schedule edit taken"),
        ("remove taken --as lead", 4, "not_allowed", "operator"),
        ("pause takn", 3, "no_such_schedule", "`taken`"),
    ] {
        let message = refused(&sandbox, line, exit, code);
        assert!(message.contains(said), "{line}: {message}");
    }
    assert_eq!(sandbox.events(), before);
    assert_eq!(sandbox.add(&["--", "true"]), "1");
}

#[test]
fn zone_is_the_local_one_at_creation_and_secrets_are_not_stored() {
    let mut sandbox = Sandbox::new();
    sandbox.worker("agent", "true", "secrets = ['PASSWORD']");
    sandbox.env.extend([("TZ".into(), "Asia/Tokyo".into()), ("PASSWORD".into(), "hunter2hunter2".into())]);
    for _ in 0..2 {
        schedule(&sandbox, "add s --key once --cron @daily --profile agent --body use_hunter2hunter2");
    }
    sandbox.env.clear();
    assert!(listed(&sandbox, "s")["next_at"].as_str().unwrap().ends_with("T15:00:00.000Z"));
    let body = sandbox.show(schedule(&sandbox, "trigger s").trim())["body"].to_string();
    assert!(body.contains("use ") && !body.contains("hunter2"), "{body}");
}

#[test]
fn daemon_that_was_down_across_five_slots_applies_the_catch_up_policy_and_records_the_skips() {
    let sandbox = Sandbox::new();
    for policy in ["none", "latest", "all"] {
        let script = format!("mkdir_{policy}_&&_sleep_0.05_&&_rmdir_{policy}");
        schedule(&sandbox, &format!("add {policy} --every 1h --catch-up {policy} --sh {script}"));
    }
    // The last of the five is only just past, and still no daemon was there for it.
    let first = Time::now() - Span::hours(4) - Span::seconds(1);
    let slots: Vec<Time> = (0..5).map(|hours| first + Span::hours(hours)).collect();
    overdue_since(&sandbox, first);
    for _ in 0..2 {
        sandbox.ok(&["daemon", "--until-idle"]);
        for (policy, skipped) in [("none", 5), ("latest", 4), ("all", 0)] {
            let fired: Vec<Time> =
                tasks(&sandbox, policy).iter().map(|task| time(&task["scheduled_at"])).collect();
            assert_eq!(fired, slots[skipped..], "{policy}");
            let skips = told(&sandbox, "slot_skipped", policy);
            let skips: Vec<_> = skips
                .iter()
                .map(|skip| json!([skip["reason"], skip["count"], skip["first"], skip["last"]]))
                .collect();
            let expected = (skipped > 0).then(|| json!(["missed", skipped, first, slots[skipped - 1]]));
            assert_eq!(skips, expected.as_slice(), "{policy}");
            assert_eq!(time(&listed(&sandbox, policy)["next_at"]), first + Span::hours(5));
        }
    }
    assert!(sandbox.ok(&["why"]).contains("schedule `none` skipped 5 slots"));
    assert!(sandbox.why("").contains(&"slot_skipped".into()));
}

#[test]
fn catching_up_is_bounded_and_every_one_of_many_overdue_schedules_is_served() {
    let sandbox = Sandbox::new();
    sandbox.write("big.jsonl", r#"{"sh":"true","hold":true}"#.repeat(200));
    schedule(&sandbox, "add a-big --every 1h --from big.jsonl");
    schedule(&sandbox, "add all --every 1h --catch-up all --hold -- true");
    schedule(&sandbox, "add none --every 1h --catch-up none -- true");
    overdue_since(&sandbox, Time::now() - Span::hours(999) - Span::seconds(1));
    sandbox.start();
    sandbox.until("the backlog is published", || tasks(&sandbox, "all").len() == 100);
    sandbox.until("all have been met", || listed(&sandbox, "none")["skipped"] == 1000);
    assert_eq!((&listed(&sandbox, "all")["skipped"], tasks(&sandbox, "a-big").len()), (&json!(900), 200));
}

#[test]
fn slow_job_on_a_fast_schedule_does_not_pile_up() {
    let sandbox = Sandbox::new();
    sandbox.worker("slow", "await go", "concurrency = 8");
    schedule(&sandbox, "add skip t --every 100ms --profile slow");
    schedule(&sandbox, "add queue t --every 100ms --profile slow --overlap queue");
    sandbox.start();
    sandbox.until("slots have been skipped", || {
        told(&sandbox, "slot_skipped", "skip").iter().filter(|skip| skip["reason"] == "overlap").count() >= 3
    });
    let queued = sandbox.find("slots wait", || {
        listed(&sandbox, "queue")["queued"].as_array().filter(|queued| queued.len() >= 3).cloned()
    });
    assert_eq!([tasks(&sandbox, "skip").len(), tasks(&sandbox, "queue").len()], [1, 1]);
    assert!(sandbox.why("").contains(&"slot_queued".into()));
    sandbox.write("go", "");
    let served =
        sandbox.find("the queue moves", || Some(tasks(&sandbox, "queue")).filter(|tasks| tasks.len() > 3));
    assert!(time(&served[1]["scheduled_at"]) >= time(&queued[0]));
    for pair in served.windows(2) {
        assert!(time(&pair[0]["finished_at"]) <= time(&pair[1]["created_at"]));
        assert!(time(&pair[0]["scheduled_at"]) < time(&pair[1]["scheduled_at"]));
    }
}

#[test]
fn replace_cancels_the_earlier_graph_and_starts_once_its_worker_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "stubborn",
        "trap '' TERM; echo $$ > $HOME/pid$DROVER_TASK; await go$DROVER_TASK",
        "concurrency = 2\nkill_grace = '10m'",
    );
    sandbox.write("plan.jsonl", r#"{"name":"a","title":"a","profile":"stubborn"}{"after":"a","sh":"true"}"#);
    schedule(&sandbox, "add s --every 1h --overlap replace --from plan.jsonl");
    sandbox.start();
    assert_eq!(schedule(&sandbox, "trigger s"), "1\n2\n");
    let worker = sandbox.until_written("pid1").parse().unwrap();
    assert_eq!(schedule(&sandbox, "trigger s"), "");
    assert!(sandbox.until_state("2", "cancelled")["cancelled_reason"].to_string().contains("replaces"));
    sandbox.until("it is told to stop", || sandbox.events().iter().any(|event| event["kind"] == "stopping"));
    assert!(is_alive(worker) && tasks(&sandbox, "s").len() == 2);
    sandbox.write("go1", "");
    sandbox.until_written("pid3");
    assert_eq!(sandbox.show("1")["state"], "cancelled");
}

#[test]
fn only_tasks_that_can_advance_without_a_person_count_as_overlap() {
    let sandbox = Sandbox::new();
    sandbox.write("plan.jsonl", r#"{"name":"a","sh":"true"}{"after":"a","sh":"true"}"#);
    schedule(&sandbox, "add s --every 1h --from plan.jsonl");
    schedule(&sandbox, "trigger s");
    assert!(refused(&sandbox, "trigger s", 4, "wrong_state").contains("task 1"));
    sandbox.ok(&["block", "1", "look into it"]);
    assert_eq!(listed(&sandbox, "s")["last"]["outcome"], "blocked");
    assert_eq!(schedule(&sandbox, "trigger s"), "3\n4\n");
    sandbox.ok(&["cancel", "3", "--cascade"]);
    sandbox.ok(&["complete", "1", "by hand"]);
    assert!(refused(&sandbox, "trigger s", 4, "wrong_state").contains("task 2"));
    assert_eq!(schedule(&sandbox, "trigger s --force"), "5\n6\n");

    sandbox.worker("asker", "drover ask --no-wait 'which?'", "");
    schedule(&sandbox, "add asks t --every 1h --overlap queue --profile asker");
    assert_eq!([schedule(&sandbox, "trigger asks"), schedule(&sandbox, "trigger asks")], ["7\n", ""]);
    sandbox.start();
    sandbox.until("a question lets the next slot in", || tasks(&sandbox, "asks").len() == 2);
}

#[test]
fn slots_of_a_pause_are_recorded_and_not_caught_up() {
    let sandbox = Sandbox::new();
    schedule(&sandbox, "add s --every 1h --catch-up all -- true");
    overdue_since(&sandbox, Time::now() - Span::minutes(150));
    schedule(&sandbox, "pause s");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert!(sandbox.why("").contains(&"schedule_paused".into()));
    schedule(&sandbox, "resume s");
    sandbox.ok(&["daemon", "--until-idle"]);
    let skips = told(&sandbox, "slot_skipped", "s");
    assert_eq!((skips.len(), &skips[0]["reason"], &skips[0]["count"]), (1, &json!("paused"), &json!(3)));
    assert!(tasks(&sandbox, "s").is_empty());
    schedule(&sandbox, "remove s");
    assert_eq!(sandbox.json(&["schedule", "list"]), json!([]));
}

#[test]
fn malformed_schedule_stops_no_other_and_leaves_no_half_graph() {
    let sandbox = Sandbox::new();
    sandbox.worker("gone", "true", "");
    sandbox.write("plan.jsonl", r#"{"sh":"true"}{"title":"t","profile":"gone"}"#);
    schedule(&sandbox, "add half --every 1h --from plan.jsonl");
    for name in ["garbled", "no-plan", "no-zone", "sound"] {
        schedule(&sandbox, &format!("add {name} --cron @yearly -- true"));
    }
    overdue_since(&sandbox, Time::now() - Span::seconds(1));
    std::fs::remove_file(sandbox.home.join("profiles/gone.toml")).unwrap();
    sql(
        &sandbox,
        "UPDATE records SET doc = '{' WHERE (shelf, KEY) IN (VALUES ('schedule', 'garbled'), ('plan', 'no-plan'));
         UPDATE records SET doc = replace(doc, 'UTC', 'Mars/Olympus') WHERE KEY = 'no-zone'",
    );
    sandbox.ok(&["daemon", "--until-idle"]);
    let all = sandbox.json(&["list"]);
    assert_eq!(
        (all.as_array().unwrap().len(), &all[0]["schedule"], &all[0]["state"]),
        (1, &json!("sound"), &json!("done"))
    );
    let why = sandbox.ok(&["why"]);
    for (name, said) in [
        ("half", "profile `gone`"),
        ("garbled", "cannot be read"),
        ("no-plan", "cannot be read"),
        ("no-zone", "Mars/Olympus"),
    ] {
        let skips = told(&sandbox, "slot_skipped", name);
        assert!(skips.len() == 1 && skips[0]["detail"].as_str().unwrap().contains(said), "{name}: {skips:?}");
        assert_eq!(listed(&sandbox, name)["state"], "failing");
        assert!(why.contains(&format!("schedule `{name}` cannot publish")), "{why}");
    }

    sandbox.worker("gone", "true", "");
    assert_eq!(schedule(&sandbox, "trigger half"), "2\n3\n");
    sql(
        &sandbox,
        "UPDATE records SET due_at = 1, doc = json_set(replace(doc, 'Mars/Olympus', 'UTC'), '$.stall.retry_at', '2000-01-01T00:00:00Z') WHERE (shelf, KEY) = ('schedule', 'no-zone')",
    );
    schedule(&sandbox, "remove garbled");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(["half", "no-zone"].map(|name| listed(&sandbox, name)["state"].clone()), ["active", "active"]);
}

#[test]
fn schedule_outlives_the_tasks_that_it_remembers() {
    let sandbox = Sandbox::new();
    sandbox.add(&["model", "--", "true"]);
    schedule(&sandbox, "add s --every 1h --like 1");
    schedule(&sandbox, "trigger s");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(sandbox.json(&["gc", "--tasks", "0"])["forgotten"]["tasks"], 2);
    assert_eq!(listed(&sandbox, "s")["last"]["tasks"], json!([]));
    let task = sandbox.show(schedule(&sandbox, "trigger s").trim());
    assert_eq!((&task["title"], &task["state"]), (&json!("model"), &json!("ready")));
}

#[test]
fn clients_fire_no_slot() {
    let sandbox = Sandbox::new();
    schedule(&sandbox, "add s --every 1h -- true");
    overdue_since(&sandbox, Time::now() - Span::hours(5));
    sandbox.add(&["--", "true"]);
    sandbox.ok(&["status"]);
    assert!(tasks(&sandbox, "s").is_empty() && told(&sandbox, "slot_skipped", "s").is_empty());
    assert!(sandbox.run(&["schedule", "list"]).stderr.contains("no daemon is running"));
}

#[test]
fn clock_step_fires_no_slot_twice_and_stretches_no_interval() {
    let Some(sandbox) = with_a_clock("clock_step_fires_no_slot_twice_and_stretches_no_interval") else {
        return;
    };
    schedule(&sandbox, "add cron --cron *_*_*_*_*_* -- true");
    schedule(&sandbox, "add often --every 500ms -- true");
    schedule(&sandbox, "add seldom --every 50m -- true");
    let fired = |name: &str| {
        told(&sandbox, "slot_fired", name).iter().map(|fired| time(&fired["slot"])).collect::<Vec<_>>()
    };
    let fires_again = |name: &str| {
        let before = fired(name).len();
        sandbox.until("it fires again", || fired(name).len() > before + 1);
    };
    sandbox.start();
    fires_again("cron");
    sandbox.write("offset", "+3600\n");
    until_noticed(&sandbox);
    fires_again("cron");
    let missed: u64 =
        told(&sandbox, "slot_skipped", "cron").iter().map(|skip| skip["count"].as_u64().unwrap()).sum();
    assert!(missed >= 3599, "{missed}");

    sandbox.write("offset", "+0\n");
    sandbox.until("the daemon has noticed", || sandbox.read("home/logs/daemon.log").contains("stepped by -"));
    fires_again("often");
    let before = fired("cron");
    fires_again("often");
    assert_eq!(fired("cron"), before);
    sandbox.write("offset", "+3600\n");
    fires_again("cron");
    assert!(fired("cron").is_sorted_by(|earlier, later| earlier < later));
    assert_eq!(fired("seldom"), []);
    sandbox.ok(&["stop"]);
}

#[test]
fn start_time_long_past_is_refused_wherever_it_is_given_but_not_in_a_slot() {
    let sandbox = Sandbox::new();
    let (recent, old) = [23, 25].map(|hours| (Time::now() - Span::hours(hours)).to_string()).into();
    let task = sandbox.add(&["t", "--at", &recent]);
    sandbox.write("plan.csv", format!("title,at\nfine,+1h\nmistyped,{old}\n"));
    for command in [
        &["add", "t", "--at", &old][..],
        &["add", "t", "--at", &old, "--dry-run"],
        &["add", "--from", "plan.csv"],
        &["edit", &task, "--at", &old],
        &["schedule", "add", "s", "t", "--every", "1h", "--at", &old],
        &["schedule", "add", "s", "--every", "1h", "--from", "plan.csv"],
    ] {
        let said = sandbox.refused(command, 2, "invalid_input");
        assert!(said.contains(&format!("{old} is more than a day in the past")), "{said}");
        assert_eq!(said.contains("row 3"), command.contains(&"plan.csv"), "{said}");
    }
    let web = drover_tests::web::Web::start(&sandbox);
    web.call("POST /tasks", &[], &json!({"title": "t", "at": old})).refused(400, "invalid_input");
    assert_eq!(sandbox.json(&["list"]).as_array().unwrap().len(), 1);

    schedule(&sandbox, &format!("add s --every 1h --overlap replace --at {recent} -- true"));
    sql(
        &sandbox,
        &format!("UPDATE records SET doc = replace(doc, '{recent}', '{old}') WHERE shelf = 'plan'"),
    );
    for _ in 0..2 {
        assert_eq!(sandbox.show(schedule(&sandbox, "trigger s").trim())["not_before"], json!(old));
    }
}

#[test]
fn missing_folder_is_pointed_out_before_the_first_slot() {
    let sandbox = Sandbox::new();
    let add =
        |name, dir| sandbox.run(&["schedule", "add", name, "--every", "1h", "--dir", dir, "--", "true"]);
    let (mistyped, right) = (add("a", "/no/such/folder"), add("b", "."));
    assert_eq!((mistyped.code, right.code), (0, 0));
    assert!(mistyped.stderr.contains("there is no folder `/no/such/folder`"), "{}", mistyped.stderr);
    assert!(!right.stderr.contains("no folder"), "{}", right.stderr);
}

#[test]
fn slots_queued_in_a_paused_schedule_are_said_to_wait_for_its_resumption() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["schedule", "add", "s", "--every", "1h", "--overlap", "queue", "--", "true"]);
    (0..2).for_each(|_| drop(sandbox.ok(&["schedule", "trigger", "s"])));
    assert!(sandbox.ok(&["why"]).contains("1 slot waiting for earlier tasks to end"));
    sandbox.ok(&["schedule", "pause", "s"]);
    assert!(sandbox.ok(&["why"]).contains("1 slot waiting for it to be resumed"));
}
