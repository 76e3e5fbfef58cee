//! Alerts to commands: who is told of what, in which order, and what a bad receiver can and cannot do.

use std::fs;
use std::time::Duration;

use drover_tests::Sandbox;
use drover_tests::processes::{self, Signal, is_alive};
use serde_json::{Value, json};

use crate::onlooker::{pid_in, until_gone};

/// A receiver that adds each alert to the file `name`, after running `first`.
pub fn receiver(name: &str, on: &str, first: &str) -> String {
    format!(
        "[[notify]]\nname = '{name}'\non = [{on}]\ncommand = '''\ncd \"$HOME\"\n{first}\ncat >> {name}'''\n"
    )
}

/// Fails until the test has written `up`.
const DOWN: &str = "[ -e up ] || { echo 'no route to the pager' >&2; exit 3; }";
/// Never ends, and starts a process that leaves its session and its environment and ignores SIGTERM.
const HANG: &str = r#"[ -e up ] || { (setsid env -i sh -c 'trap "" TERM; echo $$ > stray; exec sleep 600' &); echo $$ > hung; sleep 600; }"#;

pub fn heard(sandbox: &Sandbox, name: &str) -> Vec<Value> {
    let text = sandbox.read(name);
    text.split_inclusive('\n')
        .filter(|line| line.ends_with('\n'))
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn tasks_heard(sandbox: &Sandbox, name: &str) -> Vec<u64> {
    heard(sandbox, name).iter().map(|alert| alert["task"].as_u64().unwrap()).collect()
}

#[track_caller]
fn until_heard(sandbox: &Sandbox, name: &str, task: u64) -> Vec<u64> {
    sandbox
        .find("the alert arrives", || Some(tasks_heard(sandbox, name)).filter(|tasks| tasks.contains(&task)))
}

/// Publishes a task that nobody will run, and blocks it.
pub fn block_one(sandbox: &Sandbox, title: &str) {
    let task = sandbox.add(&[title, "--at", "+1h", "--", "true"]);
    sandbox.ok(&["block", &task, "a decision is needed"]);
}

#[track_caller]
pub fn until_failing(sandbox: &Sandbox) -> Value {
    sandbox.find("a delivery fails", || {
        Some(sandbox.json(&["status"])["receivers"][0].clone()).filter(|first| first["failure"].is_object())
    })
}

#[test]
fn receiver_is_told_of_the_kinds_that_it_names_and_of_what_settles_each() {
    let sandbox = Sandbox::new();
    let usual = "[[notify]]\ncommand = 'cat >> \"$HOME/usual\"'\n";
    sandbox.settings(&(receiver("finished", "'done', 'slot_skipped'", "") + usual));
    sandbox.worker("asker", "drover ask 'apt or pip?' --no-wait", "");
    sandbox.profile("broken", "command = ['/no/such/program']");
    sandbox.add(&["fine", "--", "true"]);
    sandbox.add(&["bad", "--", "false"]);
    sandbox.add(&["owned", "--own", "--", "true"]);
    sandbox.add(&["unsure", "--profile", "asker"]);
    sandbox.add(&["stuck", "--profile", "broken"]);
    assert_eq!(sandbox.run(&["daemon", "--until-idle"]).code, 1);

    assert_eq!(tasks_heard(&sandbox, "finished"), [1]);
    let alerts = heard(&sandbox, "usual");
    let kinds = ["blocked", "review", "question", "profile_held"];
    let mut events = sandbox.events();
    events.retain(|event| kinds.iter().any(|kind| event["kind"] == *kind));
    assert_eq!(alerts.len(), events.len());
    for (alert, event) in alerts.iter().zip(&events) {
        event.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(&alert[field], value));
    }
    let of = |kind: &str| alerts.iter().find(|alert| alert["kind"] == kind).unwrap();
    assert_eq!(
        kinds.map(|kind| of(kind)["next"].as_str()),
        [Some("drover retry 2"), Some("drover close 3"), Some("drover answer 1 'your answer'"), None]
    );
    let text = of("blocked")["text"].as_str().unwrap();
    assert!(text.starts_with("task 2 (bad): the task needs a decision: gave up"), "{text}");
    let held = of("profile_held");
    let place = sandbox.database.as_ref().map(|_| format!("on host `{}`, ", held["host"].as_str().unwrap()));
    let expected = format!("profile `broken` is held: {}cannot start", place.unwrap_or_default());
    assert!(held["text"].as_str().unwrap().starts_with(&expected), "{held}");
}

#[test]
fn skipped_slot_is_an_alert_that_names_its_schedule() {
    let sandbox = Sandbox::new();
    sandbox.settings(&receiver("pager", "'slot_skipped'", ""));
    sandbox.ok(&["schedule", "add", "backup", "--every", "500ms", "--", "sleep", "600"]);
    sandbox.start();
    let alert = sandbox.find("a slot is skipped", || heard(&sandbox, "pager").into_iter().next());
    assert_eq!(alert["kind"], "slot_skipped");
    assert!(alert["text"].as_str().unwrap().contains("backup"), "{alert}");
}

