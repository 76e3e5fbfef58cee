//! A home: the folder that one daemon and its commands share. This crate has what both need of it: where its files are,
//! opening its board, finding and waking its daemon, standing in when none runs, and clearing up.

mod artifacts;
mod daemon;
mod database;
mod files;
pub mod gc;
mod host;
pub mod log_ends;
pub mod offline;
mod opened_for;
mod paths;
mod secrets;
pub mod worker_logs;

pub use artifacts::store_artifact;
pub use daemon::control::{DaemonCommand, bind_daemon_socket, has_daemon_socket};
pub use daemon::lock::{CLOCK_TOLERANCE, DaemonLock, DaemonStatus, find_daemon};
pub use database::context::rule_context;
pub use database::write_lock::held_by_session;
pub use files::naming::resolve_file;
pub use host::{home_identity, host};
pub use paths::{Home, cannot, names_in, task_of_workspace};
pub use secrets::{SECRET_NAMES, client_secrets, worker_secrets};

/// The same cases in every run of a property test, and no file of failures.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
