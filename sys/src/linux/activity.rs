//! What a process is doing, as far as /proc tells.

use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs_core::FromRead;
use procfs_core::process::{Io, SmapsRollup, StatM};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

use crate::files::numbered;
use crate::types::{Activity, Process};
use crate::{open_without_waiting, paths_in};

impl Process {
    pub fn activity(self) -> Option<Activity> {
        let io = Io::from_file(self.file("io")).ok();
        let stat = self.stat()?;
        let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime).unsigned_abs();
        Some(Activity {
            cpu: Duration::from_millis(ticks * 1000 / rustix::param::clock_ticks_per_second()),
            children_faults: stat.cminflt,
            bytes_read: io.map_or(0, |io| io.rchar),
            bytes_written: io.map_or(0, |io| io.wchar),
            working: matches!(stat.state, 'R' | 'D'),
        })
    }

    /// The bytes of memory that it has mapped, shared or not.
    pub(crate) fn resident(self) -> u64 {
        StatM::from_file(self.file("statm")).map_or(0, |sizes| sizes.resident)
            * rustix::param::page_size() as u64
    }

    /// As `resident`, with each shared page divided among those that share it, if that can be read.
    pub(crate) fn share_of_memory(self) -> u64 {
        let totals = SmapsRollup::from_file(self.file("smaps_rollup")).ok();
        let share =
            totals.and_then(|totals| totals.memory_map_rollup.0.first()?.extension.map.get("Pss").copied());
        share.unwrap_or_else(|| self.resident())
    }

    pub fn works_in(self, folder: &Path) -> bool {
        self.file("cwd").read_link().is_ok_and(|dir| dir.starts_with(folder))
    }

    /// Its arguments, with spaces between.
    pub fn command_line(self) -> String {
        let words = fs::read(self.file("cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&words).trim_end_matches('\0').replace('\0', " ")
    }

    /// Whether it has one of the pipes with these inodes open.
    pub fn holds_pipe(self, inodes: &[u64]) -> bool {
        let is_one =
            |target: PathBuf| inodes.iter().any(|inode| target == Path::new(&format!("pipe:[{inode}]")));
        paths_in(&self.file("fd")).filter_map(|fd| fd.read_link().ok()).any(is_one)
    }

    /// Whether its stdin is a pipe with something in it.
    pub fn has_unread_input(self) -> bool {
        let stdin = self.file("fd/0");
        // Opening anything but a pipe, such as a device, could have effects of its own.
        fs::metadata(&stdin).is_ok_and(|found| found.file_type().is_fifo())
            && open_without_waiting(&stdin)
                .is_ok_and(|pipe| rustix::io::ioctl_fionread(&pipe).is_ok_and(|bytes| bytes > 0))
    }

    /// Whether one of its TCP connections has data left to send, or has carried any in the `last` while. The counts of
    /// bytes read and written leave out `send` and `recv`.
    pub fn has_traffic(self, last: Duration) -> bool {
        let pid = Pid::from_raw(self.pid.cast_signed());
        let Some(pidfd) = pid.and_then(|pid| pidfd_open(pid, PidfdFlags::empty()).ok()) else { return false };
        let is_socket =
            |fd: &i32| self.file(&format!("fd/{fd}")).metadata().is_ok_and(|it| it.file_type().is_socket());
        let sockets = numbered(self.file("fd")).filter(is_socket);
        sockets
            .filter_map(|fd| pidfd_getfd(&pidfd, fd, PidfdGetfdFlags::empty()).ok())
            .any(|socket| carries_data(&socket, last))
    }
}

fn carries_data(socket: &OwnedFd, last: Duration) -> bool {
    const ESTABLISHED: u8 = 1;
    let fd = socket.as_raw_fd();
    let (mut length, mut unsent) = (size_of::<libc::tcp_info>() as libc::socklen_t, 0 as libc::c_int);
    // SAFETY: zeroes are a valid `tcp_info`, and the kernel writes no more than `length` bytes to it, and an int to `unsent`.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        libc::getsockopt(fd, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut length);
        libc::ioctl(fd, libc::TIOCOUTQ, &mut unsent);
        info
    };
    let quiet = Duration::from_millis(info.tcpi_last_data_sent.min(info.tcpi_last_data_recv).into());
    info.tcpi_state == ESTABLISHED && (unsent > 0 || quiet < last)
}
