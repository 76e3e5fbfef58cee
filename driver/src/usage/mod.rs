//! Counting what an agent spends while it works, from the source that its `[agent.usage]` names.

mod database;
mod files;
mod meter;
mod tally;
mod telemetry;

pub use meter::Meter;
