//! A schedule: what it publishes, when, and how far it has got.

mod cadence;
mod state;

pub use cadence::*;
pub use state::*;
