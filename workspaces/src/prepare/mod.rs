//! Making a workspace ready for a launch.

pub mod moved;
pub mod steps;
pub mod worktree;
