//! Making a workspace ready for a launch.

pub mod moved;
mod prerequisites;
mod rework;
pub mod steps;
pub mod worktree;
