//! The keeper: the small process that a worker is a child of, with its record, its protocol, and recovery when it dies.
//!
//! Only a parent learns a process's exit status, so the parent must outlive the daemon. A keeper is this program again,
//! single-threaded, in its own session. It owns its worker's output, enforces its timeout, and stops its whole tree. It
//! never opens the board.

pub mod agent;
mod client;
pub mod fence;
mod folder;
mod jobs;
pub mod program;
pub mod protocol;
pub mod record;
pub mod script;
mod server;

pub use client::pool::Keepers;
pub use folder::KeepersFolder;
pub use jobs::{inspector, preparer};
pub use server::event_loop::run;
