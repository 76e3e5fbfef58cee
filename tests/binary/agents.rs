//! Enrolment, identity, and the claims of agents that pull their own tasks.

use std::time::Instant;

use drover_tests::Sandbox;
use serde_json::{Value, json};

use crate::crew::{all, crew, fields, get, ok, outwait, refused, token, with_time_enough};
use crate::dispatch::{assert_says, drain, each, endings, events};
use crate::onlooker::{Background, add_all};

#[test]
fn only_the_operator_enrols_and_never_under_a_profiles_name() {
    let sandbox = crew(&["a"]);
    sandbox.worker("w", "true", "");
    refused(&sandbox, "--as a agent enroll b", 4, "not_allowed", &["only the operator"]);
    refused(&sandbox, "agent enroll w", 4, "name_taken", &["one set of names"]);
    refused(&sandbox, "--as w add t", 4, "name_taken", &["is a profile"]);
    refused(&sandbox, "agent retire b", 3, "no_such_agent", &["`b`"]);
    ok(&sandbox, "agent enroll b --capability gpu");
    refused(&sandbox, "--as a agent retire b", 4, "not_allowed", &["only the operator"]);
    ok(&sandbox, "agent retire a");
    let agents = get(&sandbox, "agent list");
    assert_eq!(fields(&agents[0], "name state capabilities"), json!(["a", "retired", []]));
    assert_eq!(fields(&agents[1], "name state capabilities"), json!(["b", "active", ["gpu"]]));
}

#[test]
fn an_agent_that_is_not_enrolled_reads_and_publishes_but_neither_owns_nor_claims() {
    let sandbox = crew(&["retired"]);
    all(&sandbox, &["agent retire retired", "--as guest add t", "--as guest show 1"]);
    for agent in ["guest", "retired"] {
        for command in ["add t --own", "claim", "claim 1", "agent heartbeat"] {
            let remedy = format!("drover agent enroll {agent}");
            refused(&sandbox, &format!("--as {agent} {command}"), 4, "not_enrolled", &["operator", &remedy]);
        }
    }
    refused(&sandbox, "claim", 4, "no_identity", &["--as"]);
}

#[test]
fn a_stale_agent_neither_owns_nor_claims_and_any_write_is_a_heartbeat() {
    let sandbox = crew(&["a"]);
    ok(&sandbox, "add t");
    sandbox.settings("agent_ttl = '1ms'");
    sandbox.until("it is stale", || get(&sandbox, "agent list")[0]["state"] == "stale");
    for line in ["--as a claim", "--as a add t --own"] {
        refused(&sandbox, line, 4, "agent_stale", &["drover --as a agent heartbeat"]);
    }
    let heard = || get(&sandbox, "agent list")[0]["heartbeat_at"].as_str().unwrap().to_owned();
    for line in ["--as a agent heartbeat", "--as a comment 1 hello", "--as a add t"] {
        let before = heard();
        all(&sandbox, &["--as a list", "--as a inbox"]);
        assert_eq!(heard(), before);
        ok(&sandbox, line);
        assert!(heard() > before, "{line}");
    }
}

#[test]
fn a_claim_takes_the_best_task_and_records_host_pid_and_lease() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "add t --priority 5", "add t"]);
    assert_eq!(fields(&get(&sandbox, "--as a claim"), "task run"), json!([2, 1]));
    let run = &sandbox.show("2")["runs"][0];
    assert_eq!(fields(run, "actor state pid"), json!(["a", "working", std::process::id()]));
    assert!(run["host"].is_string() && run["lease_expires_at"].as_str() > run["started_at"].as_str());
    assert_says(&ok(&sandbox, "events --task 2"), &["lease 15m"]);
    assert_eq!([1, 3].map(|_| get(&sandbox, "--as a claim")["task"].clone()), [1, 3]);
    refused(&sandbox, "--as a claim", 6, "nothing_to_claim", &["drover why"]);
    refused(&sandbox, "--as a claim --lease 0", 2, "invalid_input", &["lease"]);
}