#[test]
fn schedule_that_keeps_skipping_for_one_reason_sends_one_alert() {
    let sandbox = Sandbox::new();
    sandbox.settings(&receiver("pager", "'slot_skipped', 'blocked'", ""));
    sandbox.ok(&["schedule", "add", "health", "--every", "200ms", "--", "sleep", "600"]);
    sandbox.start();
    let overlaps =
        |events: Vec<Value>| events.iter().filter(|event| event["data"]["reason"] == "overlap").count();
    sandbox.until("several slots are skipped", || overlaps(sandbox.events()) >= 4);
    // Alerts come in order, so this one comes after any for those slots.
    block_one(&sandbox, "marker");
    sandbox.until("it is heard", || heard(&sandbox, "pager").iter().any(|alert| alert["kind"] == "blocked"));
    assert_eq!(overlaps(heard(&sandbox, "pager")), 1);
}

#[test]
fn new_receiver_or_kind_gets_no_history_but_all_that_happens_with_no_daemon() {
    let sandbox = Sandbox::new();
    block_one(&sandbox, "before the receiver");
    sandbox.settings(&receiver("pager", "'blocked'", ""));
    block_one(&sandbox, "before any daemon");
    sandbox.ok(&["complete", "1", "before the kind"]);
    sandbox.settings(&receiver("pager", "'blocked', 'done'", ""));
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(tasks_heard(&sandbox, "pager"), [2]);
    block_one(&sandbox, "between daemons");
    sandbox.ok(&["complete", "2", "after the kind"]);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(tasks_heard(&sandbox, "pager"), [2, 3, 2]);
}

#[test]
fn failing_receiver_is_reported_and_gets_its_alerts_in_order_after_a_crash() {
    let sandbox = Sandbox::new();
    sandbox.settings(&(receiver("pager", "'blocked'", DOWN) + &receiver("other", "'blocked'", "")));
    let daemon = sandbox.start();
    (0..3).for_each(|_| block_one(&sandbox, "work"));
    assert_eq!(until_heard(&sandbox, "other", 3), [1, 2, 3]);
    let pager = until_failing(&sandbox);
    assert_eq!(
        (&pager["pending"], &pager["failure"]["error"]),
        (&json!(3), &json!("exit code 3: no route to the pager"))
    );
    assert!(sandbox.why("").contains(&"receiver_failing".into()));
    assert!(sandbox.ok(&["status"]).contains("! receiver `pager` is failing: exit code 3"));
    sandbox
        .until("it backs off", || sandbox.ok(&["logs", "--daemon"]).contains("pager; the next try is in 2s"));

    sandbox.kill(daemon);
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
    sandbox.write("up", "");
    sandbox.start();
    assert_eq!(until_heard(&sandbox, "pager", 3), [1, 2, 3]);
    sandbox.ok(&["stop"]);
    assert!(!sandbox.why("").contains(&"receiver_failing".into()));
    assert_eq!(sandbox.json(&["notify", "list"])[0]["pending"], 0);
}

#[test]
fn no_alert_is_lost_or_out_of_order_though_the_daemon_is_killed_three_times() {
    let sandbox = Sandbox::new();
    sandbox.settings(&receiver("pager", "'done'", ""));
    crate::onlooker::add_all(&sandbox, (0..60).map(|_| json!({ "command": ["true"] })));
    for enough in [5, 20, 35] {
        let daemon = sandbox.start();
        sandbox.until("some alerts are out", || heard(&sandbox, "pager").len() >= enough);
        sandbox.kill(daemon);
        let couriers =
            || sandbox.processes().into_iter().any(|pid| processes::command_line(pid).contains("courier"));
        sandbox.until("its courier has gone", || !couriers());
    }
    sandbox.start();
    sandbox.ok(&["wait"]);
    sandbox.until("all are out", || sandbox.json(&["notify", "list"])[0]["pending"] == 0);
    let mut seqs: Vec<Value> = heard(&sandbox, "pager").iter().map(|alert| alert["seq"].clone()).collect();
    assert!(seqs.len() <= 63, "each kill repeats one alert at most: {seqs:?}");
    seqs.dedup();
    let done = sandbox.events().into_iter().filter(|event| event["kind"] == "done");
    assert_eq!(seqs, done.map(|event| event["seq"].clone()).collect::<Vec<_>>());
}

