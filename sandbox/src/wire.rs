//! Messages across a sandbox's wall: JSON with its length before it, and perhaps open files.
//!
//! The two sides may be of different releases, so a message may only gain fields and kinds.

use std::io::{self, Read, Write};
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// More than the longest command line and environment come to.
const MOST_BYTES: u32 = 16 << 20;

pub fn send(mut socket: &UnixStream, message: &impl Serialize, files: &[BorrowedFd<'_>]) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length =
        u32::try_from(json.len()).ok().filter(|&length| length <= MOST_BYTES).ok_or_else(too_long)?;
    sys::send_with_descriptors(socket, b'D', files)?;
    socket.write_all(&[&length.to_le_bytes()[..], &json].concat())
}

/// It is `None` once the other side has closed.
pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<Option<(T, Vec<OwnedFd>)>> {
    let Some((_, files)) = sys::receive_with_descriptors(socket)? else { return Ok(None) };
    let (mut length, mut json) = ([0; 4], Vec::new());
    socket.read_exact(&mut length)?;
    let length =
        Some(u32::from_le_bytes(length)).filter(|&length| length <= MOST_BYTES).ok_or_else(too_long)?;
    socket.take(length.into()).read_to_end(&mut json)?;
    Ok(Some((serde_json::from_slice(&json)?, files)))
}

fn too_long() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("a request may have {} MiB", MOST_BYTES >> 20))
}
