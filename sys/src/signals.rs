//! Handling the signals that a server acts on.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal::{SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use nix::sys::signal::{SigSet, Signal};

/// The signals that the daemon acts on, each with whether it has arrived since it was last asked about.
pub struct DaemonSignals {
    flags: [(Signal, Arc<AtomicBool>); 6],
    wake_up: tokio::net::UnixStream,
}

impl DaemonSignals {
    pub fn install() -> io::Result<Self> {
        // A limit on file size should fail a write, as a full disk does, and not kill the daemon.
        let signals = [SIGXFSZ, SIGTERM, SIGINT, SIGUSR1, SIGHUP, SIGCONT];
        let flags = signals.map(|signal| (signal, Arc::<AtomicBool>::default()));
        for (signal, flag) in &flags {
            signal_hook::flag::register(*signal as i32, flag.clone())?;
        }
        let wake_up = readable_at(signals)?;
        wake_up.set_nonblocking(true)?;
        // Whoever started the daemon may have left signals blocked.
        SigSet::empty().thread_set_mask()?;
        Ok(Self { flags, wake_up: tokio::net::UnixStream::from_std(wake_up)? })
    }

    pub fn take(&self, signal: Signal) -> bool {
        self.flags.iter().any(|(its, flag)| *its == signal && flag.swap(false, Ordering::SeqCst))
    }

    /// Waits until one may have arrived.
    pub async fn arrived(&self) {
        while self.wake_up.readable().await.is_ok() && self.wake_up.try_read(&mut [0; 64]).is_err() {}
    }
}

/// Keeps `signals` pending in this thread.
pub fn block_signals(signals: &[Signal]) -> io::Result<()> {
    Ok(signals.iter().copied().collect::<SigSet>().thread_block()?)
}

/// Keeps signals pending until it is dropped. Threads and programs that are started meanwhile never get them.
pub struct BlockedSignals {
    before: SigSet,
}

impl BlockedSignals {
    pub fn new(signals: &[Signal]) -> io::Result<Self> {
        let blocked: SigSet = signals.iter().copied().collect();
        Ok(Self { before: blocked.thread_swap_mask(nix::sys::signal::SigmaskHow::SIG_BLOCK)? })
    }

    pub fn is_pending(&self, signal: Signal) -> bool {
        let mut pending = *SigSet::empty().as_ref();
        // SAFETY: both calls are given a set that is initialised, and that outlives them.
        unsafe {
            libc::sigpending(&raw mut pending) == 0
                && libc::sigismember(&raw const pending, signal as i32) == 1
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        let _ = self.before.thread_set_mask();
    }
}

/// A socket that becomes readable at SIGINT, SIGTERM, or a SIGHUP that was not to be ignored.
pub fn on_stop_signal() -> io::Result<UnixStream> {
    readable_at([SIGINT, SIGTERM].into_iter().chain((!is_ignored(SIGHUP)).then_some(SIGHUP)))
}

/// A socket that becomes readable when a child exits.
pub fn on_child_exit() -> io::Result<UnixStream> {
    readable_at([Signal::SIGCHLD])
}

/// Sends SIGTERM to the process group that `leader` leads. It must not have been reaped, or its id could be another's.
pub fn terminate_group(leader: &std::process::Child) {
    let _ = rustix::process::kill_process_group(
        rustix::process::Pid::from_child(leader),
        rustix::process::Signal::TERM,
    );
}

/// Ends this process as `signal` would have, had it no handler.
pub fn die_of(signal: i32) {
    let _ = signal_hook::low_level::emulate_default_handler(signal);
}

fn readable_at(signals: impl IntoIterator<Item = Signal>) -> io::Result<UnixStream> {
    let (reader, writer) = UnixStream::pair()?;
    for signal in signals {
        signal_hook::low_level::pipe::register(signal as i32, writer.try_clone()?)?;
    }
    Ok(reader)
}

/// Whether this process was started with `signal` ignored, as `nohup` does for SIGHUP.
fn is_ignored(signal: Signal) -> bool {
    // SAFETY: zeroes are a valid `sigaction`. With no new action, the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal as i32, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
