//! Schedules, and firing their slots.

pub mod orders;
pub(crate) mod overlap;
pub mod prerequisites;
pub(crate) mod skips;
pub mod slots;
