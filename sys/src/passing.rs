//! Unix sockets, and handing open files to another process over one.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

use socket2::{Domain, SockAddr, Socket, Type};

const MOST: usize = 128;
#[cfg(target_os = "linux")]
const CLOSE_ON_EXEC: RecvFlags = RecvFlags::CMSG_CLOEXEC;
/// There it is set afterwards.
#[cfg(target_os = "macos")]
const CLOSE_ON_EXEC: RecvFlags = RecvFlags::empty();

/// Whether what has reached a socket can still be read once it is shut for reading. macOS throws that away.
pub const KEEPS_UNREAD_AT_SHUTDOWN: bool = cfg!(target_os = "linux");

/// Connects to a Unix socket. A listener that is stopped, and whose backlog is full, would otherwise be waited for without end.
pub fn connect_within(path: &Path, timeout: Duration) -> io::Result<UnixStream> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.set_write_timeout(Some(timeout))?;
    socket.connect(&SockAddr::unix(path)?).map(|()| socket.into())
}

/// Whether the other end has closed `socket`, and not merely finished writing.
pub fn has_hung_up(socket: &UnixStream) -> bool {
    rustix::net::send(socket, &[], SendFlags::DONTWAIT).is_err()
}

/// Sends the one `byte`, and `descriptors` with it.
pub fn send_with_descriptors(
    socket: &UnixStream,
    byte: u8,
    descriptors: &[BorrowedFd<'_>],
) -> io::Result<()> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if !descriptors.is_empty() && !control.push(SendAncillaryMessage::ScmRights(descriptors)) {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    Ok(retry_on_intr(|| {
        rustix::net::sendmsg(
            socket,
            &[IoSlice::new(&[byte])],
            &mut control,
            SendFlags::from_bits_retain(libc::MSG_NOSIGNAL.cast_unsigned()),
        )
    })
    .map(drop)?)
}

/// Receives one byte, and the descriptors that came with it. It is `None` once the other side has closed.
pub fn receive_with_descriptors(socket: &UnixStream) -> io::Result<Option<(u8, Vec<OwnedFd>)>> {
    let (mut space, mut byte) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))], [0]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut control, CLOSE_ON_EXEC)
    })?;
    let rights = control.drain().filter_map(|message| {
        if let RecvAncillaryMessage::ScmRights(rights) = message { Some(rights) } else { None }
    });
    let files: Vec<OwnedFd> = rights.flatten().collect();
    for file in files.iter().filter(|_| CLOSE_ON_EXEC.is_empty()) {
        rustix::io::fcntl_setfd(file, rustix::io::FdFlags::CLOEXEC)?;
    }
    Ok((received.bytes > 0).then_some((byte[0], files)))
}

/// Makes these this process's stdin, stdout and stderr.
pub fn become_stdio([stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<()> {
    nix::unistd::dup2_stdin(stdin)?;
    nix::unistd::dup2_stdout(stdout)?;
    Ok(nix::unistd::dup2_stderr(stderr)?)
}

/// Returns once no process has the other end of `socket` open. It reads nothing.
pub fn wait_for_hang_up(socket: &UnixStream) {
    // macOS tells of a hang-up only if it is asked, and may miss one that follows data.
    while !poll(&mut [PollFd::new(socket.as_fd(), PollFlags::POLLHUP)], PollTimeout::from(1000_u16))
        .is_ok_and(|ready| ready > 0)
    {}
}
