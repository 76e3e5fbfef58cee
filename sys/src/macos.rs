//! What only macOS has, and its answers to what only Linux has. None of this has been run. The constants are those of Apple's
//! headers: `sys/spawn.h`, `sys/syslimits.h`, `sys/mount.h` and `time.h`.

use std::ffi::{CStr, CString};
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use nix::poll::{PollFd, PollTimeout};
use nix::sys::signal::Signal;
use nix::time::ClockId;
use sysinfo::{ProcessRefreshKind, UpdateKind};

use crate::portable::table::ask;
pub(crate) use crate::portable::table::{entries, entry, environment};
use crate::types::{Activity, FileSystem, HeldLock, Process};

/// The first leaves out the time that the machine slept. Unlike Linux's clock of that name, the second counts it.
pub const AWAKE: ClockId = ClockId::from_raw(libc::CLOCK_UPTIME_RAW);
pub const SINCE_BOOT: ClockId = ClockId::from_raw(libc::CLOCK_MONOTONIC_RAW);
pub const OWN_DESCRIPTORS: &str = "/dev/fd";
/// `OPEN_MAX`. The hard limit is usually infinite, and `setrlimit` refuses that as a soft one.
pub const MOST_OPEN_FILES: u64 = 10240;
/// `POSIX_SPAWN_SETSID`.
pub const NEW_SESSION: i32 = 0x0400;
pub const ANY_CHILD: i32 = 0;
pub const MAXRSS_UNIT: u64 = 1;
pub const SIGNAL_RECORD: usize = 0;
pub const SEES_OPEN_FILES: bool = false;

/// Where this program was when it first asked. After an upgrade, that is the new one.
pub fn this_program() -> &'static Path {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    PATH.get_or_init(|| std::env::current_exe().unwrap_or_default())
}

/// Random, and new at each boot. `kern.boottime` would not do, since it moves with the clock.
pub fn boot_id() -> String {
    let (mut id, name) = ([0_u8; 64], c"kern.bootsessionuuid");
    let mut length = id.len();
    // SAFETY: the kernel writes at most `length` bytes to `id`, and is given no new value.
    unsafe {
        libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &raw mut length, std::ptr::null_mut(), 0)
    };
    CStr::from_bytes_until_nul(&id).map(|id| id.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Asks the kernel itself, since the library gives up before that if a sandbox hides the process.
pub fn shows_variables_of(pid: u32) -> bool {
    let (mut name, mut found) =
        ([libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()], vec![0_u8; 1 << 18]);
    let mut length = found.len();
    // SAFETY: the name has three parts. The kernel writes at most `length` bytes to `found`, and is given no new value.
    unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            3,
            found.as_mut_ptr().cast(),
            &raw mut length,
            std::ptr::null_mut(),
            0,
        ) == 0
    }
}

pub fn file_system(path: &Path) -> FileSystem {
    // A folder that is yet to be made will be on its parent's.
    let Some(found) = path.ancestors().find_map(|folder| nix::sys::statfs::statfs(folder).ok()) else {
        return FileSystem::Local;
    };
    match found.filesystem_type_name() {
        "nfs" => FileSystem::Network("NFS"),
        "smbfs" => FileSystem::Network("SMB"),
        "afpfs" => FileSystem::Network("AFP"),
        "webdav" => FileSystem::Network("WebDAV"),
        name if name.contains("fuse") || name.contains("VirtIO") => FileSystem::Shared("FUSE or virtiofs"),
        _ => FileSystem::Local,
    }
}

/// Writes out all that is pending. `sync_all` is `F_FULLFSYNC` here, which also empties the drive's own cache.
pub fn sync_file_system(folder: &Path) -> io::Result<()> {
    rustix::fs::sync();
    File::open(folder)?.sync_all()
}

pub fn unnamed_file() -> io::Result<File> {
    tempfile::tempfile()
}

/// Where `file` is now, whatever has become of the path that it was opened by.
pub fn path_of_open(file: &File) -> PathBuf {
    rustix::fs::getpath(file)
        .map(|path| std::ffi::OsStr::from_bytes(path.as_bytes()).into())
        .unwrap_or_default()
}

