//! Passing on the output of an agent that prints its own events.

use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::process::ChildStdout;
use std::sync::OnceLock;

use board::Time;
use keeper::agent::LineSplitter;
use profiles::agent::Agent;

use crate::events;

/// More than a pipe can hold, so only a process that the agent left behind is ever cut off.
const LAST_CHUNKS: usize = 64;

/// Returns at the end of `output`, or once `exited` is readable and nothing more is there. It notes the `conversation`.
pub fn relay(agent: &Agent, mut output: ChildStdout, exited: &UnixStream, conversation: &OnceLock<String>) {
    let (mut buffer, mut lines, mut left) = (vec![0; 32 << 10], LineSplitter::default(), LAST_CHUNKS);
    while left > 0 {
        let ready = sys::wait_readable([output.as_fd(), exited.as_fd()], None);
        left -= usize::from(ready[1]);
        if !ready[0] {
            continue;
        }
        let Ok(length @ 1..) = output.read(&mut buffer) else { return };
        events::pass_on(&buffer[..length]);
        if conversation.get().is_none() {
            lines.push(&buffer[..length], false, |line| {
                let meanings =
                    line.event().map(|event| agent.interpret(&event, Time(0), None)).unwrap_or_default();
                meanings
                    .into_iter()
                    .filter_map(|meaning| meaning.conversation)
                    .for_each(|id| _ = conversation.set(id));
            });
        }
    }
}
