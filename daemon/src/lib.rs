//! The daemon: the loop that feeds the dispatcher and carries out its orders, and the keepers that
//! its workers run under.
//!
//! The daemon holds nothing that matters. The board has the claims, the keepers have the processes
//! and their exit records, and a new daemon reads both. So it can be killed at any instant. This
//! crate must not know the board's rules, and its calls to the operating system sit in [`os`].

pub mod agent;
pub mod alerts;
mod artifacts;
mod board_files;
mod clerk;
pub mod control;
pub mod copies;
pub mod doctor;
pub mod effect;
mod environment;
pub mod files;
mod git;
mod home;
pub mod keeper;
mod keepers;
mod launch;
mod location;
mod log;
mod log_ends;
mod membership;
mod moving;
pub mod offline;
pub mod os;
mod password;
pub mod presence;
pub mod scribe;
mod script;
mod shortage;
mod signals;
pub mod stopping;
mod supervisor;
mod surroundings;
mod systemd;
mod tenancy;
mod watch;
pub mod workspaces;
mod write_lock;

pub use artifacts::store_artifact;
pub use home::Home;
pub use os::user_exists;
pub use supervisor::{Options, run};
pub use surroundings::{client_secrets, worker_secrets};
pub use write_lock::held_by_session;

/// This machine, under the name that `config` gives it.
pub fn host(config: &profiles::Config) -> board::Host {
    let host = os::host();
    board::Host {
        name: config.settings.host_name.as_ref().map_or(host.name.clone(), ToString::to_string),
        ..host
    }
}

/// A runtime on the calling thread. The daemon's work is one loop, so more threads would only add wake-ups.
fn runtime() -> board::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| board::Error::io("start the event loop", error))
}

/// The same cases in every run of a property test, and no file of failures.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