#[test]
fn an_agent_pulls_only_what_names_it_or_nobody_and_what_it_is_capable_of() {
    let sandbox = crew(&["a", "b"]);
    sandbox.worker("w", "true", "");
    all(&sandbox, &["agent enroll g --capability gpu,fast", "add t --profile b", "add t --profile w"]);
    all(&sandbox, &["add -- true", "add t --needs gpu", "add t --after 1", "add t --hold"]);
    for (task, why) in [(1, "`b`"), (2, "`w`"), (3, "command"), (4, "gpu"), (5, "waiting"), (6, "blocked")] {
        refused(&sandbox, &format!("--as a claim {task}"), 4, "not_claimable", &[why]);
    }
    refused(&sandbox, "--as a claim 7", 3, "no_such_task", &["7"]);
    refused(&sandbox, "--as a claim", 6, "nothing_to_claim", &[]);
    assert_eq!(get(&sandbox, "--as g claim")["task"], 4);
    assert_eq!(get(&sandbox, "--as b claim")["task"], 1);
    refused(&sandbox, "--as g claim 4", 4, "not_claimable", &["claimed by g"]);
}

#[test]
fn needs_bind_even_the_agent_that_a_task_names() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["agent enroll a --capability gpu", "add t --profile a --needs gpu", "agent enroll a"]);
    refused(&sandbox, "--as a claim 1", 4, "not_claimable", &["gpu"]);
    assert_says(&ok(&sandbox, "why 1"), &["gpu"]);
}

#[test]
fn nothing_is_claimed_during_a_pause() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "pause"]);
    refused(&sandbox, "--as a claim 1", 4, "paused", &["drover resume"]);
    refused(&sandbox, "--as a claim", 6, "nothing_to_claim", &["paused"]);
    all(&sandbox, &["resume", "--as a claim 1"]);
}

#[test]
fn claim_waits_for_a_task_beside_a_daemon_that_leaves_it_alone() {
    let sandbox = crew(&["a"]);
    sandbox.start();
    assert_eq!(sandbox.run(&["--as", "a", "claim", "--wait", "--timeout", "50ms"]).code, 6);
    let mut claim = Background::drover(&sandbox, &["--as", "a", "claim", "--wait"], "out");
    all(&sandbox, &["add -- true", "add pulled --after 1 --profile a"]);
    assert_eq!(claim.finish(&sandbox), Some(0));
    assert_says(&sandbox.read("out"), &["task 2 claimed by a: pulled"]);
    all(&sandbox, &["stop --kill", "--as a submit fine"]);
    assert_eq!(endings(&sandbox, "2"), ["submitted"]);
}

#[test]
fn an_agents_log_has_its_claims_and_heartbeats_with_no_daemon() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t", "--as a claim", "--as a heartbeat halfway", "--as a submit fine"]);
    assert_says(&ok(&sandbox, "logs --worker a"), &["claimed", "halfway", "submitted"]);
}

#[test]
fn a_token_outranks_as_and_two_live_runs_need_one() {
    let sandbox = crew(&["a", "b"]);
    all(&sandbox, &["add t", "add t", "add t", "--as b claim 3"]);
    let first = token(&sandbox, "--as a claim 1");
    ok(&sandbox, "--as a claim 2");
    refused(&sandbox, "--as a submit", 4, "ambiguous_run", &["--token"]);
    refused(&sandbox, &format!("--token {first} agent enroll c"), 4, "not_allowed", &["operator"]);
    refused(&sandbox, "--token 1.00000000000000000000000000000000 submit", 4, "bad_token", &["token"]);
    all(&sandbox, &[&format!("--as b --token {first} submit"), "--as a release later"]);
    assert_eq!(
        ["1", "2", "3"].map(|task| endings(&sandbox, task)),
        [["submitted"], ["released/worker"], ["working"]]
    );
}

#[test]
fn an_expired_run_never_writes_again_and_its_task_backs_off() {
    let sandbox = crew(&["a", "b"]);
    ok(&sandbox, "add t");
    let late = token(&sandbox, "--as a claim --lease 1ms");
    sandbox.refused(&["--token", &late, "heartbeat"], 5, "run_over");
    assert_eq!(fields(&sandbox.show("1"), "state failures owner"), json!(["ready", 1, null]));
    assert!(events(&sandbox, "ready")[0]["data"]["retry_at"].is_string());
    // Refused only if the backoff is over already.
    sandbox.run(&["retry", "1"]);
    ok(&sandbox, "--as b claim 1");
    let writes = ["heartbeat", "comment x", "submit", "release x", "block x", "ask x", "lock f", "add t"];
    for write in writes.into_iter().chain(["send b x", "once e -- touch ran"]) {
        refused(&sandbox, &format!("--token {late} {write}"), 5, "run_over", &["expired", "stop working"]);
    }
    refused(&sandbox, "--as a submit", 5, "run_over", &["stop working"]);
    assert_eq!(endings(&sandbox, "1"), ["expired/lease", "working"]);
    assert!(!sandbox.root.join("ran").exists());
}

