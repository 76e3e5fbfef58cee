//! The brief: what a worker is told about its task.

mod rounds;
mod sections;
mod task;

pub use task::{brief, resumption};