#[test]
fn hung_receiver_delays_nothing_else_and_dies_with_a_killed_daemon() {
    let sandbox = Sandbox::new();
    sandbox.settings(
        &(receiver("pager", "'done'", HANG) + "timeout = '1h'\n" + &receiver("other", "'done'", "")),
    );
    let daemon = sandbox.start();
    sandbox.add(&["--", "true"]);
    let left = [pid_in(&sandbox, "hung"), pid_in(&sandbox, "stray")];
    sandbox.add(&["--", "true"]);
    assert_eq!(until_heard(&sandbox, "other", 2), [1, 2]);
    assert!(left.into_iter().all(is_alive));
    sandbox.kill(daemon);
    left.into_iter().for_each(|pid| until_gone(&sandbox, pid));
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn stop_gives_up_on_a_hung_receiver_and_leaves_its_alert_for_the_next_daemon() {
    let sandbox = Sandbox::new();
    sandbox.settings(&(receiver("pager", "'blocked'", HANG) + "timeout = '1h'\n"));
    sandbox.start();
    block_one(&sandbox, "work");
    let left = [pid_in(&sandbox, "hung"), pid_in(&sandbox, "stray")];
    sandbox.ok(&["stop", "--timeout", "50s"]);
    left.into_iter().for_each(|pid| until_gone(&sandbox, pid));
    assert!(sandbox.ok(&["logs", "--daemon"]).contains("`pager` has not taken all its alerts"));
    sandbox.write("up", "");
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(tasks_heard(&sandbox, "pager"), [1]);
}

#[test]
fn stop_cuts_a_backoff_short_for_one_more_try() {
    let sandbox = Sandbox::new();
    sandbox.settings(&receiver("pager", "'blocked'", DOWN));
    sandbox.start();
    block_one(&sandbox, "work");
    until_failing(&sandbox);
    sandbox.write("up", "");
    sandbox.ok(&["stop"]);
    assert_eq!(tasks_heard(&sandbox, "pager"), [1]);
}

#[test]
fn command_leaves_no_process_at_its_timeout_its_exit_or_its_couriers_death() {
    let sandbox = Sandbox::new();
    sandbox.settings(&(receiver("pager", "'blocked'", HANG) + "timeout = '1s'\n"));
    assert!(sandbox.run(&["notify", "test"]).stdout.contains("failed: it passed its timeout of 1s"));
    assert_eq!(sandbox.processes(), [0; 0]);

    sandbox.settings(&receiver("pager", "'blocked'", "setsid sleep 600 &"));
    sandbox.ok(&["notify", "test"]);
    assert_eq!(sandbox.processes(), [0; 0]);

    let once = "[ -e first ] || { setsid sleep 600 & echo $! > child; echo $$ > first; wait; }";
    sandbox.settings(&(receiver("again", "'blocked'", once) + "timeout = '1h'\n"));
    sandbox.start();
    block_one(&sandbox, "work");
    let left = [pid_in(&sandbox, "first"), pid_in(&sandbox, "child")];
    sandbox.signal(processes::parent(left[0]).unwrap(), Signal::KILL);
    assert_eq!(until_heard(&sandbox, "again", 1), [1]);
    assert!(!left.into_iter().any(is_alive));
}

#[test]
fn command_gets_users_text_as_data_in_a_clean_environment() {
    let mut sandbox = Sandbox::new();
    sandbox.env =
        [("UNNAMED", "x"), ("PAGER_KEY", "k3y-of-the-pager")].map(|(k, v)| (k.into(), v.into())).into();
    let look = r#"env > env; echo "$DROVER_ALERT" > said; drover list > listed"#;
    sandbox.settings(&(receiver("pager", "'blocked'", look) + "pass_env = ['PAGER_KEY']\n"));
    let title = "$(touch ran) `touch ran`'; touch ran; '\" <b>";
    block_one(&sandbox, title);
    sandbox.ok(&["daemon", "--until-idle"]);
    assert_eq!(heard(&sandbox, "pager")[0]["title"], title);
    assert!(sandbox.read("said").contains(title) && sandbox.read("listed").contains("blocked"));
    assert!(!sandbox.root.join("ran").exists() && !sandbox.home.join("ran").exists());
    let env = sandbox.read("env");
    assert!(env.contains("PAGER_KEY=k3y") && !env.contains("UNNAMED"), "{env}");

    sandbox.settings(
        &(receiver("pager", "'blocked'", "echo bad key $PAGER_KEY >&2; exit 1")
            + "pass_env = ['PAGER_KEY']\n"),
    );
    let said = sandbox.run(&["notify", "test"]).stdout;
    assert!(said.contains("exit code 1: bad key") && !said.contains("k3y"), "{said}");
}

#[test]
fn edits_apply_at_once_and_a_mended_address_keeps_what_it_was_owed() {
    let sandbox = Sandbox::new();
    sandbox.start();
    block_one(&sandbox, "before");
    sandbox.settings("[[notify]]\ncommand = ['/no/such/pager']");
    block_one(&sandbox, "owed");
    assert!(
        until_failing(&sandbox)["failure"]["error"]
            .as_str()
            .unwrap()
            .starts_with("cannot start `/no/such/pager`")
    );
    sandbox.settings("[[notify]]\ncommand = 'cat >> \"$HOME/mended\"'");
    assert_eq!(until_heard(&sandbox, "mended", 2), [2]);

    sandbox.settings("");
    block_one(&sandbox, "while there is none");
    sandbox.ok(&["wait", &sandbox.add(&["--", "true"])]);
    sandbox.settings("[[notify]]\ncommand = 'cat >> \"$HOME/mended\"'");
    block_one(&sandbox, "after");
    assert_eq!(until_heard(&sandbox, "mended", 5), [2, 5]);
}

#[test]
fn alert_that_has_waited_long_is_called_late() {
    let sandbox = Sandbox::new();
    sandbox.settings(&receiver("pager", "'blocked'", ""));
    block_one(&sandbox, "work");
    sandbox.tamper("UPDATE events SET at = at - 120000");
    assert!(sandbox.why("").contains(&"alerts_late".into()));
    assert!(sandbox.ok(&["status"]).contains("! receiver `pager` is behind: 1 alert waiting, for up to 2m"));
}

#[test]
fn idle_receiver_never_wakes() {
    let sandbox = Sandbox::new();
    sandbox.settings(&receiver("pager", "'blocked'", ""));
    let daemon = sandbox.start();
    block_one(&sandbox, "work");
    until_heard(&sandbox, "pager", 1);
    let switches = || {
        let threads = fs::read_dir(format!("/proc/{daemon}/task")).unwrap().flatten();
        let mut all = threads.filter_map(|thread| fs::read_to_string(thread.path().join("status")).ok());
        let status = all.find(|status| status.starts_with("Name:\talerts")).unwrap();
        status.lines().find(|line| line.starts_with("voluntary")).unwrap().to_owned()
    };
    sandbox.until("its thread sleeps through three of the daemon's beats", || {
        let before = switches();
        std::thread::sleep(Duration::from_secs(4));
        switches() == before
    });
}

#[test]
fn notify_test_tries_each_receiver_and_names_those_that_fail() {
    let sandbox = Sandbox::new();
    sandbox.refused(&["notify", "test"], 3, "no_such_receiver");
    sandbox.settings(&(receiver("pager", "'done'", DOWN) + &receiver("other", "'done'", "")));
    assert!(sandbox.refused(&["notify", "test"], 1, "alert_undelivered").contains("did not reach pager;"));
    assert_eq!(heard(&sandbox, "other")[0]["kind"], "test");
    assert_eq!(sandbox.json(&["notify", "test", "other"])[0]["delivered"], true);
    assert!(
        sandbox.refused(&["notify", "test", "pagr"], 3, "no_such_receiver").contains("did you mean `pager`?")
    );
    sandbox.refused(&["notify", "test", "--as", "somebody"], 4, "not_allowed");
}

#[test]
fn bad_receiver_is_refused_with_its_line_and_without_its_url() {
    let sandbox = Sandbox::new();
    for (table, line, why) in [
        ("command = 'x'\non = ['done',\n'blokced']", 6, "unknown event `blokced`; did you mean `blocked`?"),
        ("url = 'localhost/SECRET'", 4, "must start with `https://` or `http://`"),
        ("url = 'ftp://localhost/SECRET'", 4, "must start with"),
        ("url = 'https://localhost/SECRET x'", 4, "malformed"),
        ("url = 'https:///SECRET'", 4, "host"),
        ("url = 'https://localhost:99999/SECRET'", 4, "port"),
        ("url 'https://localhost/SECRET'", 4, ""),
        ("command = 'x'\non = 'https://localhost/SECRET'", 5, "a list"),
        ("ulr = 'https://localhost/SECRET'", 4, "unknown key `ulr`"),
        ("on = ['done']", 3, "needs a `command` or a `url`"),
        ("command = 'x'\nurl = 'https://localhost/SECRET'", 3, "give each its own"),
        ("command = 'x'\non = []", 3, "`on` is empty"),
        ("command = []", 3, "`command` is empty"),
        ("command = 'x'\ntimeout = 0", 3, "longer than zero"),
        ("command = 'true'", 3, "same address"),
        ("command = 'x'\nname = 'notify-1'", 3, "another is named"),
    ] {
        sandbox.settings(&format!("[[notify]]\ncommand = 'true'\n[[notify]]\n{table}\n"));
        let said = sandbox.refused(&["start"], 2, "invalid_settings");
        assert!(
            said.contains(&format!("line {line}")) && said.contains(why) && !said.contains("SECRET"),
            "{table}: {said}"
        );
    }
}
