//! A broker's caller. Whatever has a path or is a program, the caller opens or runs itself, with no more reach than it has.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::OnceLock;
use std::time::Duration;

use board::{Code, Error, Result};
use sandbox::broker::{Call, Reply, Request};
use sandbox::wire;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

static CALLER: OnceLock<ConfinedCaller> = OnceLock::new();

pub struct ConfinedCaller {
    socket: UnixStream,
    pub arguments: Vec<OsString>,
    /// This one is known. The caller's folder and its effects are its own word.
    pub(crate) workspace: PathBuf,
    pub(crate) dir: PathBuf,
    pub(crate) effects: String,
}

/// It is there only in a broker.
pub fn confined_caller() -> Option<&'static ConfinedCaller> {
    CALLER.get()
}

/// Opens a file that the caller has named, to read it.
pub fn open_file(path: &Path) -> io::Result<File> {
    confined_caller().map_or_else(|| File::open(path), |caller| caller.file(&Call::Open(path.into())))
}

/// The same, to write it anew.
pub fn create_file(path: &Path) -> io::Result<File> {
    confined_caller().map_or_else(|| File::create(path), |caller| caller.file(&Call::Create(path.into())))
}

impl ConfinedCaller {
    /// Makes this process the broker for the socket on its stdin. It takes the caller's streams, and exits when the caller has gone.
    pub fn accept(workspace: PathBuf) -> io::Result<&'static Self> {
        let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        socket.set_read_timeout(Some(REQUEST_TIMEOUT))?;
        let (Request { arguments, dir, effects }, stdio) =
            wire::receive(&socket)?.ok_or(io::ErrorKind::UnexpectedEof)?;
        socket.set_read_timeout(None)?;
        sys::become_stdio(<[OwnedFd; 3]>::try_from(stdio).map_err(|_| io::ErrorKind::InvalidData)?)?;
        let dir = dir.map(PathBuf::from).filter(|dir| dir.is_absolute()).unwrap_or(workspace.clone());
        let caller = CALLER.get_or_init(|| Self { socket, arguments, workspace, dir, effects });
        std::thread::Builder::new().spawn(|| {
            sys::wait_for_hang_up(&caller.socket);
            std::process::exit(1);
        })?;
        Ok(caller)
    }

    fn reply(&self) -> io::Result<(Reply, Vec<OwnedFd>)> {
        match wire::receive(&self.socket)?.ok_or(io::ErrorKind::UnexpectedEof)? {
            (Reply::Failed(errno), _) => Err(io::Error::from_raw_os_error(errno)),
            reply => Ok(reply),
        }
    }

    fn file(&self, call: &Call) -> io::Result<File> {
        wire::send(&self.socket, call, &[])?;
        self.reply()?.1.pop().map(File::from).ok_or(io::ErrorKind::InvalidData.into())
    }

    pub(crate) fn staged_files(&self) -> Result<Vec<board::File>> {
        match wire::send(&self.socket, &Call::ListStaged, &[])
            .and_then(|()| self.reply())
            .map_err(|error| Error::io("ask what is staged", error))?
            .0
        {
            Reply::Staged(files) => files.map_err(|why| Code::InvalidInput.error(why)),
            _ => Code::InvalidInput.fail("what is staged is unknown"),
        }
    }

    /// As [`run_effect`](crate::effect_command::run_effect), inside.
    pub(crate) fn cause(
        &self,
        effects: String,
        argv: &[String],
        mut output: impl FnMut(&[u8]),
    ) -> io::Result<io::Result<ExitStatus>> {
        wire::send(&self.socket, &Call::Cause { argv: argv.into(), effects }, &[])?;
        loop {
            match wire::receive(&self.socket).ok().flatten().map(|(reply, _)| reply) {
                Some(Reply::Output(piece)) => output(&piece),
                Some(Reply::Failed(errno)) => return Err(io::Error::from_raw_os_error(errno)),
                Some(Reply::Ended(Some(status))) => return Ok(Ok(ExitStatus::from_raw(status))),
                Some(_) | None => return Ok(Err(io::ErrorKind::UnexpectedEof.into())),
            }
        }
    }
}
