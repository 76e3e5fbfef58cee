//! Approving results, and sending them back.

pub mod returns;
pub mod verdicts;
