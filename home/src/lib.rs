//! A home: the folder that one daemon and its commands share. This crate has what both need of it: where its files are,
//! opening its board, finding and waking its daemon, standing in when none runs, and clearing up.

mod artifacts;
mod daemon;
mod database;
mod file_names;
pub mod forges;
pub mod gc;
mod lock_folders;
pub mod log_ends;
pub mod offline;
mod opened_for;
mod paths;
mod registry;
pub mod repositories;
mod secrets;
pub mod worker_logs;

pub use artifacts::store_artifact;
pub use daemon::control::{DaemonCommand, bind_daemon_socket, has_daemon_socket, listen};
pub use daemon::lock::{CLOCK_TOLERANCE, DaemonLock, DaemonStatus, find_daemon};
pub use daemon::{handover, heartbeats};
pub use database::context::rule_context;
pub use database::membership::{home_identity, host};
pub use database::write_lock::held_by_session;
pub use file_names::{resolve_file, resolve_file_within};
pub use paths::{Home, cannot, names_in, task_of_workspace};
pub use registry::{create_agent_tasks, registry_problem};
pub use secrets::{SECRET_NAMES, client_secrets, known_secrets, worker_secrets};
