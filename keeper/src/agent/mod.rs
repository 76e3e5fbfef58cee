//! Running a coding agent as its profile's `[agent]` table says, and following its events.

pub(crate) mod events;
mod fragments;
pub(crate) mod invocation;
mod transcript;

pub use invocation::Invocation;
pub use transcript::{LineSplitter, StreamLine, Transcript};
