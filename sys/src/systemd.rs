//! Telling systemd that the daemon is ready, alive or leaving.

use std::io;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::time::{Duration, Instant};

use sd_notify::NotifyState;

/// The socket to the service manager, if one started the daemon.
pub struct Systemd {
    /// `sd_notify::notify` would wait for a manager that is not reading, and needs the variable left in place.
    socket: Option<(UnixDatagram, SocketAddr)>,
    feed_every: Option<Duration>,
    fed: Instant,
    /// The status that the manager has heard. Until there is one, it has not heard that the daemon is ready.
    status: Option<String>,
}

impl Systemd {
    /// Takes the manager's variables out of the environment, so that nothing which the daemon starts can
    /// speak for it. It must come before the first thread. A detached daemon is not the process that they were meant for.
    pub fn take(detached: bool) -> Self {
        let feed_every =
            sd_notify::watchdog_enabled().map(|period| (period / 4).max(Duration::from_millis(10)));
        // SAFETY: this runs at the daemon's start, when there is no other thread to be reading the environment.
        let take = |name| std::env::var_os(name).inspect(|_| unsafe { std::env::remove_var(name) });
        let [socket, ..] = ["NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID"].map(take);
        let socket = socket.filter(|_| !detached).and_then(|socket| {
            let address = match socket.as_encoded_bytes() {
                #[cfg(target_os = "linux")]
                [b'@', name @ ..] => {
                    <SocketAddr as std::os::linux::net::SocketAddrExt>::from_abstract_name(name)
                }
                _ => SocketAddr::from_pathname(&socket),
            };
            let socket = UnixDatagram::unbound().ok()?;
            socket.set_nonblocking(true).ok().and(Some((socket, address.ok()?)))
        });
        Self { socket, feed_every, fed: Instant::now(), status: None }
    }

    /// The loop has come round, and only it may say so. A tick that failed with `trouble` still counts,
    /// since a restart would not empty a full disk. Returns `sleep`, cut short if the watchdog needs that.
    pub fn looped(&mut self, trouble: Option<String>, sleep: Duration) -> Duration {
        if self.socket.is_none() {
            return sleep;
        }
        let status = trouble.unwrap_or_else(|| "supervising".into());
        if self.status.as_ref() != Some(&status) {
            let ready = self.status.is_none().then_some(NotifyState::Ready);
            if self.tell(ready.into_iter().chain([NotifyState::Status(&status)])).is_ok() {
                self.status = Some(status);
            }
        }
        let Some(every) = self.feed_every else { return sleep };
        if self.fed.elapsed() >= every && self.tell([NotifyState::Watchdog]).is_ok() {
            self.fed = Instant::now();
        }
        sleep.min(every)
    }

    pub fn stopping(&self) {
        let _ = self.tell([NotifyState::Stopping]);
    }

    fn tell<'a>(&self, states: impl IntoIterator<Item = NotifyState<'a>>) -> io::Result<()> {
        let Some((socket, address)) = &self.socket else { return Ok(()) };
        let message: String = states.into_iter().map(|state| format!("{state}\n")).collect();
        socket.send_to_addr(message.as_bytes(), address).map(drop)
    }
}
