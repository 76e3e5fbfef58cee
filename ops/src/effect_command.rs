//! Running the command of a side effect to a known end.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Duration;

use sys::{ProcessTree, Signal, SignalQueue};

/// Names the turns that a command's callers hold.
const HELD: &str = "DROVER_ONCE";
/// More than a pipe holds, so only what the command left running is ever cut off.
const LAST_CHUNKS: usize = 256;

/// The turns that this process's own callers hold.
pub(crate) fn turns_held() -> String {
    std::env::var(HELD).unwrap_or_default()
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
