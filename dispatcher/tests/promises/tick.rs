//! What a tick starts, stops and records.

use board::{After, Draft, Request, TaskState};
use drover_dispatcher::{Disruption, Mode};

use crate::fixture::{Fixture, policy, started};

#[test]
fn highest_priority_starts_first_and_then_the_oldest() {
    let mut fleet = Fixture::new();
    let [oldest, _] = ["a", "a"].map(|profile| fleet.add(profile));
    let urgent = fleet.add_with("a", Draft { priority: Some(1), ..Draft::default() });
    assert_eq!(started(&fleet.tick()), [urgent, oldest]);
}

#[test]
fn dependent_starts_in_the_tick_that_finishes_its_prerequisite() {
    let mut fleet = Fixture::new();
    let first = fleet.add("a");
    let second = fleet.add_with("a", Draft { after: Some(vec![After::Task(first)]), ..Draft::default() });
    let run = fleet.start();
    assert_eq!(started(&fleet.exit(&run, 0)), [second]);
}

#[test]
fn repeated_exit_costs_one_failure_and_the_tick_wakes_for_the_retry() {
    let mut fleet = Fixture::new();
    let (task, run) = (fleet.add("a"), fleet.start());
    fleet.exit(&run, 1);
    assert_eq!(fleet.exit(&run, 1).wake_at, Some(fleet.now() + run.limits.backoff));
    assert_eq!(fleet.task(task).failures, 1);
    fleet.wait(run.limits.backoff);
    assert_eq!(started(&fleet.tick()), [task]);
}

#[test]
fn expired_lease_stops_the_worker_and_holds_the_task_until_it_has_gone() {
    let mut fleet = Fixture::new();
    let (task, run) = (fleet.add("a"), fleet.start());
    fleet.wait(run.limits.lease);
    let orders = fleet.tick();
    assert_eq!((orders.stop.len(), orders.seated, fleet.task(task).state), (1, 1, TaskState::Running));
    assert_eq!((fleet.exit(&run, 0).seated, fleet.task(task).state), (0, TaskState::Ready));
}

#[test]
fn time_that_no_daemon_watched_expires_no_lease() {
    let mut fleet = Fixture::new();
    let (_, run) = (fleet.add("a"), fleet.start());
    fleet.wait(run.limits.lease);
    assert!(fleet.tick_with(Mode::Dispatch, Some(Disruption::Restart), None).stop.is_empty());
}

#[test]
fn draining_starts_no_task_but_sees_a_check_through() {
    let mut fleet = Fixture::with(|fleet| policy(fleet, "a").verify = Some("true".into()));
    let (checked, run) = (fleet.add("a"), fleet.start());
    fleet.add("a");
    let orders = fleet.tick_with(Mode::Drain, None, Some((&run, 0)));
    assert_eq!(started(&orders), [checked]);
    assert!(orders.start[0].run.is_checking());
}

#[test]
fn killing_the_fleet_costs_no_attempt() {
    let mut fleet = Fixture::new();
    let (task, run) = (fleet.add("a"), fleet.start());
    assert_eq!(fleet.tick_with(Mode::Kill, None, None).stop.len(), 1);
    fleet.tick_with(Mode::Kill, None, Some((&run, 1)));
    assert_eq!((fleet.task(task).state, fleet.task(task).failures), (TaskState::Ready, 0));
}

#[test]
fn cancelled_task_is_final_only_once_its_worker_has_gone() {
    let mut fleet = Fixture::new();
    let (task, run) = (fleet.add("a"), fleet.start());
    fleet.order(Request::Cancel { task, force: true, cascade: false });
    assert_eq!((fleet.tick().stop.len(), fleet.task(task).state), (1, TaskState::Running));
    fleet.exit(&run, 0);
    assert_eq!(fleet.task(task).state, TaskState::Cancelled);
}

#[test]
fn large_backlog_is_claimed_over_ticks_that_follow_at_once() {
    let mut fleet = Fixture::with(|fleet| (fleet.max_workers, policy(fleet, "a").concurrency) = (100, 100));
    (0..70).for_each(|_| _ = fleet.add("a"));
    let first = fleet.tick();
    assert_eq!((first.start.len(), first.wake_at), (64, Some(fleet.now())));
    assert_eq!(fleet.tick().start.len(), 6);
}
