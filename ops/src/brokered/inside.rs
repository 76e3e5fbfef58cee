//! The `drover` inside a sandbox. It hands its command to the broker, and opens and runs whatever that needs of its side.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;

use board::{Code, Error, Result};
use sandbox::broker::{self, Call, Reply, Request};
use sandbox::wire;

use crate::effect_command::{run_effect, turns_held};

/// The home whose sandbox this process is in, if it is in one.
pub fn sandboxed_home() -> Option<PathBuf> {
    std::fs::read_link(broker::folder().join(broker::HOME_LINK)).ok()
}

/// Has this process's own command carried out, and returns its exit code.
pub fn forward() -> Result<u8> {
    let socket = UnixStream::connect(broker::folder().join(broker::SOCKET)).map_err(|_| {
        Code::NoIdentity.error("this sandbox belongs to no run, so it has no way to the board")
    })?;
    converse(&socket).map_err(|error| Error::io("reach the board from this sandbox", error))
}

fn converse(socket: &UnixStream) -> io::Result<u8> {
    let request = Request {
        arguments: std::env::args_os().collect(),
        dir: std::env::current_dir().ok().map(Into::into),
        effects: turns_held(),
    };
    wire::send(socket, &request, &[io::stdin().as_fd(), io::stdout().as_fd(), io::stderr().as_fd()])?;
    let failed = |error: io::Error| Reply::Failed(error.raw_os_error().unwrap_or(sys::Errno::EINVAL as i32));
    loop {
        let (reply, file) = match wire::receive(socket)?.ok_or(io::ErrorKind::UnexpectedEof)?.0 {
            Call::Exit(code) => return Ok(code),
            Call::Open(path) => File::open(path)
                .map_or_else(|error| (failed(error), None), |file| (Reply::Opened, Some(file))),
            Call::Create(path) => File::create(path)
                .map_or_else(|error| (failed(error), None), |file| (Reply::Opened, Some(file))),
            Call::ListStaged => {
                (Reply::Staged(workspaces::git::staged_files().map_err(|error| error.message)), None)
            }
            // The broker has the turn at the effect for as long as anybody has this socket.
            Call::Cause { argv, effects } => {
                let ended = run_effect(socket, &effects, &argv, |piece| {
                    _ = wire::send(socket, &Reply::Output(piece.into()), &[])
                });
                (
                    ended
                        .map_or_else(failed, |status| Reply::Ended(status.ok().map(ExitStatusExt::into_raw))),
                    None,
                )
            }
        };
        wire::send(socket, &reply, &Vec::from_iter(file.as_ref().map(AsFd::as_fd)))?;
    }
}
