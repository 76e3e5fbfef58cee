//! Which host gets a task, and how an operator sees and steers the hosts.

use std::io::Write;
use std::process::Stdio;
use std::time::{Duration, Instant};

use drover_tests::postgres::Server;
use serde_json::{Value, json};

use super::fleet::{Fleet, LONG_LEASE, POOL, SHORT_LEASE};
use crate::dispatch::endings;

const HELD: &str = "note begin; held; note end";

fn host_of_last_run(fleet: &Fleet, task: &str) -> Value {
    fleet.desk.until_state(task, "done")["runs"].as_array().unwrap().last().unwrap()["host"].clone()
}

#[test]
fn each_host_runs_only_its_own_profiles_and_any_host_can_publish_and_explain_for_them() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    for host in &fleet.hosts {
        fleet.profile_on(host, &format!("on-{}", host.name), 1, HELD, "");
        host.hold();
    }
    fleet.start_all();
    let mut tasks = Vec::new();
    for host in &fleet.hosts {
        let profile = format!("on-{}", host.name);
        let first = host.add(&["first", "--profile", &profile]);
        assert_eq!(fleet.until_begun(&first), host.name);
        for other in &fleet.hosts {
            let task = other.add(&["next", "--profile", &profile]);
            assert_eq!(other.why(&first), ["running"]);
            assert_eq!(other.why(&task), ["profile_full"]);
            tasks.push((task, host.name));
        }
        host.refused(&["add", "lost", "--profile", "on-nobody"], 3, "no_such_profile");
    }
    fleet.judge();
    for (task, name) in tasks {
        assert_eq!(fleet.noted("begin", &task), [name]);
        assert_eq!(host_of_last_run(&fleet, &task), name);
    }
}

#[test]
fn concurrency_and_pools_are_reached_and_never_passed_across_hosts() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    fleet.profile("alone", 2, HELD, "");
    for host in &fleet.hosts {
        fleet.profile_on(host, host.name, 3, HELD, "pools = ['shared']");
        host.hold();
    }
    let rows = |profile| (0..10).map(move |_| json!({ "title": "work", "profile": profile }));
    fleet.start_all();
    crate::onlooker::add_all(&fleet.desk, ["alone", "ash", "birch", "cedar"].into_iter().flat_map(rows));
    fleet.desk.until("every seat is taken", || fleet.journal().len() >= 2 + POOL);
    for host in &fleet.hosts {
        host.until_state(&host.add(&["--", "true"]), "done");
        assert_eq!(host.why("10"), ["profile_full"]);
        assert!(host.why("40").contains(&"pool_full".into()));
    }
    assert_eq!(fleet.journal().len(), 2 + POOL);
    fleet.judge();
}

#[test]
fn command_stays_on_the_host_that_published_it_unless_it_has_needs() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let [ash, birch, cedar] = &fleet.hosts;
    cedar.profile("gpu", "preset = 'shell'\ncapabilities = ['gpu']");
    let note = r#"echo "$DROVER_TASK" >> "$HOME/ran""#;
    fleet.start(birch);
    fleet.start(cedar);
    let stays = ash.add(&["--sh", note]);
    let goes = ash.add(&["--needs", "gpu", "--sh", note]);
    assert_eq!(host_of_last_run(&fleet, &goes), "cedar");
    // Both daemons have passed it over, since each has run a later task.
    let own = [birch, cedar].map(|host| host.add(&["--sh", note]));
    assert_eq!(own.each_ref().map(|task| host_of_last_run(&fleet, task)), ["birch", "cedar"]);
    assert_eq!(birch.show(&stays)["state"], "ready");
    assert!(!birch.why(&stays).contains(&"starting".into()), "{}", birch.ok(&["why", &stays]));

    fleet.start(ash);
    assert_eq!(host_of_last_run(&fleet, &stays), "ash");
    let ran = fleet.hosts.each_ref().map(|host| host.read("ran"));
    assert_eq!(ran, [format!("{stays}\n"), format!("{}\n", own[0]), format!("{goes}\n{}\n", own[1])]);
    fleet.judge();
}

#[test]
fn drained_host_finishes_its_runs_and_takes_no_more_until_it_is_resumed() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let [ash, birch, cedar] = &fleet.hosts;
    fleet.profile("w", 4, HELD, "");
    fleet.profile_on(ash, "only-ash", 1, HELD, "");
    ash.hold();
    fleet.start(ash);
    let held = ash.add(&["held", "--profile", "w"]);
    fleet.until_begun(&held);
    fleet.start(birch);
    fleet.start(cedar);

    birch.ok(&["host", "drain", "ash"]);
    let shown = |host: &Value| json!([host["name"], host["state"], host["running"], host["here"]]);
    let mut hosts: Vec<_> = birch.json(&["status"])["hosts"].as_array().unwrap().iter().map(shown).collect();
    hosts.sort_by_key(Value::to_string);
    let expected =
        json!([["ash", "draining", 1, false], ["birch", "up", 0, true], ["cedar", "up", 0, false]]);
    assert_eq!(json!(hosts), expected);
    assert!(fleet.status_of(ash)["profiles"].to_string().contains("only-ash"));
    assert!(cedar.ok(&["status"]).lines().any(|line| line.contains("ash") && line.contains("draining")));

    let waiting = ash.add(&["waits", "--profile", "only-ash"]);
    for _ in 0..6 {
        assert_ne!(host_of_last_run(&fleet, &ash.add(&["elsewhere", "--profile", "w"])), "ash");
    }
    ash.let_go();
    assert_eq!(host_of_last_run(&fleet, &held), "ash");
    assert_eq!(endings(ash, &held), ["submitted"]);
    assert_eq!(ash.show(&waiting)["state"], "ready");
    assert!(cedar.ok(&["why", &waiting]).contains("drain"), "{}", cedar.ok(&["why", &waiting]));

    ash.ok(&["host", "resume"]);
    assert_eq!(host_of_last_run(&fleet, &waiting), "ash");
    assert_eq!(fleet.status_of(ash)["state"], "up");
    fleet.judge();
}

