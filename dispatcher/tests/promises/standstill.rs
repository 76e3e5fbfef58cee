//! Whether tasks can get any further without a person.

use board::{After, Caller, Code, Draft, Request, TaskId};
use drover_dispatcher::{Need, RemainingWork, Stuck, all_stuck, refuse_deadlock, remaining_work};

use crate::fixture::Fixture;

/// `None` if `task` can still move by itself.
fn stuck(fleet: &mut Fixture, task: TaskId) -> Option<Stuck> {
    fleet.board.read(|tx| all_stuck(tx, [task])).unwrap()?.remove(0).stuck
}

#[test]
fn task_that_backs_off_will_move_by_itself() {
    let mut fleet = Fixture::new();
    let (task, run) = (fleet.add("a"), fleet.start());
    fleet.exit(&run, 1);
    assert_eq!((stuck(&mut fleet, task), fleet.board.read(remaining_work)), (None, Ok(RemainingWork::Busy)));
}

#[test]
fn chain_is_stuck_on_its_blocked_root() {
    let mut fleet = Fixture::new();
    let root = fleet.add_with("a", Draft { hold: Some(true), ..Draft::default() });
    let after = |task| Draft { after: Some(vec![After::Task(task)]), ..Draft::default() };
    let last = (0..3).fold(root, |task, _| fleet.add_with("a", after(task)));
    assert_eq!(stuck(&mut fleet, last), Some(Stuck { root, need: Need::Decision }));
    assert_eq!(fleet.board.read(remaining_work), Ok(RemainingWork::Idle));
}

#[test]
fn task_is_stuck_when_every_seat_waits_for_an_answer() {
    let mut fleet = Fixture::with(|fleet| fleet.max_workers = 1);
    let (root, run, next) = (fleet.add("a"), fleet.start(), fleet.add("b"));
    assert_eq!(stuck(&mut fleet, next), None);
    fleet.board.apply(&Caller::Run(run.token), None, &Request::Ask { text: "which?".into() }).unwrap();
    assert_eq!(stuck(&mut fleet, next), Some(Stuck { root, need: Need::Answer }));
}

#[test]
fn run_may_not_wait_for_a_task_that_needs_its_seat() {
    for (max_workers, refusal) in [(1, Some(Code::WouldDeadlock)), (2, None)] {
        let mut fleet = Fixture::with(|fleet| fleet.max_workers = max_workers);
        let (_, run, next) = (fleet.add("a"), fleet.start(), fleet.add("b"));
        let verdict = fleet.board.read(|tx| refuse_deadlock(tx, &run, &[next]));
        assert_eq!(verdict.err().map(|error| error.code), refusal);
    }
}
