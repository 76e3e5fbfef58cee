//! Causing a side effect: taking the one turn at it, and running its command to a known end.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus, Stdio};

use board::{Code, Error, Result, TaskId, text};
use home::Home;
use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;

/// Names the turns that a command's callers hold.
const HELD: &str = "DROVER_ONCE";
/// More than a pipe holds, so only what the command left running is ever cut off.
const LAST_CHUNKS: usize = 256;

/// The sole right to act on one effect of a task.
///
/// It is a lock that the effect's command inherits. If this process is killed, the turn lasts as long
/// as the command does, and no longer. So whoever has the turn knows that an intent with no outcome
/// has been abandoned.
pub struct EffectLock {
    file: File,
    id: String,
}

impl EffectLock {
    /// Takes the turn, unless another process has it.
    pub fn take(home: &Home, task: TaskId, name: &str) -> Result<Option<Self>> {
        let id = text::digest(format!("{} {task} {name}", home.path().display()).as_bytes())[..15].to_owned();
        let take = || {
            sys::open_private(&home.state("effects")).and_then(|file| {
                Ok(sys::lock_byte(&file, i64::from_str_radix(&id, 16).unwrap_or(0))?.then_some(file))
            })
        };
        match take().map_err(|error| Error::io("take a turn at the effect", error))? {
            None if std::env::var(HELD).is_ok_and(|held| held.contains(&id)) => {
                Code::WouldDeadlock.fail(format!(
                    "this is inside the command of {}, and would wait for itself; give it another name",
                    text::quote(name)
                ))
            }
            file => Ok(file.map(|file| Self { file, id })),
        }
    }

    /// Runs `argv`, and gives its stdout to `output` as it comes. The outer error means that it never
    /// started, and the inner one that how it ended is unknown.
    ///
    /// From then on a signal to stop is passed to the command, and this process lives to record the outcome.
    pub fn run(&self, argv: &[String], mut output: impl FnMut(&[u8])) -> io::Result<io::Result<ExitStatus>> {
        fcntl(&self.file, FcntlArg::F_SETFD(FdFlag::empty()))?;
        let signals: SigSet =
            [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGCHLD].into_iter().collect();
        let heard = SignalFd::with_flags(&signals, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?;
        let held = format!("{} {}", std::env::var(HELD).unwrap_or_default(), self.id);
        let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut child =
            Command::new(program).args(arguments).env(HELD, held.trim()).stdout(Stdio::piped()).spawn()?;
        let mut stdout = child.stdout.take();
        let mut watch = || {
            signals.thread_block()?;
            let (mut status, mut last_chunks, mut chunk) = (None, 0, [0; 8192]);
            loop {
                status = status.map_or_else(|| child.try_wait(), |status| Ok(Some(status)))?;
                let mut fds: Vec<PollFd<'_>> = [heard.as_fd()]
                    .into_iter()
                    .chain(stdout.as_ref().map(AsFd::as_fd))
                    .map(|fd| PollFd::new(fd, PollFlags::POLLIN))
                    .collect();
                let _ = poll(&mut fds, if status.is_some() { PollTimeout::ZERO } else { PollTimeout::NONE });
                let readable = fds.get(1).is_some_and(|fd| fd.any() == Some(true));
                last_chunks += usize::from(status.is_some());
                match (status, stdout.as_mut().filter(|_| readable && last_chunks <= LAST_CHUNKS)) {
                    (_, Some(pipe)) => match pipe.read(&mut chunk)? {
                        0 => stdout = None,
                        length => output(&chunk[..length]),
                    },
                    (Some(status), None) => return Ok(status),
                    (None, None) => {}
                }
                while let Some(signal) =
                    heard.read_signal()?.and_then(|info| Signal::try_from(info.ssi_signo as i32).ok())
                {
                    // Until it is reaped, the child's pid is still its own.
                    if signal != Signal::SIGCHLD && status.is_none() {
                        let _ = kill(Pid::from_raw(child.id() as i32), signal);
                    }
                }
            }
        };
        Ok(watch())
    }
}

impl Drop for EffectLock {
    /// Closing would not do, since what the command left running may have the descriptor too.
    fn drop(&mut self) {
        sys::unlock_bytes(&self.file);
    }
}
