//! Every call to the operating system that the standard library lacks, and all of drover's `unsafe` code.
//!
//! It knows nothing of tasks or boards. What is particular to Linux is in one module, behind plain functions.

#![allow(unsafe_code)]

mod capture;
mod environment;
mod linux;
mod private;
mod shortage;
mod signals;
mod suspension;
mod user;

pub use capture::capture;
pub use environment::{DEFAULT_PATH, clean_environment, clean_environment_from};
pub use linux::activity::{Activity, pipe_inode};
pub use linux::descriptors::{
    close_inherited_on_exec, close_stderr, file_in_memory, limit_open_files, with_socket_path,
};
pub use linux::disk::{FileSystem, file_system, free_space};
pub use linux::locks::{is_held, lock_byte, lock_for_self, lock_inheritably, lock_owner, unlock_bytes};
pub use linux::machine::{boot_id, host_name, time_since_boot, uptime};
pub use linux::open_files::{locks_of, paths_in_use};
pub use linux::process::{
    HOW_TO_SIGNAL, Process, Reaped, Usage, become_subreaper, can_signal, cannot_signal, descendants,
    environment_of, marked_processes, other_processes, reap, reap_any,
};
pub use linux::spawn::{Spawn, THIS_PROGRAM, find_program, runnable, spawn, spawn_from_keeper};
pub use linux::systemd::Systemd;
pub use linux::timer::{IntervalTimer, watch_readable};
pub use private::{Durability, create_private_dir, open_private, replace_private, write_private};
pub use shortage::{shortage_in, shortage_near};
pub use signals::DaemonSignals;
pub use suspension::defer_suspend;
pub use user::{may_change, user_exists, user_id};

/// The same cases in every run of a property test, and no file of failures.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
