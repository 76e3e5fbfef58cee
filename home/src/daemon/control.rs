//! Starting the daemon, waking it, and asking it to stop.

use std::io;
use std::os::unix::net::{UnixDatagram, UnixListener};

use board::Result;

use crate::{Home, cannot};

const SOCKET: &str = "daemon.sock";

/// A one-byte message to the daemon.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum DaemonCommand {
    /// The board has changed. This is only a hint: the daemon would notice by itself, later.
    Poke = b'p',
    /// Exit, and leave the workers running.
    Leave = b'l',
    /// Exit once the workers have finished.
    Drain = b'd',
    /// Stop the workers, and exit.
    Kill = b'k',
}

impl DaemonCommand {
    pub fn from_byte(byte: u8) -> Option<Self> {
        [Self::Poke, Self::Leave, Self::Drain, Self::Kill].into_iter().find(|&call| call as u8 == byte)
    }

    /// Sends this without waiting. It fails with `WouldBlock` if the daemon has a backlog of calls.
    pub fn send(self, home: &Home) -> io::Result<()> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        sys::with_socket_path(&home.state(SOCKET), |path| socket.send_to(&[self as u8], path)).map(drop)
    }
}

/// Whether the daemon's socket is still there.
pub fn has_daemon_socket(home: &Home) -> bool {
    home.state(SOCKET).exists()
}

/// Binds the daemon's socket, and makes the folder for its keepers'. Only the holder of the daemon's lock may.
pub fn bind_daemon_socket(home: &Home) -> Result<tokio::net::UnixDatagram> {
    sys::create_private_dir(&home.keepers().path()).map_err(cannot("create", &home.keepers().path()))?;
    let path = home.state(SOCKET);
    let _ = std::fs::remove_file(&path);
    sys::with_socket_path(&path, |path| tokio::net::UnixDatagram::bind(path))
        .map_err(cannot("listen on", &path))
}

/// Listens at `name` among the home's working files. Only the holder of the daemon's lock may.
pub fn listen(home: &Home, name: &str) -> Result<UnixListener> {
    let path = home.state(name);
    let _ = std::fs::remove_file(&path);
    sys::with_socket_path(&path, |path| UnixListener::bind(path)).map_err(cannot("listen on", &path))
}
