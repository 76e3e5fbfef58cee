//! A run: one attempt at a task, and what becomes of its processes.

mod artifact;
mod check;
mod exit;
mod parts;
mod state;
mod stopwatch;
mod terms;

pub use artifact::*;
pub use check::*;
pub use exit::*;
pub use parts::*;
pub use state::*;
pub use stopwatch::*;
pub use terms::*;
