//! The deadline by which a worker must be gone, because other hosts of a shared board may then take its task.
//!
//! The daemon writes it to a file each time that it has renewed the host's lease. A keeper reads
//! the file only when the deadline that it knows has come, so a renewal wakes nobody, and a daemon
//! that is dead, hung or cut off need do nothing for its workers to stop.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use board::HostLease;
use serde::{Deserialize, Serialize};

/// A sleep does not count the time for which the machine was suspended, so none is longer than this.
const LONGEST_SLEEP: Duration = Duration::from_secs(5);

/// The file's content: three times since boot, in milliseconds, as little-endian numbers of 8 bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct Deadlines {
    /// Since when the lease has been renewed in time. A worker from before then may have lost its task.
    since: Duration,
    terminate_at: Duration,
    kill_at: Duration,
}

impl Deadlines {
    /// A read may cross a write, so it counts only when the next agrees.
    fn read(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let once = || {
            let mut bytes = [[0; 8]; 3];
            file.read_exact_at(bytes.as_flattened_mut(), 0).ok().map(|()| bytes)
        };
        let bytes = (0..10).find_map(|_| once().filter(|&bytes| once() == Some(bytes)))?;
        let [since, terminate_at, kill_at] =
            bytes.map(|time| Duration::from_millis(u64::from_le_bytes(time)));
        Some(Self { since, terminate_at, kill_at })
    }

    /// In place, so that a full disk does not stop the workers.
    fn write(self, path: &Path) -> io::Result<()> {
        let times = [self.since, self.terminate_at, self.kill_at];
        let bytes = times.map(|time| (time.as_millis() as u64).to_le_bytes());
        sys::open_in_place(path)?.write_all_at(bytes.as_flattened(), 0)
    }
}

/// The file, and the deadlines that were last written to it or read from it. A keeper gets a copy of the daemon's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Fence {
    path: PathBuf,
    deadlines: Deadlines,
}

impl Fence {
    pub fn open(path: PathBuf) -> Self {
        Self { deadlines: Deadlines::read(&path).unwrap_or_default(), path }
    }

    /// The board has a renewal whose transaction began no sooner than `began`. Returns whether the last had lapsed.
    pub fn renew(&mut self, began: Duration, lease: HostLease) -> io::Result<bool> {
        let now = Duration::from_millis(sys::time_since_boot().as_millis() as u64);
        let lapsed = !(self.deadlines.since..self.deadlines.terminate_at).contains(&now);
        self.deadlines = Deadlines {
            since: if lapsed { now } else { self.deadlines.since },
            terminate_at: began + Duration::from(lease.terminate_after()),
            kill_at: began + Duration::from(lease.kill_after()),
        };
        self.deadlines.write(&self.path).map(|()| lapsed)
    }

    /// How long the workers have left, unless the lease is renewed.
    pub fn time_left(&self) -> Duration {
        self.deadlines.terminate_at.saturating_sub(sys::time_since_boot())
    }

    /// How long until `lapsed` must be asked again.
    pub(crate) fn next_check_in(&self) -> Duration {
        self.time_left().min(LONGEST_SLEEP)
    }

    /// Once the lease has gone unrenewed for too long: the grace that is left before SIGKILL.
    pub fn lapsed(&mut self) -> Option<Duration> {
        let now = sys::time_since_boot();
        if now >= self.deadlines.terminate_at
            && let Some(latest) =
                Deadlines::read(&self.path).filter(|latest| latest.since == self.deadlines.since)
        {
            self.deadlines = latest;
        }
        (now >= self.deadlines.terminate_at).then(|| self.deadlines.kill_at.saturating_sub(now))
    }
}

#[cfg(test)]
mod tests {
    use board::Span;

    use super::*;

    const LEASE: HostLease = HostLease(Span::minutes(2));

    /// A fence whose keeper last read the file long ago.
    fn due(writer: &Fence) -> Fence {
        let deadlines = Deadlines { since: writer.deadlines.since, ..Deadlines::default() };
        Fence { deadlines, ..writer.clone() }
    }

    #[test]
    fn renewal_by_the_next_daemon_spares_the_worker() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Fence::open(folder.path().join("lease"));
        writer.renew(sys::time_since_boot(), LEASE).unwrap();
        let mut fence = due(&writer);
        assert!(!Fence::open(writer.path).renew(sys::time_since_boot(), LEASE).unwrap());
        assert_eq!(fence.lapsed(), None);
    }

    #[test]
    fn renewal_that_comes_too_late_spares_nobody_even_if_the_keeper_wakes_after_it() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Fence::open(folder.path().join("lease"));
        let mut fence = due(&writer);
        assert!(writer.renew(sys::time_since_boot(), LEASE).unwrap());
        assert_eq!((fence.lapsed(), writer.lapsed()), (Some(Duration::ZERO), None));
    }

    #[test]
    fn file_that_has_gone_renews_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let mut writer = Fence::open(folder.path().join("lease"));
        writer.renew(sys::time_since_boot(), LEASE).unwrap();
        std::fs::remove_file(&writer.path).unwrap();
        assert_eq!(due(&writer).lapsed(), Some(Duration::ZERO));
    }
}
