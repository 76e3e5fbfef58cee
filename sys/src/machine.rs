//! This machine's name, clocks, disks and entropy.

use std::path::Path;
use std::time::Duration;

use nix::time::clock_gettime;

use crate::os;

pub fn host_name() -> String {
    nix::unistd::gethostname().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Time since boot, not counting sleep. Unlike an `Instant`, another process can compare it.
pub fn uptime() -> Duration {
    clock_gettime(os::AWAKE).map(Duration::from).unwrap_or_default()
}

/// Time since boot, counting sleep.
pub fn time_since_boot() -> Duration {
    clock_gettime(os::SINCE_BOOT).map(Duration::from).unwrap_or_default()
}

/// What a user who is not root may still take of a file system.
pub struct FreeSpace {
    pub bytes: u64,
    /// If it has a fixed number of inodes.
    pub files: Option<u64>,
}

pub fn free_space(path: &Path) -> Option<FreeSpace> {
    let found = path.ancestors().find_map(|folder| rustix::fs::statvfs(folder).ok())?;
    (found.f_blocks > 0).then(|| FreeSpace {
        bytes: found.f_bavail.saturating_mul(found.f_frsize),
        files: (found.f_files > 0).then_some(found.f_favail),
    })
}

pub fn random() -> u128 {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("both systems have a call for this");
    u128::from_le_bytes(bytes)
}
