//! Pools, shared cooldowns, fallbacks, tripping, memory limits, and what a run is seen to use.

use drover_tests::Sandbox;
use serde_json::json;

use crate::crew::{all, fields, get, ok};
use crate::dispatch::{assert_says, drain, each, endings, events, standing};
use crate::onlooker::add_all;

fn add_many(sandbox: &Sandbox, profiles: &[&str], each: usize) {
    add_all(
        sandbox,
        (0..each).flat_map(|_| profiles).map(|profile| json!({ "title": "t", "profile": profile })),
    );
}

#[test]
fn profiles_of_a_pool_share_its_seats_and_delay_nobody_else() {
    let sandbox = Sandbox::new();
    sandbox.settings("[pools]\napi = 2");
    for name in ["a", "b"] {
        sandbox.worker(
            name,
            "echo + >> $HOME/seats; await go; echo - >> $HOME/seats",
            "pools = ['api']\nconcurrency = 4",
        );
    }
    add_many(&sandbox, &["a", "b"], 6);
    sandbox.start();
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(get(&sandbox, "status")["pools"], json!([{ "name": "api", "running": 2, "seats": 2 }]));
    assert_eq!(sandbox.why("3"), ["pool_full"]);
    assert_says(&ok(&sandbox, "why"), &["pool `api` is full", "10 ready tasks"]);
    sandbox.write("go", "");
    sandbox.ok(&["wait"]);
    let seats = sandbox.read("seats");
    let at_once = seats.lines().scan(0, |taken, line| {
        *taken += if line == "+" { 1 } else { -1 };
        Some(*taken)
    });
    assert!(at_once.max() <= Some(2) && seats.lines().count() == 24, "{seats}");
}

#[test]
fn unknown_pool_or_fallback_is_named_with_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.settings("[pools]\nopenai = 2");
    sandbox.worker("a", "true", "pools = ['opnai']");
    sandbox.worker("spare", "true", "fallback = 'sheel'");
    assert_says(&ok(&sandbox, "status"), &["no pool `opnai`", "openai", "fallback is `sheel`"]);
    assert_eq!(sandbox.why(&sandbox.add(&["t", "--profile", "a"])), ["daemon_down", "profile_invalid"]);
    for (toml, says) in
        [("fallback = 'odd'", "stand in for itself"), ("memory_limit = 2048", "a bare number is bytes")]
    {
        sandbox.worker("odd", "true", toml);
        assert_says(&ok(&sandbox, "status"), &[says]);
    }
    sandbox.settings("[pools]\nopenai = 0");
    assert_says(&ok(&sandbox, "status"), &["line 2", "at least 1 seat"]);
}

#[test]
fn rate_limit_cools_the_whole_pool_and_one_run_probes_it() {
    let sandbox = Sandbox::new();
    sandbox.settings("[pools]\napi = 8");
    sandbox.worker("a", "[ -e $HOME/open ] || exit 75", "pools = ['api']\ncooldown = '1h'\nconcurrency = 4");
    sandbox.worker("b", "true", "pools = ['api']\nconcurrency = 4");
    sandbox.start();
    sandbox.add(&["t", "--profile", "a"]);
    sandbox.until("it is held", || sandbox.why("1") == ["rate_limited"]);
    sandbox.add(&["t", "--profile", "b"]);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_says(&ok(&sandbox, "why 2"), &["`b` is held, since it shares a pool with `a`"]);
    assert!(standing(&sandbox, "b")["held_until"].is_string() && endings(&sandbox, "2").is_empty());
    sandbox.write("open", "");
    all(&sandbox, &["resume b", "wait"]);

    let limited_thrice = "echo >> $HOME/tries; [ $(wc -l < $HOME/tries) -gt 3 ] || exit 75";
    for name in ["a", "b"] {
        sandbox.worker(name, limited_thrice, "pools = ['api']\ncooldown = '100ms'\nconcurrency = 4");
    }
    sandbox.ok(&["stop"]);
    let before = sandbox.events().len();
    sandbox.add(&["first", "--profile", "a"]);
    add_all(
        &sandbox,
        (0..10).map(
            |nth| json!({ "title": "t", "profile": (["a", "b"][nth % 2]), "hold": true, "priority": 1 }),
        ),
    );
    sandbox.start();
    sandbox.until("it has met the limit", || {
        sandbox.events()[before..].iter().any(|event| event["kind"] == "profile_held")
    });
    (5..15).for_each(|task| drop(sandbox.ok(&["unblock", &task.to_string()])));
    sandbox.ok(&["wait"]);
    // While any hold stands, each claim is a probe, and no other is made until that has exited.
    let (mut held, mut probing) = (std::collections::BTreeSet::new(), false);
    for event in &sandbox.events()[before..] {
        match event["kind"].as_str().unwrap() {
            "profile_held" => _ = held.insert(event["worker"].to_string()),
            "hold_lifted" => _ = held.remove(&event["worker"].to_string()),
            "claimed" if !held.is_empty() => assert!(!std::mem::replace(&mut probing, true), "{event}"),
            "exited" => probing = false,
            _ => {}
        }
    }
    assert!(held.is_empty());
    assert!(get(&sandbox, "list").as_array().unwrap().iter().all(|task| task["failures"] == 0));
}

