//! Every operation that can be asked of a home, each declared once.
//!
//! The command line, MCP and HTTP differ in how a request arrives and how its answer is shown. What lies between is
//! here: an operation's input and output types, who may call it, and how it writes. This crate must not know
//! terminals, HTTP or the board's rules. A front end depends on it alone, and reaches the lower crates' types through it.

pub mod admin;
pub mod api;
pub mod brokered;
pub mod client;
mod effect_command;
pub mod input;
pub mod operations;
pub mod views;

pub use api::Operation;
pub use client::Client;
pub use {board, dispatcher, home, keeper, logs, profiles, sandbox, stores, sys, workspaces};
