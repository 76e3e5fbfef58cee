//! Passing a run's heartbeat to its daemon, which has a connection to the shared board open. A new one costs a login.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use board::{Message, Run, Token};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Home;

pub const SOCKET: &str = "heartbeats.sock";
/// After this the command goes to the board itself. A heartbeat that is made twice does no harm.
pub const TIMEOUT: Duration = Duration::from_millis(500);
const MOST_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    /// The board that the command would go to, with no password.
    pub board: String,
    pub token: Token,
    /// With the secrets that its worker knows masked.
    pub note: Option<String>,
}

/// The run once its heartbeat is stored, with its unread messages.
#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub run: Run,
    pub messages: Vec<Message>,
    pub messages_left_out: usize,
}

impl Heartbeat {
    /// `None` if no daemon has said in time that it is stored.
    pub fn pass_to_daemon(&self, home: &Home) -> Option<Reply> {
        let socket =
            sys::with_socket_path(&home.state(SOCKET), |path| sys::connect_within(path, TIMEOUT)).ok()?;
        send(&socket, self).and_then(|()| receive(&socket)).ok()
    }
}

/// Each side says one thing.
pub fn send(mut socket: &UnixStream, what: &impl Serialize) -> io::Result<()> {
    socket.set_write_timeout(Some(TIMEOUT))?;
    socket.write_all(&serde_json::to_vec(what)?)?;
    socket.shutdown(Shutdown::Write)
}

pub fn receive<T: DeserializeOwned>(socket: &UnixStream) -> io::Result<T> {
    socket.set_read_timeout(Some(TIMEOUT))?;
    let mut said = Vec::with_capacity(4096);
    socket.take(MOST_BYTES).read_to_end(&mut said)?;
    Ok(serde_json::from_slice(&said)?)
}
