//! Running a program to its end and reading what it says, without ever waiting on what it leaves behind.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};

use crate::{wait_readable, wait_until};

const MOST_STDOUT: usize = 256 << 20;
/// Of more than this, the middle is dropped.
const MOST_STDERR: usize = 64 << 10;
const CHUNK: usize = 64 << 10;
/// More than a pipe can hold, so only a process that outlives the program is ever cut off.
const LAST_CHUNKS: usize = 20;
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// How long it has, after SIGTERM, to remove its lock files.
const KILL_GRACE: Duration = Duration::from_secs(1);

/// As `Command::output`, but it returns when the program exits, though another process still holds its pipes.
/// The program leads a session of its own. After so many `minutes`, its process group is stopped.
pub fn capture(command: &mut Command, minutes: Option<u64>) -> io::Result<Output> {
    // SAFETY: `setsid` is one system call, which is safe between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let pipes = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
    let mut streams = Streams { pipes: pipes.map(|pipe| pipe.map(File::from)), read: Default::default() };
    let began = Instant::now();
    while !has_exited(&child) {
        streams.read(LOOK_EVERY);
        if let Some(minutes) = minutes.filter(|&minutes| began.elapsed() > Duration::from_mins(minutes)) {
            stop(child);
            let message = format!("it was stopped after {minutes}m");
            return Err(io::Error::new(io::ErrorKind::TimedOut, message));
        }
        if streams.read[0].len() > MOST_STDOUT {
            stop(child);
            return Err(io::Error::other(format!("it printed more than {} MiB", MOST_STDOUT >> 20)));
        }
    }
    (0..LAST_CHUNKS).take_while(|_| streams.read(Duration::ZERO)).for_each(drop);
    let [stdout, stderr] = streams.read;
    Ok(Output { status: child.wait()?, stdout, stderr })
}

/// Stdout, then stderr. A pipe is dropped at its end.
struct Streams {
    pipes: [Option<File>; 2],
    read: [Vec<u8>; 2],
}

impl Streams {
    /// Reads once from each pipe that is ready within `wait`. Returns whether any was.
    fn read(&mut self, wait: Duration) -> bool {
        // With both pipes closed, the exit is moments away.
        let wait = if self.pipes.iter().all(Option::is_none) { wait / 40 } else { wait };
        let ready = wait_readable(self.pipes.iter().flatten().map(AsFd::as_fd), Some(wait));
        let open = self.pipes.iter_mut().zip(&mut self.read).filter(|(pipe, _)| pipe.is_some());
        for ((pipe, read), _) in open.zip(&ready).filter(|(_, ready)| **ready) {
            let mut chunk = [0; CHUNK];
            match pipe.as_mut().map(|pipe| pipe.read(&mut chunk)) {
                Some(Ok(length @ 1..)) => read.extend_from_slice(&chunk[..length]),
                Some(Ok(0) | Err(_)) | None => *pipe = None,
            }
        }
        let stderr = &mut self.read[1];
        if stderr.len() > MOST_STDERR {
            stderr.drain(MOST_STDERR / 2..stderr.len() - MOST_STDERR / 2);
        }
        ready.contains(&true)
    }
}

/// It is left unreaped, so that its id cannot be reused.
fn has_exited(child: &Child) -> bool {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    !matches!(waitid(WaitId::Pid(Pid::from_child(child)), options), Ok(None))
}

fn stop(mut child: Child) {
    let group = Pid::from_child(&child);
    let _ = kill_process_group(group, Signal::TERM);
    wait_until(KILL_GRACE, LOOK_EVERY, || has_exited(&child));
    let _ = kill_process_group(group, Signal::KILL);
    let _ = child.wait();
}
