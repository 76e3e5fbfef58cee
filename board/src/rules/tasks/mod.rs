//! Publishing and editing tasks, and deriving their states.

pub(crate) mod actions;
pub mod bases;
pub(crate) mod comments;
pub(crate) mod edits;
pub(crate) mod graph;
pub mod guards;
pub mod next_step;
pub(crate) mod owners;
pub(crate) mod publish;
pub(crate) mod settle;
pub mod spec;
pub mod turns;
