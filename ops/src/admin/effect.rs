//! Causing a side effect: taking the one turn at it, and running its command to a known end.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use board::{Code, Error, Result, TaskId, text};
use home::Home;
use sys::{ProcessTree, Signal, SignalQueue};

use crate::brokered::confined_caller;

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
            None if effects_held().contains(&id) => Code::WouldDeadlock.fail(format!(
                "this is inside the command of {}, and would wait for itself; give it another name",
                text::quote(name)
            )),
            file => Ok(file.map(|file| Self { file, id })),
        }
    }

    /// Runs the effect's command as [`run_effect`] does, wherever the caller is.
    pub fn run(&self, argv: &[String], output: impl FnMut(&[u8])) -> io::Result<io::Result<ExitStatus>> {
        let held = format!("{} {}", effects_held(), self.id);
        match confined_caller() {
            Some(caller) => caller.cause(held, argv, output),
            None => run_effect(&self.file, &held, argv, output),
        }
    }
}

/// The turns that the caller's own callers hold.
pub(crate) fn effects_held() -> String {
    confined_caller().map_or_else(|| std::env::var(HELD).unwrap_or_default(), |caller| caller.effects.clone())
}

/// Runs `argv` with its `turn` and the names of all that are `held`, and gives its stdout to `output` as it comes. The outer error means that it never
/// started, and the inner one that how it ended is unknown.
///
/// From then on a signal to stop is passed to the command, and this process lives to record the outcome.
pub(crate) fn run_effect(
    turn: &impl AsFd,
    held: &str,
    argv: &[String],
    mut output: impl FnMut(&[u8]),
) -> io::Result<io::Result<ExitStatus>> {
    sys::keep_open_on_exec(turn)?;
    let signals = [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP, Signal::SIGCHLD];
    let queue = SignalQueue::new(&signals)?;
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    let mut command = Command::new(program);
    let (mut tree, child) = ProcessTree::spawn_command(
        command.args(arguments).env(HELD, held.trim()).stdout(Stdio::piped()),
        None,
    )?;
    let mut stdout = child.stdout;
    let mut watch = || {
        sys::block_signals(&signals)?;
        let (mut last_chunks, mut chunk) = (0, [0; 8192]);
        loop {
            // If SIGCHLD was left ignored, the kernel has reaped the command itself.
            if tree.is_empty() && tree.status().is_none() {
                return Err(sys::Errno::ECHILD.into());
            }
            let (status, fds) =
                (tree.status(), [queue.as_fd()].into_iter().chain(stdout.as_ref().map(AsFd::as_fd)));
            let readable = sys::wait_readable(fds, status.map(|_| Duration::ZERO)).get(1) == Some(&true);
            last_chunks += usize::from(status.is_some());
            match (status, stdout.as_mut().filter(|_| readable && last_chunks <= LAST_CHUNKS)) {
                (_, Some(pipe)) => match pipe.read(&mut chunk)? {
                    0 => stdout = None,
                    length => output(&chunk[..length]),
                },
                (Some(status), None) => return Ok(status),
                (None, None) => {}
            }
            queue
                .drain()
                .filter(|&signal| signal != Signal::SIGCHLD)
                .for_each(|signal| tree.signal_leader(signal));
        }
    };
    Ok(watch())
}

impl Drop for EffectLock {
    /// Closing would not do, since what the command left running may have the descriptor too.
    fn drop(&mut self) {
        sys::unlock_bytes(&self.file);
    }
}
