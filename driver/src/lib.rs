//! The driver: this program again, as the parent of a coding agent. It speaks ACP to an agent that needs that, and counts
//! what the agent spends from the agent's own records.
//!
//! It runs inside the agent's sandbox, so nothing outside parses what an agent wrote to a file or a socket. It tells the
//! keeper everything as events on stdout.

mod acp;
mod events;
mod process;
mod relay;
mod usage;

pub use process::run;
