//! This machine's boot, clocks and disks, and this process's own program and descriptors.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::time::ClockId;

use crate::types::FileSystem;

/// The first leaves out the time that the machine slept.
pub const AWAKE: ClockId = ClockId::CLOCK_MONOTONIC;
pub const SINCE_BOOT: ClockId = ClockId::CLOCK_BOOTTIME;
pub const OWN_DESCRIPTORS: &str = "/proc/self/fd";
/// Beyond any hard limit.
pub const MOST_OPEN_FILES: u64 = u32::MAX as u64;

/// This very program, even after its file has been replaced or deleted.
pub fn this_program() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// Random, and new at each boot. A process's start time means nothing without it.
pub fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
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

/// Writes out all that is pending on the file system that holds `folder`.
pub fn sync_file_system(folder: &Path) -> std::io::Result<()> {
    Ok(nix::unistd::syncfs(std::fs::File::open(folder)?)?)
}

pub fn unnamed_file() -> io::Result<File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    Ok(memfd_create(c"drover", MFdFlags::MFD_CLOEXEC)?.into())
}

/// A link to what `file` is, whatever has become of the path that it was opened by.
pub fn path_of_open(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Gives back the pages that this process has used and no longer needs: the heap's free ones, and the stack's below here.
#[inline(never)]
pub fn release_spare_memory() {
    const DEEPEST: usize = 256 << 10;
    let (page, here) = (rustix::param::page_size(), 0_u8);
    // A page is left for the rest of this frame and for the call itself.
    let end = std::ptr::addr_of!(here).addr() / page * page - page;
    // SAFETY: `malloc_trim` touches only free memory. Nothing lives below the current frame, and the kernel keeps a
    // megabyte below the first thread's stack free of other mappings.
    unsafe {
        #[cfg(target_env = "gnu")]
        libc::malloc_trim(0);
        if nix::unistd::gettid() == nix::unistd::getpid() {
            libc::madvise(std::ptr::without_provenance_mut(end - DEEPEST), DEEPEST, libc::MADV_DONTNEED);
        }
    }
}
