//! What a process is doing, as far as /proc tells.

use std::fs::{self, File};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::time::Duration;

use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use super::process::Process;

/// What a process has done since it started. The counts take in the children that it has reaped.
#[derive(Debug, Clone, Copy, Default)]
pub struct Activity {
    pub own_cpu: Duration,
    pub children_cpu: Duration,
    /// It grows whenever a child is reaped.
    pub children_faults: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    /// At this instant it is on a CPU, waiting for one, or waiting for a disk.
    pub working: bool,
}

impl Process {
    /// Its parent's pid and its session's id.
    pub fn parent_and_session(self) -> Option<(u32, u32)> {
        self.stat().map(|stat| (stat.parent, stat.session))
    }

    pub fn activity(self) -> Option<Activity> {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.pid)).unwrap_or_default();
        let count = |name: &str| counts.lines().find_map(|line| line.strip_prefix(name)?.parse().ok());
        let time = |ticks: u64| Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second());
        self.stat().map(|stat| Activity {
            own_cpu: time(stat.own_ticks),
            children_cpu: time(stat.children_ticks),
            children_faults: stat.children_faults,
            bytes_read: count("rchar: ").unwrap_or(0),
            bytes_written: count("wchar: ").unwrap_or(0),
            working: stat.working,
        })
    }

    /// Its arguments, with spaces between.
    pub fn command_line(self) -> String {
        let words = fs::read(format!("/proc/{}/cmdline", self.pid)).unwrap_or_default();
        String::from_utf8_lossy(&words).trim_end_matches('\0').replace('\0', " ")
    }

    /// Whether it has one of the pipes with these inodes open.
    pub fn holds_pipe(self, inodes: &[u64]) -> bool {
        let names: Vec<String> = inodes.iter().map(|inode| format!("pipe:[{inode}]")).collect();
        let open = fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten();
        open.filter_map(|fd| fs::read_link(fd.path()).ok())
            .any(|target| names.iter().any(|name| target.as_os_str() == name.as_str()))
    }

    /// Whether its stdin is a pipe with something in it.
    pub fn has_unread_input(self) -> bool {
        let stdin = format!("/proc/{}/fd/0", self.pid);
        // Opening anything but a pipe, such as a device, could have effects of its own.
        fs::metadata(&stdin).is_ok_and(|found| found.file_type().is_fifo())
            && File::options()
                .read(true)
                .custom_flags(libc::O_NONBLOCK)
                .open(&stdin)
                .is_ok_and(|pipe| rustix::io::ioctl_fionread(&pipe).is_ok_and(|bytes| bytes > 0))
    }

    /// Whether one of its TCP connections has data left to send, or has carried any in the `last` while. The counts of
    /// bytes read and written leave out `send` and `recv`.
    pub fn has_traffic(self, last: Duration) -> bool {
        let pid = Pid::from_raw(self.pid.cast_signed());
        let Some(pidfd) = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()) else { return false };
        let open = fs::read_dir(format!("/proc/{}/fd", self.pid)).into_iter().flatten().flatten();
        open.filter(|fd| fs::metadata(fd.path()).is_ok_and(|found| found.file_type().is_socket()))
            .filter_map(|fd| {
                pidfd_getfd(&pidfd, fd.file_name().to_str()?.parse().ok()?, PidfdGetfdFlags::empty()).ok()
            })
            .any(|socket| carries_data(&socket, last))
    }

    /// Whether it is a git that works in `folder`, or below it.
    pub fn is_git_in(self, folder: &std::path::Path) -> bool {
        fs::read_to_string(format!("/proc/{}/comm", self.pid)).is_ok_and(|name| name.starts_with("git"))
            && fs::read_link(format!("/proc/{}/cwd", self.pid)).is_ok_and(|dir| dir.starts_with(folder))
    }
}

fn carries_data(socket: &OwnedFd, last: Duration) -> bool {
    const ESTABLISHED: u8 = 1;
    let (mut length, mut unsent) = (size_of::<libc::tcp_info>() as libc::socklen_t, 0 as libc::c_int);
    // SAFETY: zeroes are a valid `tcp_info`, and the kernel writes no more than `length` bytes to it, and an int to `unsent`.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::IPPROTO_TCP,
            libc::TCP_INFO,
            (&raw mut info).cast(),
            &mut length,
        );
        libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut unsent);
        info
    };
    let quiet = Duration::from_millis(info.tcpi_last_data_sent.min(info.tcpi_last_data_recv).into());
    info.tcpi_state == ESTABLISHED && (unsent > 0 || quiet < last)
}

/// The number by which /proc names a pipe.
pub fn pipe_inode(pipe: impl std::os::fd::AsFd) -> Option<u64> {
    nix::sys::stat::fstat(pipe).ok().map(|found| found.st_ino)
}
