//! What kind of file system a path is on, and how much of it is free.

use std::path::Path;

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
