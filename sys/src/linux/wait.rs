//! Waiting with timers, signals and times that are finer than a millisecond.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use nix::poll::{PollFd, ppoll};
use nix::sys::signal::Signal;
use nix::sys::signalfd::{SfdFlags, SignalFd};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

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

pub fn poll(fds: &mut [PollFd<'_>], timeout: Option<Duration>) {
    let _ = ppoll(fds, timeout.map(Into::into), None);
}

/// What is read for each signal. It starts with the number, as four bytes.
pub const SIGNAL_RECORD: usize = size_of::<libc::signalfd_siginfo>();

/// A descriptor from which those of `signals` that are blocked can be read, with no thread or handler.
pub fn signal_descriptor(signals: &[Signal]) -> Option<io::Result<OwnedFd>> {
    let flags = SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK;
    Some(
        SignalFd::with_flags(&signals.iter().copied().collect(), flags)
            .map(OwnedFd::from)
            .map_err(Into::into),
    )
}