#[test]
fn the_daemon_expires_a_pulled_run_and_the_last_attempt_blocks() {
    let sandbox = crew(&["a"]);
    sandbox.start();
    all(&sandbox, &["add t --attempts 1", "--as a claim --lease 300ms"]);
    sandbox.until("the daemon says so", || sandbox.read("home/logs/workers/a.log").contains("expired"));
    assert_eq!(fields(&sandbox.show("1"), "state failures"), json!(["blocked", 1]));
}

#[test]
fn a_tasks_timeout_bounds_a_pulled_run_whatever_its_lease() {
    let sandbox = crew(&["a"]);
    all(&sandbox, &["add t --timeout 200ms", "--as a claim --lease 1h"]);
    sandbox.until("the run is over", || sandbox.run(&["--as", "a", "heartbeat"]).code == 5);
    assert_eq!(endings(&sandbox, "1"), ["failed/timeout"]);
}

#[test]
fn every_write_of_a_run_renews_its_lease() {
    let sandbox = crew(&["a"]);
    ok(&sandbox, "add t");
    let token = token(&sandbox, "--as a claim");
    let lease = || sandbox.show("1")["runs"][0]["lease_expires_at"].as_str().unwrap().to_owned();
    for write in ["checkpoint halfway", "comment x", "lock f", "add t", "send operator x", "once e -- true"] {
        let before = lease();
        ok(&sandbox, &format!("--token {token} {write}"));
        assert!(lease() > before, "{write}");
    }
    assert_eq!(sandbox.show("1")["runs"][0]["note"], "halfway");
}

#[test]
fn submit_that_races_the_leases_end_has_one_outcome() {
    let sandbox = crew(&["a"]);
    for round in 1..=20 {
        let task = sandbox.add(&["t"]);
        ok(&sandbox, &format!("--as a claim {task} --lease {}ms", round * 4));
        let code = sandbox.run(&["--as", "a", "submit"]).code;
        let ended = endings(&sandbox, &task).concat();
        assert!(matches!((code, &*ended), (0, "submitted") | (5, "expired/lease")), "{code} {ended}");
    }
}

#[test]
fn a_waiting_claim_keeps_its_agent_fresh() {
    with_time_enough(|seconds| {
        let sandbox = crew(&["a"]);
        sandbox.settings(&format!("agent_ttl = {seconds}"));
        let mut claim = Background::drover(&sandbox, &["--as", "a", "claim", "--wait"], "out");
        outwait(&sandbox, seconds);
        ok(&sandbox, "add t");
        claim.finish(&sandbox) == Some(0)
    });
}

#[test]
fn repeating_the_write_that_ended_a_run_changes_nothing() {
    let sandbox = crew(&["a"]);
    for verb in ["submit", "release", "block"] {
        let task = sandbox.add(&["t"]);
        all(&sandbox, &[&format!("--as a claim {task}"), &format!("--as a {verb} same")]);
        let before = sandbox.events();
        ok(&sandbox, &format!("--as a {verb} same"));
        refused(&sandbox, &format!("--as a {verb} other"), 5, "run_over", &["stop working"]);
        assert_eq!(sandbox.events(), before);
    }
    assert_eq!(each(&get(&sandbox, "list"), "failures"), json!([0, 0, 0]));
}

#[test]
fn a_claim_with_a_key_is_made_once_and_an_empty_one_does_not_spend_it() {
    let sandbox = crew(&["a", "b"]);
    refused(&sandbox, "--as a --key k claim", 6, "nothing_to_claim", &[]);
    all(&sandbox, &["add t", "add t"]);
    let first = token(&sandbox, "--as a --key k claim");
    let again = sandbox
        .program("sh")
        .args(["-c", "cd /; \"$0\" --as a --key k claim; :"])
        .arg(&sandbox.binary)
        .output();
    assert_says(&String::from_utf8_lossy(&again.unwrap().stdout), &[&first]);
    refused(&sandbox, "--as a --key k claim 2", 4, "key_reused", &["`k`"]);
    assert_eq!(sandbox.show("2")["state"], "ready");
    assert!(!sandbox.run(&["--as", "b", "--key", "k", "claim"]).stdout.contains(&first));
}

