//! The folders in which tasks are worked: git worktrees and scratch folders. It makes them, commits what a worker left,
//! tells which files changed, and removes those that hold nobody's work.
//!
//! It is given paths and plans, and knows neither the home nor the profiles. Each folder that it makes gets a [`Manifest`]
//! outside that folder, and nothing without one is ever removed.

mod changes;
mod commit;
mod fault;
pub mod git;
mod manifest;
mod plan;
mod prepare;
pub mod removal;

pub use changes::Baseline;
pub use commit::forbidden::CountSecrets;
pub use fault::{machine_fault, make_folder, or_blame};
pub use manifest::{Manifest, WorktreeInfo};
pub use plan::{Preparation, Purpose, Work, WorktreePlan};
pub use prepare::moved::has_moved_to;
pub use prepare::steps::{PrepareError, SETUP_BEGINS, SETUP_IS_DONE, enter};

/// The same cases in every run of a property test, and no file of failures.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
