//! Turning signals into bytes on a socket, with no `signalfd`.
//!
//! A thread that does nothing else leaves them unblocked, so its handler gets them. `sigwait` would not do: macOS drops
//! a SIGCHLD that has no handler.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, sigaction};

static WRITER: AtomicI32 = AtomicI32::new(-1);

extern "C" fn pass_on(signal: libc::c_int) {
    let (errno, number) = (Errno::last_raw(), signal.to_ne_bytes());
    // SAFETY: `write` may be called in a handler, and is given a local. The socket is open until the handler has been taken away.
    unsafe { libc::write(WRITER.load(Ordering::SeqCst), number.as_ptr().cast(), number.len()) };
    Errno::set_raw(errno);
}

pub struct SignalCatcher {
    /// The thread ends when its sender is dropped.
    thread: Option<(Sender<()>, JoinHandle<()>)>,
    before: Vec<(Signal, SigAction)>,
    _writer: UnixStream,
}

impl SignalCatcher {
    /// Each signal's number can be read from the descriptor, as four bytes.
    pub fn start(signals: &[Signal]) -> io::Result<(Self, OwnedFd)> {
        let (reader, writer) = UnixStream::pair()?;
        reader.set_nonblocking(true).and(writer.set_nonblocking(true))?;
        WRITER.store(writer.as_raw_fd(), Ordering::SeqCst);
        let mut catcher = Self { thread: None, before: Vec::new(), _writer: writer };
        let action = SigAction::new(SigHandler::Handler(pass_on), SaFlags::SA_RESTART, SigSet::empty());
        for &signal in signals {
            // SAFETY: the handler makes one system call.
            catcher.before.push((signal, unsafe { sigaction(signal, &action) }?));
        }
        // A thread starts with its parent's mask, and this one must never get any other signal.
        let mut mask = SigSet::all();
        signals.iter().for_each(|&signal| mask.remove(signal));
        let (own, (sender, dropped)) = (mask.thread_swap_mask(SigmaskHow::SIG_SETMASK)?, channel());
        let thread = std::thread::Builder::new().stack_size(64 << 10).spawn(move || _ = dropped.recv());
        own.thread_set_mask()?;
        catcher.thread = Some((sender, thread?));
        Ok((catcher, reader.into()))
    }
}

impl Drop for SignalCatcher {
    fn drop(&mut self) {
        if let Some((sender, thread)) = self.thread.take() {
            drop(sender);
            let _ = thread.join();
        }
        // SAFETY: each is the action that was in force before.
        self.before.iter().for_each(|(signal, action)| _ = unsafe { sigaction(*signal, action) });
    }
}
