//! Runs a command so that it can reach only what its profile allows, by way of bubblewrap.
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
mod outside;
mod plan;
mod proxy;
mod toolchains;
mod upstream;
mod view;
pub mod wire;

pub use bubblewrap::{Unavailable, probe};
pub use folders::SandboxFolders;
pub use job::{Job, Notice, Role};
pub use outside::{STOP_SIGNALS, run};
pub use plan::{AgentAccess, Plan};
pub use upstream::PROXY_VARIABLES;
