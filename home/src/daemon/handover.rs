//! Handing a new task to the daemon, which stores it and claims it in one commit.
//!
//! The command sends a file of the board that it has opened for writing, and then the task. A sandbox that may read the home
//! can reach the socket too, but cannot open that file so.
//!
//! The daemon answers with a line that names it before the commit, and an empty line after.

use std::fs::{File, Metadata};
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use board::{Draft, Origin, Task, TaskId};
use serde::{Deserialize, Serialize};

use crate::Home;

pub const SOCKET: &str = "handover.sock";
/// After this the command goes to the board itself.
pub const TIMEOUT: Duration = Duration::from_millis(300);
/// Every writer of the board opens it. Unlike the database's, a descriptor of it can be closed without harm.
const PROOF: &str = "board.gate";
pub const MOST_BYTES: usize = 64 << 10;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Handover {
    pub draft: Draft,
    pub origin: Option<Origin>,
}

/// The task that the daemon is about to commit. Its id may go to another task if that commit fails.
#[derive(Serialize, Deserialize)]
pub struct Announcement {
    pub task: TaskId,
    pub idempotency_key: String,
}

pub enum Outcome {
    Stored(TaskId),
    /// Only the board can tell, to one who has the writers' lock.
    InDoubt(Announcement),
    /// It is not stored, and never will be.
    NotTaken,
}

/// Sends the JSON of a [`Handover`].
pub fn send(home: &Home, handover: &str) -> Outcome {
    let connect =
        || sys::with_socket_path(&home.state(SOCKET), |path| sys::connect_within(path, TIMEOUT)).ok();
    let Some(mut socket) =
        (sys::KEEPS_UNREAD_AT_SHUTDOWN && handover.len() < MOST_BYTES).then(connect).flatten()
    else {
        return Outcome::NotTaken;
    };
    let mut heard = Vec::new();
    let answered = socket
        .set_read_timeout(Some(TIMEOUT))
        .and_then(|()| File::options().append(true).open(home.path().join(PROOF)))
        .and_then(|proof| sys::send_with_descriptors(&socket, 0, &[proof.as_fd()]))
        .and_then(|()| socket.write_all(handover.as_bytes()))
        .and_then(|()| socket.shutdown(Shutdown::Write))
        .and_then(|()| socket.read_to_end(&mut heard));
    if answered.is_err() {
        // From here on the daemon cannot announce the task, and so will not store it.
        let _ = socket.shutdown(Shutdown::Both).and_then(|()| socket.read_to_end(&mut heard));
    }
    match serde_json::from_slice::<Announcement>(&heard) {
        Ok(announced) if heard.ends_with(b"\n\n") => Outcome::Stored(announced.task),
        Ok(announced) => Outcome::InDoubt(announced),
        Err(_) => Outcome::NotTaken,
    }
}

/// Whether the process that passed on `proof` could have written to the board itself.
pub fn may_write(home: &Home, mut proof: File) -> bool {
    let identity = |found: std::io::Result<Metadata>| found.ok().map(|file| (file.dev(), file.ino()));
    identity(proof.metadata())
        .is_some_and(|given| Some(given) == identity(home.path().join(PROOF).metadata()))
        && proof.write(&[]).is_ok()
}

/// Returns whether the command will hear of it.
pub fn announce(mut socket: &UnixStream, task: &Task) -> bool {
    let announcement = Announcement { task: task.id, idempotency_key: task.spec.idempotency_key.clone() };
    serde_json::to_string(&announcement).is_ok_and(|line| socket.write_all((line + "\n").as_bytes()).is_ok())
}

pub fn confirm(mut socket: UnixStream) {
    let _ = socket.write_all(b"\n");
}