#[test]
fn fallback_takes_over_while_a_profile_is_held_and_not_while_it_is_paused() {
    let sandbox = Sandbox::new();
    sandbox.worker("first", "[ -e $HOME/open ] || exit 75", "cooldown = '1h'\nfallback = 'second'");
    sandbox.profile("second", "command = ['/no/such/program']\nfallback = 'third'");
    sandbox.worker("third", "true", "fallback = 'first'");
    add_many(&sandbox, &["first"], 2);
    sandbox.start();
    sandbox.ok(&["wait"]);
    assert_eq!(
        [1, 2].map(|task| fields(&sandbox.show(&task.to_string()), "profile worker failures")),
        [(); 2].map(|()| json!(["first", "third", 0]))
    );
    all(&sandbox, &["pause first", "add t --profile first"]);
    sandbox.until_state(&sandbox.add(&["--", "true"]), "done");
    assert_eq!(sandbox.show("3")["runs"], json!([]));
    sandbox.write("open", "");
    sandbox.ok(&["resume", "first"]);
    assert_eq!(sandbox.until_state("3", "done")["worker"], "first");
}

#[test]
fn profile_on_which_different_tasks_keep_failing_is_held_before_it_burns_the_backlog() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "echo 'bad key' >&2; exit 1", "attempts = 1\ntrip_after = 3");
    add_many(&sandbox, &["w"], 20);
    drain(&sandbox, 1);
    assert_eq!(fields(&get(&sandbox, "status")["tasks"], "blocked ready"), json!([3, 17]));
    assert_says(&ok(&sandbox, "why 4"), &["profile_held", "task 1, 2, 3 failed in a row", "bad key"]);
    sandbox.worker("w", "true", "");
    drain(&sandbox, 0);
    assert_eq!(get(&sandbox, "status")["tasks"]["done"], 17);
}

#[test]
fn one_tasks_failures_and_failures_between_results_trip_nothing() {
    let sandbox = Sandbox::new();
    sandbox.worker("w", "[ $((DROVER_TASK % 2)) = 0 ]", "attempts = 1\ntrip_after = 2");
    add_many(&sandbox, &["w"], 6);
    drain(&sandbox, 1);
    sandbox.worker("w", "exit 1", "backoff = '1ms'\ntrip_after = 2");
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 1);
    assert_eq!((events(&sandbox, "profile_held"), endings(&sandbox, "7").len()), (json!([]), 3));
}

#[test]
fn tripped_profile_is_probed_and_only_a_verified_result_lifts_the_hold() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        "true",
        "verify = '[ $DROVER_TASK -gt 3 ]'\nattempts = 1\ntrip_after = 2\ncooldown = '50ms'",
    );
    add_many(&sandbox, &["w"], 5);
    sandbox.start();
    sandbox.until_state("5", "done");
    let story: Vec<_> =
        sandbox.events().iter().map(|event| event["kind"].as_str().unwrap().to_owned()).collect();
    let story: Vec<_> = story
        .iter()
        .filter(|kind| ["profile_held", "hold_lifted", "verified"].contains(&kind.as_str()))
        .collect();
    assert_eq!(story, ["profile_held", "profile_held", "verified", "hold_lifted", "verified"]);
}

