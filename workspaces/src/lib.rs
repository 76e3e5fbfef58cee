//! The folders in which tasks are worked: git worktrees and scratch folders. It makes them, commits what a worker left,
//! tells which files changed, lands the commits, and removes those that hold nobody's work.
//!
//! It is given paths and plans, and knows neither the home nor the profiles. Each folder that it makes gets a [`Manifest`]
//! outside that folder, and nothing without one is ever removed.

mod changes;
mod commit;
pub mod confined;
pub mod diff;
pub mod disposable;
mod fault;
pub mod git;
pub mod landing;
mod manifest;
mod plan;
mod prepare;
pub mod removal;
mod rounds;

pub use changes::Baseline;
pub use commit::conflicts::require_no_new_markers;
pub use commit::forbidden::CountSecrets;
use fault::sync_files;
pub use fault::{machine_fault, make_folder, or_blame, status_of, unstartable};
pub use manifest::{Manifest, WorktreeInfo};
pub use plan::{Commit, Folder, Preparation, Purpose, Rework, Work, WorktreePlan};
pub use prepare::moved::has_moved_to;
pub use prepare::steps::{PrepareError, SETUP_BEGINS, SETUP_IS_DONE, enter};
pub use rounds::Rounds;
