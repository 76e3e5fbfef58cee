//! Starting the daemon, waking it, and asking it to stop.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use board::{Error, Result};

use crate::{Home, os};

const SOCKET: &str = "daemon.sock";

/// A one-byte message to the daemon.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Call {
    /// The board has changed. This is only a hint: the daemon would notice by itself, later.
    Poke = b'p',
    /// Exit, and leave the workers running.
    Leave = b'l',
    /// Exit once the workers have finished.
    Drain = b'd',
    /// Stop the workers, and exit.
    Kill = b'k',
}

impl Call {
    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        [Self::Poke, Self::Leave, Self::Drain, Self::Kill].into_iter().find(|&call| call as u8 == byte)
    }

    /// Sends this without waiting. It fails with `WouldBlock` if the daemon has a backlog of calls.
    pub fn send(self, home: &Home) -> io::Result<()> {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        os::at_socket(&home.state(SOCKET), |path| socket.send_to(&[self as u8], path)).map(drop)
    }
}

/// Whether the daemon's socket is still there.
pub(crate) fn is_reachable(home: &Home) -> bool {
    home.state(SOCKET).exists()
}

/// Binds the daemon's socket, and makes the folder for its keepers'. Only the holder of the daemon's lock may.
pub(crate) fn listen(home: &Home) -> Result<tokio::net::UnixDatagram> {
    logs::create_private_dir(&home.keepers())
        .map_err(|error| Error::io(format_args!("create {}", home.keepers().display()), error))?;
    let path = home.state(SOCKET);
    let _ = std::fs::remove_file(&path);
    os::at_socket(&path, |path| tokio::net::UnixDatagram::bind(path))
        .map_err(|error| Error::io(format_args!("listen on {}", path.display()), error))
}

/// Runs this program in the background with `arguments`, and returns its pid and all that it wrote
/// to stderr. A daemon closes stderr once it is ready, and a failed one by exiting.
pub fn detach(arguments: &[&str]) -> Result<(u32, String)> {
    os::seal_descriptors();
    let start = || {
        let null = File::options().read(true).write(true).open("/dev/null")?;
        let (mut said, stderr) = io::pipe()?;
        let argv: Vec<OsString> = ["drover"].iter().chain(arguments).map(OsString::from).collect();
        let env: Vec<OsString> =
            std::env::vars_os().map(|(name, value)| [name, value].join("=".as_ref())).collect();
        // By its own path if it still has one, so that `ps` shows its name.
        let program = std::env::current_exe()
            .ok()
            .filter(|path| path.exists())
            .unwrap_or_else(|| Path::new(os::THIS_PROGRAM).into());
        let pid = os::spawn(&os::Spawn {
            program: &program,
            argv: &argv,
            env: &env,
            stdio: [null.as_fd(), null.as_fd(), stderr.as_fd()],
        })?;
        drop(stderr);
        let mut words = String::new();
        said.read_to_string(&mut words)?;
        io::Result::Ok((pid, words))
    };
    start().map_err(|error| Error::io("start the daemon", error))
}
