//! Waiting for descriptors.

use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::os;

/// Registers `socket` with the runtime for reading alone. Tokio's own stream would also wake the
/// daemon each time that the peer reads.
pub fn watch_readable(socket: UnixStream) -> io::Result<AsyncFd<UnixStream>> {
    // SAFETY: the stream owns its descriptor, and is only ever borrowed shared, so the descriptor stays open and the same.
    Ok(unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }?)
}

/// Waits until one of `fds` can be read, and says of each whether it can. After an interruption, none can.
pub fn wait_readable<'a>(
    fds: impl IntoIterator<Item = BorrowedFd<'a>>,
    timeout: Option<Duration>,
) -> Vec<bool> {
    wait_ready(fds.into_iter().map(|fd| (fd, false)), timeout)
}

/// As `wait_readable`. A descriptor that comes with `true` is also ready when it can be written.
pub fn wait_ready<'a>(
    fds: impl Iterator<Item = (BorrowedFd<'a>, bool)>,
    timeout: Option<Duration>,
) -> Vec<bool> {
    let events =
        |or_writable| if or_writable { PollFlags::POLLIN | PollFlags::POLLOUT } else { PollFlags::POLLIN };
    let mut fds: Vec<_> = fds.map(|(fd, or_writable)| PollFd::new(fd, events(or_writable))).collect();
    os::poll(&mut fds, timeout);
    fds.iter().map(|fd| fd.any() == Some(true)).collect()
}

/// A runtime on the calling thread. The daemon's work is one loop, so more threads would only add wake-ups.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
