//! What the daemon asks of the operating system beyond the standard library, and all the `unsafe` code.
//! Only the loops that wait on descriptors, the keeper's and `once`'s, make such calls themselves.

#![allow(unsafe_code)]

mod activity;
mod capture;
mod locks;
mod open_paths;
mod process;
mod spawn;
mod suspension;
mod users;

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::Duration;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::time::{ClockId, clock_gettime};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub(crate) use activity::{Activity, pipe_inode};
pub(crate) use capture::capture;
pub use locks::{LockKind, is_held, lock_byte, lock_for_heir, lock_for_self, locker, locks_of, unlock_bytes};
pub(crate) use open_paths::paths_in_use;
pub use process::{
    HOW_TO_SIGNAL, Process, Reaped, Usage, can_signal, cannot_signal, carrying, descendants, environment_of,
    other_processes, reap, reap_any,
};
pub use spawn::{Spawn, find_program, runnable, spawn, spawn_from_keeper};
pub use suspension::stay_awake;
pub use users::user_exists;

/// This very program, even after its file has been replaced or deleted.
pub const THIS_PROGRAM: &str = "/proc/self/exe";

/// This machine, now.
pub fn host() -> board::Host {
    let name = nix::unistd::gethostname().map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
    board::Host { name, boot: boot_id(), tenure: None }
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

/// Keeps the descriptors that this process inherited from reaching the programs that it starts.
pub fn seal_descriptors() {
    let entries = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for fd in entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).filter(|&fd| fd > 2) {
        // SAFETY: the descriptor was just listed as open, and nothing closes one while this runs at start-up.
        let _ = fcntl(unsafe { BorrowedFd::borrow_raw(fd) }, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC));
    }
}

/// Takes variables out of this process's environment. It must not have started a thread yet.
pub(crate) fn take_variables<const N: usize>(names: [&str; N]) -> [Option<std::ffi::OsString>; N] {
    // SAFETY: this runs at the daemon's start, when there is no other thread to be reading the environment.
    names.map(|name| std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) }))
}

/// Sets the soft limit on open files, or with `None` raises it as far as it goes. Returns the old one.
pub fn limit_open_files(soft: Option<u64>) -> u64 {
    let (old, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.unwrap_or(hard).min(hard), hard);
    old
}

/// Makes this process the parent of every orphan below it, under the name that `ps` is to show.
pub(crate) fn become_subreaper(name: &std::ffi::CStr) -> io::Result<()> {
    nix::sys::prctl::set_child_subreaper(true)?;
    Ok(nix::sys::prctl::set_name(name)?)
}

/// A file that reads as `content`, and is on no disk.
pub(crate) fn file_in_memory(content: &[u8]) -> io::Result<File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    let file = File::from(memfd_create(c"drover", MFdFlags::MFD_CLOEXEC)?);
    std::os::unix::fs::FileExt::write_all_at(&file, content, 0).map(|()| file)
}

/// Points stderr at /dev/null, which ends the pipe of whoever was reading it.
pub fn close_stderr() -> io::Result<()> {
    Ok(nix::unistd::dup2_stderr(File::options().write(true).open("/dev/null")?)?)
}

/// Binds or connects to the socket at `path`, which may be longer than the 107 bytes that an address holds.
pub fn at_socket<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > 107 => {
            let folder = File::open(folder)?;
            act(&PathBuf::from(format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => act(path),
    }
}

/// Registers `socket` with the runtime for reading alone. Tokio's own stream would also wake the
/// daemon each time that the peer reads.
pub(crate) fn watch_readable(socket: UnixStream) -> io::Result<AsyncFd<UnixStream>> {
    // SAFETY: the stream owns its descriptor, and is only ever borrowed shared, so the descriptor stays open and the same.
    Ok(unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }?)
}

/// A timer that fires at a steady pace. Tokio's own would wake the daemon twice for each beat, since
/// its wheel first wakes at the start of a distant deadline's slot.
pub(crate) struct Metronome(AsyncFd<File>);

impl Metronome {
    pub fn start(beat: Duration) -> io::Result<Self> {
        use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
        let timer =
            TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK)?;
        timer.set(Expiration::Interval(beat.into()), TimerSetTimeFlags::empty())?;
        let file = File::from(timer.as_fd().try_clone_to_owned()?);
        // SAFETY: the file owns its descriptor, and is only ever borrowed shared.
        Ok(Self(unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }?))
    }

    /// Waits for the next beat. Safe to cancel.
    pub async fn beat(&self) {
        let _ =
            self.0.async_io(Interest::READABLE, |mut timer| io::Read::read(&mut timer, &mut [0; 8])).await;
    }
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
pub struct Room {
    pub bytes: u64,
    /// If it has a fixed number of inodes.
    pub files: Option<u64>,
}

pub fn room(path: &Path) -> Option<Room> {
    let found = path.ancestors().find_map(|folder| nix::sys::statvfs::statvfs(folder).ok())?;
    (found.blocks() > 0).then(|| Room {
        bytes: found.blocks_available().saturating_mul(found.fragment_size()),
        files: (found.files() > 0).then(|| found.files_available()),
    })
}

pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Whether this user may read and write a file, or work in a folder. It is not opened, which would cost SQLite its locks.
pub fn may_change(path: &Path) -> io::Result<()> {
    use nix::unistd::AccessFlags;
    let enter = if path.is_dir() { AccessFlags::X_OK } else { AccessFlags::empty() };
    Ok(nix::unistd::access(path, AccessFlags::R_OK | AccessFlags::W_OK | enter)?)
}