pub fn poll(fds: &mut [PollFd<'_>], timeout: Option<Duration>) {
    let millis = |timeout: Duration| {
        PollTimeout::try_from(timeout.as_micros().div_ceil(1000)).unwrap_or(PollTimeout::MAX)
    };
    let _ = nix::poll::poll(fds, timeout.map_or(PollTimeout::NONE, millis));
}

pub struct IntervalTimer(Duration);

impl IntervalTimer {
    pub fn start(tick: Duration) -> io::Result<Self> {
        Ok(Self(tick))
    }

    /// Waits for one tick at most. Safe to cancel.
    pub async fn tick(&self) {
        tokio::time::sleep(self.0).await;
    }
}

/// Its working folder and its program.
pub fn paths_in_use(pid: u32) -> impl Iterator<Item = PathBuf> {
    let what = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always).with_exe(UpdateKind::Always);
    ask(pid, what, |found| [found.cwd(), found.exe()].map(|path| path.map(Path::to_owned)))
        .into_iter()
        .flatten()
        .flatten()
}

impl Process {
    /// Only what reaches a disk counts as read or written.
    pub fn activity(self) -> Option<Activity> {
        ask(self.pid, ProcessRefreshKind::nothing().with_cpu().with_disk_usage(), |found| Activity {
            cpu: Duration::from_millis(found.accumulated_cpu_time()),
            bytes_read: found.disk_usage().total_read_bytes,
            bytes_written: found.disk_usage().total_written_bytes,
            ..Activity::default()
        })
    }

    pub(crate) fn resident(self) -> u64 {
        ask(self.pid, ProcessRefreshKind::nothing().with_memory(), sysinfo::Process::memory).unwrap_or(0)
    }

    pub(crate) fn share_of_memory(self) -> u64 {
        self.resident()
    }

    pub fn works_in(self, folder: &Path) -> bool {
        let what = ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always);
        ask(self.pid, what, |found| found.cwd().is_some_and(|dir| dir.starts_with(folder))) == Some(true)
    }

    /// Its arguments, with spaces between.
    pub fn command_line(self) -> String {
        let what = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
        ask(self.pid, what, |found| found.cmd().join(" ".as_ref()).to_string_lossy().into_owned())
            .unwrap_or_default()
    }

    /// It cannot be seen, and taking it that it does cuts no output short.
    pub fn holds_pipe(self, _inodes: &[u64]) -> bool {
        true
    }

    pub fn has_unread_input(self) -> bool {
        false
    }

    pub fn has_traffic(self, _last: Duration) -> bool {
        false
    }
}

// The rest has no counterpart here. Each answer sends its caller the portable way, or is for bubblewrap alone.

pub fn locks_of(_pid: u32, _files: &[PathBuf]) -> Vec<(usize, HeldLock)> {
    Vec::new()
}

pub fn has_pidfds() -> bool {
    false
}

pub fn signal_exactly(_pid: i32, _signals: &[Signal], _is_meant: impl FnOnce() -> bool) {}

pub fn become_subreaper() -> bool {
    false
}

pub fn descendants(_deep: bool) -> Vec<Process> {
    Vec::new()
}

pub fn set_name(_name: &CStr) {}

pub fn signal_descriptor(_signals: &[Signal]) -> Option<io::Result<OwnedFd>> {
    None
}

pub fn spawn_bare(
    _command: (&CString, &[CString], &[CString]),
    _stdio: [BorrowedFd<'_>; 3],
    _cgroup: Option<BorrowedFd<'_>>,
) -> Option<io::Result<Process>> {
    None
}

pub fn on_parents_death(_signal: Signal) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn protect_devices(_command: &mut std::process::Command) {}

pub fn release_spare_memory() {}

/// There is none here, so files are looked at one by one.
pub enum FileWatch {}

impl FileWatch {
    pub fn start() -> Option<Self> {
        None
    }

    pub fn add(&self, _: &Path) -> bool {
        match *self {}
    }

    pub fn is_quiet(&self) -> bool {
        match *self {}
    }
}