#[test]
fn only_a_host_that_is_gone_can_be_forgotten_and_it_may_come_back() {
    let Some(fleet) = Fleet::new(SHORT_LEASE) else { return };
    let [ash, birch, cedar] = &fleet.hosts;
    fleet.profile_on(ash, "only-ash", 1, HELD, "");
    let [daemon, ..] = fleet.start_all();
    assert_eq!(birch.run(&["host", "forget", "ash"]).code, 4);
    assert_eq!(birch.run(&["host", "forget", "nobody"]).code, 3);
    ash.kill(daemon);
    cedar.ok(&["stop"]);
    for (host, state) in [(cedar, "stopped"), (ash, "lost")] {
        fleet.until_host(host, state);
        birch.ok(&["host", "forget", host.name]);
        assert_eq!(fleet.status_of(host), Value::Null);
    }
    assert_eq!(birch.json(&["host", "list"]).as_array().unwrap().len(), 1);
    birch.refused(&["add", "work", "--profile", "only-ash"], 3, "no_such_profile");

    fleet.start(ash);
    assert_eq!(host_of_last_run(&fleet, &birch.add(&["work", "--profile", "only-ash"])), "ash");
    fleet.judge();
}

#[test]
fn profile_that_is_broken_on_one_host_still_runs_on_another() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let [ash, birch, cedar] = &fleet.hosts;
    ash.profile("w", "command = ['/no/such/program']\nconcurrency = 2");
    birch.profile("w", "concurency = 2");
    fleet.profile_on(cedar, "w", 2, HELD, "");
    fleet.start(ash);
    fleet.start(birch);
    let first = ash.add(&["work", "--profile", "w"]);
    ash.until("it has failed to start", || endings(ash, &first) == ["failed/spawn"]);
    fleet.start(cedar);
    for task in [first, ash.add(&["work", "--profile", "w"]), birch.add(&["work", "--profile", "w"])] {
        assert_eq!(host_of_last_run(&fleet, &task), "cedar");
        assert_eq!(ash.show(&task)["failures"], 0);
    }
    fleet.judge();
}

#[test]
fn task_published_on_one_host_wakes_another_by_notify() {
    let Some(server) = Server::builder().setting("log_statement", "all").start() else { return };
    let fleet = Fleet::on(server, LONG_LEASE);
    let [ash, birch, _] = &fleet.hosts;
    fleet.profile_on(birch, "w", 1, HELD, "");
    fleet.start(birch);
    assert_eq!(host_of_last_run(&fleet, &ash.add(&["work", "--profile", "w"])), "birch");
    let call = format!("NOTIFY drover, '{}';", ash.read("home/host.id").trim());
    assert!(fleet.server.log().contains(&call), "{call}");

    // A daemon also looks by itself, less than once a second. Only the calls can make it look five times as often.
    let mut psql = fleet.server.psql(&fleet.server.url()).stdin(Stdio::piped()).spawn().unwrap();
    let looks = || fleet.server.log().matches("pg_advisory_xact_lock").count() as u64;
    let (began, before) = (Instant::now(), looks());
    birch.until("the calls have woken it", || {
        for _ in 0..10 {
            writeln!(psql.stdin.as_mut().unwrap(), "{call}").unwrap();
            std::thread::sleep(Duration::from_millis(10));
        }
        looks() - before > 5 * (began.elapsed().as_secs() + 4)
    });
    drop(psql.stdin.take());
    psql.wait().unwrap();
    fleet.judge();
}

#[test]
fn reassigning_brings_a_command_over_only_from_a_host_that_will_not_take_it() {
    let Some(fleet) = Fleet::new(LONG_LEASE) else { return };
    let [ash, birch, _] = &fleet.hosts;
    fleet.start_all();
    let host_after_reassigning = |task: &str| {
        birch.ok(&["reassign", task, "shell"]);
        birch.ok(&["unblock", task]);
        fleet.desk.until_state(task, "done")["runs"][0]["host"].clone()
    };
    assert_eq!(host_after_reassigning(&ash.add(&["--hold", "--", "true"])), "ash");
    ash.ok(&["host", "drain"]);
    assert_eq!(host_after_reassigning(&ash.add(&["--hold", "--", "true"])), "birch");
}
