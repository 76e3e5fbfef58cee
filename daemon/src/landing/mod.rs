//! Serving the merge queues. Each has a process of its own, its lander, so no git or check ever holds up a tick.

mod batch;
mod checks;
pub mod confined_step;
mod lander;
mod landers;
mod process;
mod queue_files;
mod refusals;

pub use landers::Landers;
pub use process::run;
pub use queue_files::ARGUMENT;
