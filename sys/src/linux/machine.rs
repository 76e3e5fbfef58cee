//! This machine's name, boot, clocks, disks and entropy.

use std::path::Path;
use std::time::Duration;

use nix::time::{ClockId, clock_gettime};

pub fn host_name() -> String {
    nix::unistd::gethostname().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Random, and new at each boot. A process's start time means nothing without it.
pub fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

/// Time since boot, not counting sleep. Unlike an `Instant`, another process can compare it.
pub fn uptime() -> Duration {
    clock_gettime(ClockId::CLOCK_MONOTONIC).map(Duration::from).unwrap_or_default()
}

/// Time since boot, counting sleep.
pub fn time_since_boot() -> Duration {
    clock_gettime(ClockId::CLOCK_BOOTTIME).map(Duration::from).unwrap_or_default()
}

/// How far a file system can be trusted with locks and shared memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileSystem {
    Local,
    Network(&'static str),
    /// It may or may not be shared with another kernel.
    Shared(&'static str),
}

pub fn file_system(path: &Path) -> FileSystem {
    // A folder that is yet to be made will be on its parent's. The numbers are from statfs(2).
    let found = path.ancestors().find_map(|folder| nix::sys::statfs::statfs(folder).ok());
    match found.map(|found| found.filesystem_type().0 as u32) {
        Some(0x6969) => FileSystem::Network("NFS"),
        Some(0x517b | 0xff53_4d42 | 0xfe53_4d42) => FileSystem::Network("SMB"),
        Some(0x00c3_6400) => FileSystem::Network("Ceph"),
        Some(0x6573_5546) => FileSystem::Shared("FUSE or virtiofs"),
        Some(0x0102_1997) => FileSystem::Shared("9p"),
        Some(_) | None => FileSystem::Local,
    }
}

/// What a user who is not root may still take of a file system.
pub struct FreeSpace {
    pub bytes: u64,
    /// If it has a fixed number of inodes.
    pub files: Option<u64>,
}

pub fn free_space(path: &Path) -> Option<FreeSpace> {
    let found = path.ancestors().find_map(|folder| nix::sys::statvfs::statvfs(folder).ok())?;
    (found.blocks() > 0).then(|| FreeSpace {
        bytes: found.blocks_available().saturating_mul(found.fragment_size()),
        files: (found.files() > 0).then(|| found.files_available()),
    })
}

/// Writes out all that is pending on the file system that holds `folder`.
pub fn sync_file_system(folder: &Path) -> std::io::Result<()> {
    Ok(nix::unistd::syncfs(std::fs::File::open(folder)?)?)
}

pub fn random() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("Linux has had getrandom since 3.17");
    u128::from_le_bytes(bytes)
}
