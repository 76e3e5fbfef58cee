//! Runs a command so that it can reach only what its profile allows, by way of bubblewrap on Linux and Seatbelt on macOS.
//!
//! The process that calls [`run`] stays outside. It serves the sandbox's proxy and its socket to the board, and puts the
//! workspace right when the last process inside has gone. This crate never opens the board.

mod agent_view;
pub mod broker;
mod bubblewrap;
mod folders;
pub mod init;
mod job;
mod mounts;
mod namespaces;
mod outside;
mod plan;
mod proxy;
mod seatbelt;
mod services;
mod toolchains;
mod unavailable;
mod upstream;
mod view;
pub mod wire;

pub use folders::SandboxFolders;
pub use job::{Job, Notice, Role, STOP_SIGNALS};
pub use outside::{probe, run};
pub use plan::{AgentAccess, Plan};
pub use seatbelt::self_test;
pub use unavailable::Unavailable;
pub use upstream::PROXY_VARIABLES;
