//! Every call to the operating system that the standard library lacks, and all of drover's `unsafe` code.
//!
//! It knows nothing of tasks or boards. What is particular to Linux is in one module, behind plain functions.

#![allow(unsafe_code)]

mod capture;
mod environment;
mod files;
mod linux;
mod passing;
mod polling;
mod shortage;
mod signals;
mod suspension;
mod tree;
mod user;

pub use capture::capture;
pub use environment::{DEFAULT_PATH, clean_environment, clean_environment_from};
pub use files::*;
pub use linux::activity::{Activity, pipe_inode};
pub use linux::cgroup::{Cgroup, CgroupLimits, Cgroups};
pub use linux::confinement::*;
pub use linux::descriptors::*;
pub use linux::locks::*;
pub use linux::machine::*;
pub use linux::open_files::{locks_of, paths_in_use};
pub use linux::process::*;
pub use linux::spawn::{Spawn, THIS_PROGRAM, find_program, own_environment, runnable, spawn};
pub use linux::subreaper::become_subreaper;
pub use linux::systemd::Systemd;
pub use linux::wait::{IntervalTimer, SignalQueue, runtime, wait_readable, wait_ready, watch_readable};
pub use nix::errno::Errno;
pub use nix::sys::signal::Signal;
pub use passing::{become_stdio, receive_with_descriptors, send_with_descriptors, wait_for_hang_up};
pub use polling::wait_until;
pub use shortage::{shortage_in, shortage_near};
pub use signals::{
    BlockedSignals, DaemonSignals, block_signals, die_of, on_child_exit, on_stop_signal, terminate_group,
};
pub use suspension::defer_suspend;
pub use tree::ProcessTree;
pub use user::{may_change, user_exists, user_id, user_name};
