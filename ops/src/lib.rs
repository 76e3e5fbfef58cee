//! What every front end does with a home: opening it, writing and then waking the daemon, and
//! putting together the JSON that takes more than the board.
//!
//! The command line, MCP and HTTP differ in how a request arrives and how its answer is shown. What
//! lies between is here, once. This crate must not know terminals, HTTP or the board's rules.

pub mod admin;
pub mod hosts;
pub mod input;
mod opened;
pub mod output;
mod patience;
mod receipt;
pub mod repositories;
pub mod roster;
pub mod status;
mod tasks;
pub mod worker;

pub use opened::{Opened, Written, poke};
pub use patience::Patience;
pub use receipt::Receipt;
pub use tasks::{Page, page};
pub use {board, dispatcher, home, keeper, logs, profiles, sys, workspaces};
