//! The signals that the daemon acts on.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::SigSet;
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};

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
    bell: tokio::net::UnixStream,
}

impl DaemonSignals {
    pub fn install() -> io::Result<Self> {
        let (bell, clapper) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        let watch = |signal| {
            let flag = Flag::default();
            signal_hook::flag::register(signal, flag.0.clone())?;
            signal_hook::low_level::pipe::register(signal, clapper.try_clone()?)?;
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
            bell: tokio::net::UnixStream::from_std(bell)?,
        };
        // Whoever started the daemon may have left signals blocked.
        SigSet::empty().thread_set_mask()?;
        Ok(signals)
    }

    /// Waits until some flag may have been raised.
    pub async fn rung(&self) {
        while self.bell.readable().await.is_ok() && self.bell.try_read(&mut [0; 64]).is_err() {}
    }
}
