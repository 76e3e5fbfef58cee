//! Whoever keeps the writers' lock, for however long, costs no host its lease and no run its own.

use drover_tests::processes::Signal;

use super::fleet::{Fleet, SHORT_LEASE};
use crate::crew::{outwait, words};
use crate::onlooker::Background;

/// By then, a host with `SHORT_LEASE` that had not renewed it would have been fenced, and its runs taken.
const LOST_AFTER: u64 = 9;

/// Each host has a worker, which dies of a heartbeat that fails and whose own lease is shorter than its host's.
fn fleet_at_work() -> Option<(Fleet, [u32; 3])> {
    let fleet = Fleet::new(SHORT_LEASE)?;
    let script =
        r#"note begin; while [ -e "$HOME/hold" ]; do drover heartbeat || exit 1; sleep 0.2; done; note end"#;
    fleet.profile("w", 3, script, "lease = '3s'\nrenew_on = 'heartbeat'");
    fleet.hosts.iter().for_each(|host| host.hold());
    let pids = fleet.start_all();
    for _ in 0..3 {
        fleet.until_begun(&fleet.desk.add(&["work", "--profile", "w"]));
    }
    Some((fleet, pids))
}

#[track_caller]
fn assert_nothing_was_lost(fleet: &Fleet) {
    // The daemons must get their turn to judge the runs' leases while the workers are still there.
    fleet.desk.until_state(&fleet.hosts[0].add(&["--", "true"]), "done");
    fleet.judge();
    for task in ["1", "2", "3"] {
        assert_eq!(fleet.desk.show(task)["runs"].as_array().unwrap().len(), 1, "task {task}");
    }
    assert!(fleet.desk.events().iter().all(|event| event["kind"] != "host_lost"));
}

#[test]
fn client_that_sits_on_the_lock_costs_no_lease_even_if_a_daemon_restarts_meanwhile() {
    let Some((fleet, pids)) = fleet_at_work() else { return };
    let lock = fleet.server.lock(&fleet.server.url());
    fleet.hosts[0].kill(pids[0]);
    fleet.hosts[0].start();
    outwait(&fleet.desk, LOST_AFTER);
    fleet.hosts.iter().for_each(|host| assert_eq!(fleet.status_of(host)["state"], "up"));
    drop(lock);
    assert_nothing_was_lost(&fleet);
}

#[test]
fn long_add_and_its_dry_run_cost_no_lease_and_add_all_or_nothing() {
    let Some((fleet, _)) = fleet_at_work() else { return };
    // Each row that is like another task takes a round trip, so this makes a short file a long write on any machine.
    const ROWS: u64 = LOST_AFTER * 10;
    crate::onlooker::add_all(&fleet.hosts[0], (0..ROWS).map(|_| serde_json::json!({ "sh": "true" })));
    let proxy = drover_tests::proxy::Proxy::to(&fleet.server);
    let far = super::connection::home_on(&proxy.url());
    far.ok(&["list"]);
    proxy.delay(std::time::Duration::from_millis(100));
    let rows = (4..4 + ROWS).map(|model| format!("{{\"like\":{model}}}\n"));
    far.write("rows.jsonl", rows.collect::<String>());
    let tasks = || fleet.server.sql("SELECT count(*) FROM drover.tasks").parse::<u64>().unwrap();
    for (line, added) in [("add --from rows.jsonl --dry-run", 0), ("add --from rows.jsonl", ROWS)] {
        let began = std::time::Instant::now();
        let mut add = Background::drover(&far, &words(line), "added");
        assert_eq!((tasks(), add.finish(&far), tasks()), (3 + ROWS, Some(0), 3 + ROWS + added));
        assert!(began.elapsed().as_secs() >= LOST_AFTER, "the write was too quick to prove anything");
    }
    // They wait for a daemon in the home that added them.
    proxy.delay(std::time::Duration::ZERO);
    far.start();
    far.until_state(&(3 + 2 * ROWS).to_string(), "done");
    assert_nothing_was_lost(&fleet);
}

#[test]
fn host_that_dies_behind_a_long_write_is_still_fenced_and_lost() {
    let Some((fleet, pids)) = fleet_at_work() else { return };
    let (host, task) =
        (&fleet.hosts[0], ["1", "2", "3"].into_iter().find(|task| fleet.until_begun(task) == "ash"));
    let (lock, task) = (fleet.server.lock(&fleet.server.url()), task.unwrap());
    let extended = || fleet.server.sql("SELECT count(*) FROM drover.records WHERE shelf = 'extension'");
    fleet.desk.until("every host has renewed its lease out of turn", || extended() == "3");
    host.signal(pids[0], Signal::KILL);
    let held = std::fs::File::open(fleet.desk.root.join(format!("held/task{task}"))).unwrap();
    fleet.desk.until("its worker is stopped", || held.try_lock().is_ok());
    drop((held, lock));
    fleet.desk.until("the task has begun elsewhere", || fleet.noted("begin", task).len() == 2);
    assert_eq!(fleet.status_of(host)["state"], "lost");
}
