//! Every call to the operating system that the standard library lacks, and all of drover's `unsafe` code.
//!
//! It knows nothing of tasks or boards. What is particular to one system is in `linux` or `macos`, which have the same
//! functions. Where Linux has a better way, `portable` has one that works on both, and the tests can force that on Linux.

#![allow(unsafe_code)]

mod capture;
mod cgroup;
mod children;
mod descriptors;
mod environment;
mod family;
mod files;
#[cfg(target_os = "linux")]
mod linux;
mod locks;
mod machine;
#[cfg(target_os = "macos")]
mod macos;
mod passing;
mod polling;
mod portable;
mod process;
mod shortage;
mod signal_queue;
mod signals;
mod spawn;
mod suspension;
mod systemd;
mod tree;
mod types;
mod user;
mod wait;
mod wakefulness;

#[cfg(target_os = "linux")]
use linux as os;
#[cfg(target_os = "macos")]
use macos as os;

pub use capture::capture;
pub use cgroup::{Cgroup, CgroupLimits, Cgroups};
pub use children::*;
pub use descriptors::*;
pub use environment::{DEFAULT_PATH, clean_environment, clean_environment_from};
pub use family::{Family, kill_marked, marked_processes};
pub use files::*;
pub use locks::*;
pub use machine::*;
pub use nix::errno::Errno;
pub use nix::sys::signal::Signal;
pub use os::{
    FileWatch, IntervalTimer, SEES_OPEN_FILES, boot_id, file_system, locks_of, on_parents_death,
    path_of_open, paths_in_use, protect_devices, release_spare_memory, shows_variables_of, sync_file_system,
    this_program,
};
pub use passing::{
    KEEPS_UNREAD_AT_SHUTDOWN, become_stdio, connect_within, has_hung_up, receive_with_descriptors,
    send_with_descriptors, wait_for_hang_up,
};
pub use polling::wait_until;
pub use portable::{TEST_SYSTEM, is_forced_portable, uses_seatbelt};
pub use process::*;
pub use shortage::{shortage_in, shortage_near};
pub use signal_queue::SignalQueue;
pub use signals::{
    BlockedSignals, DaemonSignals, block_signals, die_of, on_child_exit, on_stop_signal, terminate_group,
};
pub use spawn::{Spawn, find_program, own_environment, runnable, spawn};
pub use suspension::defer_suspend;
pub use systemd::Systemd;
pub use tree::ProcessTree;
pub use types::{Activity, FileSystem, HeldLock, Process};
pub use user::{may_change, user_exists, user_id, user_name};
pub use wait::{runtime, wait_readable, wait_ready, watch_readable};
pub use wakefulness::Wakefulness;
