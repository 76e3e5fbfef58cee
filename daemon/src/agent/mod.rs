//! Running a coding agent as its profile's `[agent]` table says, and following its events.

mod fragments;
mod invocation;
mod listener;
mod transcript;

pub(crate) use invocation::Invocation;
pub(crate) use listener::Listener;
pub use transcript::{Line, Lines, Transcript};
