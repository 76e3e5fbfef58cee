//! What either system tells of processes and files.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One process of this boot. A pid is reused; a pid with its start time is not.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// On Linux, in clock ticks since boot. On macOS, in seconds since 1970.
    pub start: u64,
}

/// One row of the process table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Entry {
    pub process: Process,
    pub parent: u32,
    pub group: u32,
    pub session: u32,
    /// It has exited, and only waits to be reaped.
    pub is_dead: bool,
    pub is_stopped: bool,
    pub name: String,
}

/// What a process has done since it started. On Linux the counts take in the children that it has reaped.
#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub cpu: Duration,
    /// It grows whenever a child is reaped.
    pub children_faults: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// At this instant it is on a CPU, waiting for one, or waiting for a disk.
    pub working: bool,
}

/// A lock that some process holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeldLock {
    pub exclusive: bool,
    pub bytes: RangeInclusive<u64>,
}

/// How far a file system can be trusted with locks and shared memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileSystem {
    Local,
    Network(&'static str),
    /// It may or may not be shared with another kernel.
    Shared(&'static str),
}
