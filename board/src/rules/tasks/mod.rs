//! Publishing and editing tasks, and deriving their states.

pub(crate) mod actions;
pub mod bases;
pub(crate) mod comments;
pub mod contributions;
pub(crate) mod edits;
pub(crate) mod failures;
pub(crate) mod graph;
pub mod guards;
pub(crate) mod links;
pub mod next_step;
pub(crate) mod owners;
mod plans;
pub(crate) mod publish;
pub(crate) mod settle;
pub mod spec;
pub mod turns;
pub(crate) mod waiting_lists;
