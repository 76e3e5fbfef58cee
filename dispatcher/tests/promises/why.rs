//! The reasons that `why` gives, and that they agree with the tick.

use board::{After, Draft, Request, TaskId};
use drover_dispatcher::why::{self, DaemonHealth, WhyCode};

use crate::fixture::{Fixture, name, started};

fn codes(fleet: &mut Fixture, task: TaskId, health: DaemonHealth) -> Vec<WhyCode> {
    let why = fleet.board.read(|tx| why::task(tx, task, &health)).unwrap();
    why.reasons.iter().map(|cause| cause.code).collect()
}

#[test]
fn task_with_nothing_in_its_way_is_started_by_the_next_tick() {
    let mut fleet = Fixture::new();
    let task = fleet.add("a");
    assert_eq!(codes(&mut fleet, task, DaemonHealth::Down), [WhyCode::DaemonDown]);
    assert_eq!(codes(&mut fleet, task, DaemonHealth::Healthy), [WhyCode::Starting]);
    assert_eq!(started(&fleet.tick()), [task]);
    assert_eq!(codes(&mut fleet, task, DaemonHealth::Healthy), [WhyCode::Running]);
}

#[test]
fn every_obstacle_is_named_and_the_most_lasting_comes_first() {
    let mut fleet = Fixture::with(|fleet| fleet.max_workers = 2);
    let [_, _, last] = ["a"; 3].map(|profile| fleet.add(profile));
    fleet.tick();
    fleet.order(Request::Pause { profile: Some(name("a")) });
    let expected = [WhyCode::ProfilePaused, WhyCode::ProfileFull, WhyCode::MaxWorkers];
    assert_eq!(codes(&mut fleet, last, DaemonHealth::Healthy), expected);
}

#[test]
fn waiting_task_is_not_told_of_seats_that_will_be_free_by_then() {
    let mut fleet = Fixture::new();
    let [first, _] = ["a"; 2].map(|profile| fleet.add(profile));
    let waiting = fleet.add_with("a", Draft { after: Some(vec![After::Task(first)]), ..Draft::default() });
    fleet.tick();
    assert_eq!(codes(&mut fleet, waiting, DaemonHealth::Healthy), [WhyCode::Prerequisite]);
}

#[test]
fn fleet_names_a_shared_cause_once() {
    let mut fleet = Fixture::new();
    fleet.add("a");
    fleet.add("b");
    fleet.order(Request::Pause { profile: None });
    let why = fleet.board.read(|tx| why::fleet(tx, &DaemonHealth::Healthy, &[])).unwrap();
    assert_eq!(why.state, "paused");
    assert_eq!(Vec::from_iter(why.reasons.iter().map(|cause| cause.code)), [WhyCode::FleetPaused]);
}
