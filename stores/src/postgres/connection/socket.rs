//! A non-blocking socket, and just enough of an executor to wait on it.
//!
//! The client library is asynchronous, but its usual runtime would cost every command a start-up, and cannot
//! be entered from inside the daemon's own. All that its futures ever wait for is this socket, or each other.

use std::io::{self, ErrorKind, Read};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use socket2::{Domain, SockAddr, TcpKeepalive, Type};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_postgres::Config;

/// How long the peer may acknowledge nothing, unless the URL says otherwise.
const UNACKNOWLEDGED: Duration = Duration::from_secs(30);

/// One handle is the library's stream, and another waits for it.
#[derive(Clone)]
pub(crate) struct Socket(Arc<Shared>);

struct Shared {
    socket: socket2::Socket,
    woken: AtomicBool,
    /// A read is tried only when poll(2) has said so, which spares each round trip two system calls.
    readable: AtomicBool,
    wants_to_read: AtomicBool,
    wants_to_write: AtomicBool,
}

impl Wake for Shared {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, Relaxed);
    }
}

impl Socket {
    pub fn connect(to: &SockAddr, config: &Config, timeout: Duration) -> io::Result<Self> {
        let socket = socket2::Socket::new(to.domain(), Type::STREAM, None)?;
        if to.domain() == Domain::UNIX {
            socket.set_nonblocking(true)?;
            socket.connect(to)?;
        } else {
            socket.connect_timeout(to, timeout)?;
            socket.set_nonblocking(true)?;
            socket.set_tcp_nodelay(true)?;
            if config.get_keepalives() {
                let keepalive = TcpKeepalive::new()
                    .with_time(config.get_keepalives_idle().min(UNACKNOWLEDGED))
                    .with_interval(config.get_keepalives_interval().unwrap_or(UNACKNOWLEDGED / 3))
                    .with_retries(config.get_keepalives_retries().unwrap_or(3));
                socket.set_tcp_keepalive(&keepalive)?;
            }
            #[cfg(target_os = "linux")]
            socket.set_tcp_user_timeout(Some(*config.get_tcp_user_timeout().unwrap_or(&UNACKNOWLEDGED)))?;
        }
        let [woken, readable, wants_to_read, wants_to_write] = [false; 4].map(AtomicBool::new);
        Ok(Self(Arc::new(Shared { socket, woken, readable, wants_to_read, wants_to_write })))
    }

    /// Polls `work` until it is ready, or until nothing has moved on the socket for `silence`.
    pub fn drive<T>(
        &self,
        silence: Duration,
        mut work: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> io::Result<T> {
        let waker = Waker::from(Arc::clone(&self.0));
        let mut context = Context::from_waker(&waker);
        loop {
            self.0.woken.store(false, Relaxed);
            if let Poll::Ready(done) = work(&mut context) {
                return Ok(done);
            }
            if !self.0.woken.load(Relaxed) {
                self.wait(silence)?;
            }
        }
    }

    fn wait(&self, silence: Duration) -> io::Result<()> {
        let mut wanted = PollFlags::empty();
        wanted.set(PollFlags::POLLIN, self.0.wants_to_read.swap(false, Relaxed));
        wanted.set(PollFlags::POLLOUT, self.0.wants_to_write.swap(false, Relaxed));
        let began = Instant::now();
        loop {
            let left = silence.saturating_sub(began.elapsed()).as_micros().div_ceil(1000);
            let mut watched = [PollFd::new(self.0.socket.as_fd(), wanted)];
            match poll(&mut watched, PollTimeout::try_from(left).unwrap_or(PollTimeout::MAX)) {
                Ok(0) => return Err(io::Error::new(ErrorKind::TimedOut, "the server does not answer")),
                Ok(_) => {
                    self.0.readable.store(watched[0].revents() != Some(PollFlags::POLLOUT), Relaxed);
                    return Ok(());
                }
                Err(Errno::EINTR) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    /// Ends the session now, so that the server gives up its locks without waiting for the last handle to go.
    pub fn hang_up(&self) {
        let _ = self.0.socket.shutdown(Shutdown::Both);
    }
}

/// Pending, with a note in `fetches`, if the call would have blocked.
fn unless_blocked(outcome: io::Result<usize>, fetches: &AtomicBool) -> Poll<io::Result<usize>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
            fetches.store(true, Relaxed);
            Poll::Pending
        }
        outcome => Poll::Ready(outcome),
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let outcome = if self.0.readable.swap(false, Relaxed) {
            // The room has to be zeroed first, and after one large row there is a great deal of it.
            (&self.0.socket).read(buffer.initialize_unfilled_to(buffer.remaining().min(64 << 10)))
        } else {
            Err(ErrorKind::WouldBlock.into())
        };
        unless_blocked(outcome, &self.0.wants_to_read).map_ok(|read| buffer.advance(read))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        unless_blocked(self.0.socket.send_with_flags(bytes, nix::libc::MSG_NOSIGNAL), &self.0.wants_to_write)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
