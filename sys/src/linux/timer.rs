//! What wakes an event loop, with fewer wake-ups than tokio would cause.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// Registers `socket` with the runtime for reading alone. Tokio's own stream would also wake the
/// daemon each time that the peer reads.
pub fn watch_readable(socket: UnixStream) -> io::Result<AsyncFd<UnixStream>> {
    // SAFETY: the stream owns its descriptor, and is only ever borrowed shared, so the descriptor stays open and the same.
    Ok(unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }?)
}

/// A timer that fires at a steady pace. Tokio's own would wake the daemon twice for each beat, since
/// its wheel first wakes at the start of a distant deadline's slot.
pub struct IntervalTimer(AsyncFd<File>);

impl IntervalTimer {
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
