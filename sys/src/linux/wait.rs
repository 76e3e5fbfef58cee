//! What an event loop waits for: descriptors, signals and a timer.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::process::read_stat;

/// Registers `socket` with the runtime for reading alone. Tokio's own stream would also wake the
/// daemon each time that the peer reads.
pub fn watch_readable(socket: UnixStream) -> io::Result<AsyncFd<UnixStream>> {
    // SAFETY: the stream owns its descriptor, and is only ever borrowed shared, so the descriptor stays open and the same.
    Ok(unsafe { AsyncFd::register_with_interest(socket, Interest::READABLE) }?)
}

/// A timer that fires at a steady pace. Tokio's own would wake the daemon twice for each tick, since
/// its wheel first wakes at the start of a distant deadline's slot.
pub struct IntervalTimer(AsyncFd<File>);

impl IntervalTimer {
    pub fn start(tick: Duration) -> io::Result<Self> {
        use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
        let timer =
            TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_CLOEXEC | TimerFlags::TFD_NONBLOCK)?;
        timer.set(Expiration::Interval(tick.into()), TimerSetTimeFlags::empty())?;
        let file = File::from(timer.as_fd().try_clone_to_owned()?);
        // SAFETY: the file owns its descriptor, and is only ever borrowed shared.
        Ok(Self(unsafe { AsyncFd::register_with_interest(file, Interest::READABLE) }?))
    }

    /// Waits for the next tick. Safe to cancel.
    pub async fn tick(&self) {
        let _ =
            self.0.async_io(Interest::READABLE, |mut timer| io::Read::read(&mut timer, &mut [0; 8])).await;
    }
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
    let _ = ppoll(&mut fds, timeout.map(Into::into), None);
    fds.iter().map(|fd| fd.any() == Some(true)).collect()
}

/// Signals as input, for a process with one thread. Only those that are blocked arrive here.
pub struct SignalQueue(SignalFd);

impl SignalQueue {
    pub fn new(signals: &[Signal]) -> io::Result<Self> {
        let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
        Ok(Self(SignalFd::with_flags(&signals.iter().copied().collect(), flags)?))
    }

    /// Takes those that have arrived.
    pub fn drain(&self) -> impl Iterator<Item = Signal> {
        std::iter::from_fn(|| Signal::try_from(self.0.read_signal().ok()??.ssi_signo as i32).ok())
    }

    pub fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// Whether this process was started with `signal` ignored, as `nohup` does for SIGHUP.
pub fn is_ignored(signal: Signal) -> bool {
    read_stat(std::process::id()).is_some_and(|stat| stat.sigignore & (1 << (signal as i32 - 1)) != 0)
}

/// A runtime on the calling thread. The daemon's work is one loop, so more threads would only add wake-ups.
pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