/// A shell that holds about this many megabytes until it is stopped, or the test has written `go`.
fn hog(megabytes: u32) -> String {
    format!("(held=$(head -c {megabytes}000000 /dev/zero | tr '\\0' x); echo >> $HOME/full; await go) &\n")
}

#[test]
fn memory_limit_binds_the_whole_process_tree() {
    let sandbox = Sandbox::new();
    sandbox.worker(
        "w",
        &format!("trap 'exit 0' TERM\n{}wait", hog(10).repeat(12)),
        "memory_limit = '100MB'\nattempts = 1",
    );
    sandbox.add(&["t", "--profile", "w"]);
    drain(&sandbox, 1);
    let task = sandbox.show("1");
    assert_eq!(endings(&sandbox, "1"), ["failed/memory"]);
    assert_says(task["blocked_reason"].as_str().unwrap(), &["past the memory_limit"]);
    assert!(task["runs"][0]["peak_memory"].as_u64() > Some(100_000_000));
    sandbox.until("nothing is left", || sandbox.processes().is_empty());
}

#[test]
fn run_records_the_cpu_time_and_peak_memory_of_its_own_tree() {
    let sandbox = Sandbox::new();
    sandbox.write("go", "");
    // The busy one is an orphan, and stops when the kernel says that it has had a second.
    let busy = "( (sh -c 'ulimit -t 1; while :; do :; done'; echo > $HOME/spent) & ); await spent";
    sandbox.worker("w", &format!("[ $DROVER_TASK = 2 ] && exit 0\n{}wait\n{busy}", hog(150)), "");
    add_many(&sandbox, &["w"], 2);
    drain(&sandbox, 0);
    let [heavy, light] = ["1", "2"].map(|task| {
        ["cpu_ms", "peak_memory"].map(|field| each(&sandbox.show(task)["runs"], field)[0].as_u64().unwrap())
    });
    assert!(heavy[0] >= 900 && heavy[1] >= 150_000_000, "{heavy:?}");
    // No peak is below the keeper's, which in a debug build is tens of MB, as the page cache has it.
    assert!(light[0] < 500 && light[1] < 75_000_000, "{light:?}");
    assert_says(&ok(&sandbox, "show 1"), &["of CPU", "MiB at its peak"]);
}

#[test]
fn hold_is_one_alert_however_often_its_probes_fail() {
    let sandbox = Sandbox::new();
    sandbox.settings("[[notify]]\non = ['profile_held', 'done']\ncommand = 'cat >> $HOME/alerts'");
    sandbox.worker(
        "w",
        "echo >> $HOME/tries; [ $(wc -l < $HOME/tries) -gt 3 ] || exit 75",
        "cooldown = '10ms'",
    );
    sandbox.start();
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.until("the last alert has come", || sandbox.read("alerts").contains(r#""kind":"done""#));
    let alerts = sandbox.read("alerts").matches(r#""kind":"profile_held""#).count();
    assert_eq!((alerts, events(&sandbox, "profile_held").as_array().unwrap().len()), (1, 3));
}

#[test]
fn probe_that_keeps_working_ends_the_cooldown_before_it_ends_itself() {
    let sandbox = Sandbox::new();
    let script = "[ -e $HOME/limited ] || { touch $HOME/limited; exit 75; }; [ $DROVER_TASK = 2 ] || { drover heartbeat; await never; }";
    sandbox.worker("w", script, "cooldown = '50ms'\nconcurrency = 2");
    sandbox.start();
    sandbox.add(&["t", "--profile", "w"]);
    sandbox.until("it is probed", || endings(&sandbox, "1").len() == 2);
    sandbox.until_state(&sandbox.add(&["t", "--profile", "w"]), "done");
    assert_eq!(endings(&sandbox, "1"), ["released/rate_limited", "working"]);
}
