//! The real board and dispatcher, on a real database, in a world of simulated processes and virtual time.
//!
//! Everything that happens follows from a seed. After each step an oracle, which shares no rule with
//! the code under test, checks the promises. `DROVER_SEED=N` replays one seed and prints its history.

mod commands;
mod daemon;
mod hosts;
mod landing;
mod machine;
#[cfg(debug_assertions)]
mod mutations;
mod oracle;
mod postgres;
mod retention;
mod schedules;
mod workers;
mod world;
mod year;

use std::collections::BTreeSet;

use board::EventData;
use world::{History, World};

/// Events that tell of real processes, files, folders, forges and receivers, and that no rule decides. No service is simulated, since
/// one forgets its own history, which the oracle reads.
const OUTSIDE: [&str; 12] = [
    "issue_taken",
    "pull_request_opened",
    "pull_request_stalled",
    "forge_unavailable",
    "forge_available",
    "crash_loop",
    "alert_undelivered",
    "daemon_started",
    "daemon_stopped",
    "imported",
    "restored",
    "workspace_removed",
];

const STEPS: usize = 1200;

/// Runs `seeds` on every core.
fn simulate(seeds: std::ops::Range<u64>) -> Vec<History> {
    if let Ok(seed) = std::env::var("DROVER_SEED") {
        return vec![World::live(seed.parse().expect("DROVER_SEED is a number"), STEPS)];
    }
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|scope| {
        let share = |nth| {
            let seeds = seeds.clone().skip(nth).step_by(threads);
            scope.spawn(move || seeds.map(|seed| World::live(seed, STEPS)).collect::<Vec<_>>())
        };
        let shares: Vec<_> = (0..threads).map(share).collect();
        shares.into_iter().flat_map(|share| share.join().expect("a seed broke a promise")).collect()
    })
}

fn summarize(histories: &[History]) {
    let total = |count: fn(&History) -> usize| histories.iter().map(count).sum::<usize>();
    println!(
        "{} seeds, {} steps, {} tasks, {} runs, {} injected faults",
        histories.len(),
        total(|history| history.steps),
        total(|history| history.tasks),
        total(|history| history.runs),
        total(|history| history.faults)
    );
}

#[test]
fn promises_hold_on_the_fixed_seeds() {
    let histories = simulate(0..24);
    summarize(&histories);
    // A simulation that never reaches a rule says nothing about it.
    let seen: BTreeSet<&str> = histories.iter().flat_map(|history| history.kinds.iter().copied()).collect();
    let shared = (0..12).flat_map(|seed| hosts::on_sqlite(seed, |cluster| cluster.live(STEPS)));
    let seen: BTreeSet<&str> = seen.into_iter().chain(shared.map(|what| what.kind())).collect();
    let unreached: Vec<_> =
        EventData::KINDS.iter().filter(|kind| !seen.contains(*kind) && !OUTSIDE.contains(kind)).collect();
    assert!(histories.len() == 1 || unreached.is_empty(), "no seed reached {unreached:?}");
}

#[test]
#[ignore = "the long mode: cargo test --profile measure --test simulation -- --ignored --nocapture million"]
fn promises_hold_for_a_million_steps() {
    summarize(&simulate(1000..2000));
    (1000..1200).for_each(|seed| drop(hosts::on_sqlite(seed, |cluster| cluster.live(STEPS))));
}

#[test]
fn seed_replays_exactly() {
    let [first, again, other] = [7, 7, 8].map(|seed| World::live(seed, STEPS / 3).digest);
    assert_eq!(first, again);
    assert_ne!(first, other);
}
