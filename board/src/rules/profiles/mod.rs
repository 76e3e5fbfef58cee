//! What keeps a profile from taking tasks: pauses, holds and budgets.

pub mod budgets;
pub mod holds;
pub(crate) mod pauses;
pub mod secrets;
