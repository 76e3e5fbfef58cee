//! Committing what a worker left in its worktree, and nothing else.

pub mod by_products;
pub mod conflicts;
pub mod forbidden;
pub mod result;
pub mod sharing;
