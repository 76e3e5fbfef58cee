//! SIGKILL and SIGSTOP at random for the daemon, its keepers, its workers and its clients, judged by
//! the workers' own records.
//!
//! The seed (`DROVER_SEED`) fixes the graph and the dice. The kernel's scheduling is not replayed.

mod landing;
mod plan;
mod storm;
mod verdict;

use std::time::Instant;

use drover_tests::Sandbox;

use plan::Plan;

fn survive(tasks: usize, kills: usize) {
    let seed = std::env::var("DROVER_SEED").map_or(1, |seed| seed.parse().expect("a number"));
    eprintln!("DROVER_SEED={seed}");
    let mut random = fastrand::Rng::with_seed(seed);
    let (sandbox, began) = (Sandbox::new(), Instant::now());
    let plan = Plan::draw(tasks, &mut random);
    plan::install(&sandbox);
    let aftermath = storm::rage(&sandbox, &plan, kills, &mut random);
    sandbox.until("no process is left", || sandbox.processes().is_empty());
    let journal = sandbox.read("journal");
    assert_eq!(verdict::broken_promises(&plan, &aftermath.ids, &journal), [""; 0]);
    verdict::check_board(&sandbox, &aftermath.ids);

    let lines = |word: &str| journal.lines().filter(|line| line.starts_with(word)).count();
    eprintln!(
        "{tasks} tasks in {:.0?}: {} starts, {} effects\n{:#?}",
        began.elapsed(),
        lines("begin "),
        lines("effect "),
        aftermath.counts
    );
}

#[test]
fn random_kills_and_stops_lose_nothing_repeat_no_effect_and_leave_no_process() {
    survive(300, 100);
}

#[test]
#[ignore = "takes minutes"]
fn ten_thousand_tasks_survive_a_thousand_kills() {
    survive(10_000, 1_000);
}
