//! Learning that files have changed, without looking at each.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

/// The kernel notes a change before the call that makes it returns, so none that has been made is missed.
pub struct FileWatch(OwnedFd);

impl FileWatch {
    /// `None` if this user has too many.
    pub fn start() -> Option<Self> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok().map(Self)
    }

    /// Watches a file, or a folder and the names in it. Returns whether it could.
    pub fn add(&self, path: &Path) -> bool {
        let reads = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
        inotify::add_watch(&self.0, path, WatchFlags::ALL_EVENTS - reads).is_ok()
    }

    /// Whether nothing has changed since the watch began. Once it has said no, it is used up.
    pub fn is_quiet(&self) -> bool {
        let mut buffer = [MaybeUninit::uninit(); 512];
        matches!(inotify::Reader::new(&self.0, &mut buffer).next(), Err(rustix::io::Errno::AGAIN))
    }
}
