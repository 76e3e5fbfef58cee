//! Git's part in landing: making the commits that are tried, and moving the target.

mod candidate;
mod local_branch;
mod proposal;
mod target;

pub use candidate::{Applied, Builder, Change};
pub use proposal::{PullBranch, Push, Standing};
pub use target::{TargetBranch, Trouble};
