//! Handing open files to another process, over a Unix socket.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};

const MOST: usize = 128;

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
        rustix::net::sendmsg(socket, &[IoSlice::new(&[byte])], &mut control, SendFlags::NOSIGNAL)
    })
    .map(drop)?)
}

/// Receives one byte, and the descriptors that came with it. It is `None` once the other side has closed.
pub fn receive_with_descriptors(socket: &UnixStream) -> io::Result<Option<(u8, Vec<OwnedFd>)>> {
    let (mut space, mut byte) = ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))], [0]);
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received = retry_on_intr(|| {
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let rights = control.drain().filter_map(|message| {
        if let RecvAncillaryMessage::ScmRights(rights) = message { Some(rights) } else { None }
    });
    Ok((received.bytes > 0).then(|| (byte[0], rights.flatten().collect())))
}

/// Makes these this process's stdin, stdout and stderr.
pub fn become_stdio([stdin, stdout, stderr]: [OwnedFd; 3]) -> io::Result<()> {
    nix::unistd::dup2_stdin(stdin)?;
    nix::unistd::dup2_stdout(stdout)?;
    Ok(nix::unistd::dup2_stderr(stderr)?)
}

/// Returns once no process has the other end of `socket` open. It reads nothing.
pub fn wait_for_hang_up(socket: &UnixStream) {
    while poll(&mut [PollFd::new(socket.as_fd(), PollFlags::empty())], PollTimeout::NONE).is_err() {}
}