#[test]
fn each_of_several_runs_comes_from_a_different_actor() {
    let sandbox = crew(&["a", "b", "c"]);
    all(&sandbox, &["add t --runs 2", "--as a claim"]);
    assert_eq!(sandbox.show("1")["state"], "running");
    refused(&sandbox, "--as a claim 1", 4, "not_claimable", &["`a`"]);
    ok(&sandbox, "--as a submit one");
    refused(&sandbox, "--as a claim", 6, "nothing_to_claim", &[]);
    ok(&sandbox, "--as b claim");
    refused(&sandbox, "--as c claim 1", 4, "not_claimable", &["no slot"]);
    ok(&sandbox, "--as b submit two");
    let task = sandbox.show("1");
    assert_eq!(json!([task["state"], each(&task["runs"], "summary")]), json!(["review", ["one", "two"]]));
    for extra in ["--profile a", "--file f", "-- true"] {
        refused(&sandbox, &format!("add t --runs 2 {extra}"), 2, "invalid_input", &["run"]);
    }
}

#[test]
fn when_one_run_blocks_the_others_finish_and_their_results_are_kept() {
    let sandbox = crew(&["a", "b", "c"]);
    all(&sandbox, &["add t --runs 2", "--as a claim", "--as b claim", "--as a block stuck"]);
    assert_eq!(sandbox.show("1")["state"], "running");
    refused(&sandbox, "--as c claim", 6, "nothing_to_claim", &[]);
    ok(&sandbox, "--as b submit kept");
    assert_eq!(fields(&sandbox.show("1"), "state blocked_reason"), json!(["blocked", "stuck"]));
    all(&sandbox, &["unblock 1", "--as c claim", "--as c submit new"]);
    assert_eq!(sandbox.show("1")["state"], "review");
    assert_eq!(endings(&sandbox, "1"), ["blocked", "submitted", "submitted"]);
}

#[test]
fn several_runs_go_to_different_profiles_and_the_task_closes_by_itself() {
    let sandbox = Sandbox::new();
    for name in ["p", "q"] {
        sandbox.worker(name, "true", "capabilities = ['x']\nconcurrency = 2");
    }
    ok(&sandbox, "add t --needs x --runs 2");
    drain(&sandbox, 0);
    let task = sandbox.show("1");
    assert_eq!(json!([task["state"], each(&task["runs"], "actor")]), json!(["done", ["p", "q"]]));
}

#[test]
fn sixteen_processes_claim_each_of_2000_tasks_exactly_once() {
    let names: Vec<String> = (1..=16).map(|n| format!("a{n}")).collect();
    let sandbox = crew(&names.iter().map(String::as_str).collect::<Vec<_>>());
    add_all(&sandbox, (0..2000).map(|_| json!({"title": "t"})));
    let pull = |name: &str| {
        let mut won = Vec::new();
        loop {
            let outcome = sandbox.run(&["--json", "--as", name, "claim", "--lease", "1h"]);
            if outcome.code == 6 {
                return won;
            }
            assert_eq!((outcome.code, outcome.stderr.as_str()), (0, ""));
            won.push(serde_json::from_str::<Value>(&outcome.stdout).unwrap()["task"].as_u64().unwrap());
        }
    };
    let began = Instant::now();
    let shares: Vec<Vec<u64>> = std::thread::scope(|scope| {
        let racers: Vec<_> = names.iter().map(|name| scope.spawn(|| pull(name))).collect();
        racers.into_iter().map(|racer| racer.join().unwrap()).collect()
    });
    eprintln!("{:?}, in shares of {:?}", began.elapsed(), shares.iter().map(Vec::len).collect::<Vec<_>>());
    let mut won = shares.concat();
    won.sort_unstable();
    assert_eq!(won, (1..=2000).collect::<Vec<_>>());
    assert_eq!(each(&events(&sandbox, "claimed"), "task"), json!(won));
}

#[test]
fn keyed_write_that_names_its_task_can_be_repeated_after_the_run_has_ended() {
    let sandbox = crew(&["a"]);
    let writes = ["--as a comment 1 note --key c", "--as a block 1 stuck --key b"];
    all(&sandbox, &["--as a add t --own", "--as a claim"]);
    all(&sandbox, &writes);
    let before = sandbox.events();
    all(&sandbox, &writes);
    assert_eq!(sandbox.events(), before);
}
