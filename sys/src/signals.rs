//! Handling the signals that a server acts on.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::{SigSet, Signal};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};

use crate::linux::wait::is_ignored;

/// Whether a signal has arrived since it was last asked about.
#[derive(Clone, Default)]
pub struct Flag(Arc<AtomicBool>);

impl Flag {
    pub fn take(&self) -> bool {
        self.0.swap(false, Ordering::SeqCst)
    }
}

pub struct DaemonSignals {
    pub terminate: Flag,
    pub interrupt: Flag,
    pub drain: Flag,
    pub reload: Flag,
    /// The daemon was stopped, and has been continued.
    pub continued: Flag,
    wake_up: tokio::net::UnixStream,
}

impl DaemonSignals {
    pub fn install() -> io::Result<Self> {
        let (wake_up, writer) = UnixStream::pair()?;
        wake_up.set_nonblocking(true)?;
        let watch = |signal| {
            let flag = Flag::default();
            signal_hook::flag::register(signal, flag.0.clone())?;
            signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
            io::Result::Ok(flag)
        };
        // A limit on file size should fail a write, as a full disk does, and not kill the daemon.
        watch(SIGXFSZ)?;
        let signals = Self {
            terminate: watch(SIGTERM)?,
            interrupt: watch(SIGINT)?,
            drain: watch(SIGUSR1)?,
            reload: watch(SIGHUP)?,
            continued: watch(SIGCONT)?,
            wake_up: tokio::net::UnixStream::from_std(wake_up)?,
        };
        // Whoever started the daemon may have left signals blocked.
        SigSet::empty().thread_set_mask()?;
        Ok(signals)
    }

    /// Waits until some flag may have been raised.
    pub async fn arrived(&self) {
        while self.wake_up.readable().await.is_ok() && self.wake_up.try_read(&mut [0; 64]).is_err() {}
    }
}

/// Keeps `signals` pending in this thread.
pub fn block_signals(signals: &[Signal]) -> io::Result<()> {
    Ok(signals.iter().copied().collect::<SigSet>().thread_block()?)
}

/// A socket that becomes readable at SIGINT, SIGTERM, or a SIGHUP that was not to be ignored.
pub fn on_stop_signal() -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for signal in [SIGINT, SIGTERM].into_iter().chain((!is_ignored(Signal::SIGHUP)).then_some(SIGHUP)) {
        signal_hook::low_level::pipe::register(signal, writer.try_clone()?)?;
    }
    Ok(reader)
}
