//! Running a coding agent as its profile's `[agent]` table says, and following its events.

pub(crate) mod events;
mod fragments;
pub(crate) mod invocation;
mod spending;
mod transcript;

pub use invocation::{DriverJob, Invocation};
pub use spending::Spending;
pub use transcript::{LONGEST_LINE, LineSplitter, StreamLine, Transcript};
