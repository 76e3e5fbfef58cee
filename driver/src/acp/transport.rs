//! The lines between the protocol's library and the agent.
//!
//! The library's queues have no bound, so it is given only what it has to act on, and no more than it can owe an answer
//! to. Updates go straight to the log.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use agent_client_protocol::Lines;
use board::text;
use futures_util::{Sink, Stream, sink, stream};
use serde_json::Value;
use tokio::sync::mpsc;

use crate::events::{self, lock};

const LONGEST_LINE: usize = 16 << 20;
const MOST_VALUES: usize = 500_000;
const MOST_UNANSWERED: usize = 64;
/// drover sends fewer requests than this in a launch.
const MOST_RESPONSES: usize = 16;

#[derive(Default)]
pub struct Shared {
    /// The updates are those of a session's past, which the log has already.
    pub is_replaying: AtomicBool,
    /// What was wrong with the agent's output.
    pub fault: OnceLock<String>,
    /// The sizes of the agent's requests that wait for an answer.
    unanswered: Mutex<VecDeque<usize>>,
}

type Connection<Out, In> = io::Result<Lines<Out, In>>;

pub fn connect(
    input: ChildStdin,
    output: ChildStdout,
    shared: &Arc<Shared>,
) -> Connection<impl Sink<String, Error = io::Error> + use<>, impl Stream<Item = io::Result<String>> + use<>>
{
    let ((sender, mut receiver), for_reader) = (mpsc::channel(1), shared.clone());
    std::thread::Builder::new().spawn(move || {
        let outcome = read(BufReader::new(output), &for_reader, |line| _ = sender.blocking_send(Ok(line)));
        outcome.err().into_iter().for_each(|fault| _ = for_reader.fault.set(fault));
    })?;
    // The write is on another thread, so that an agent which does not read cannot hold up the driver's end.
    let write = |(mut input, shared): (ChildStdin, Arc<Shared>), line: String| async move {
        if serde_json::from_str::<Value>(&line)?.get("method").is_none() {
            lock(&shared.unanswered).pop_front();
        }
        tokio::task::spawn_blocking(move || {
            input.write_all((line + "\n").as_bytes()).map(|()| (input, shared))
        })
        .await?
    };
    let incoming = stream::poll_fn(move |context| receiver.poll_recv(context));
    Ok(Lines::new(sink::unfold((input, shared.clone()), write), incoming))
}

/// Reads to the end of `output`, or to the first line that is not ACP.
fn read(
    mut output: impl BufRead,
    shared: &Shared,
    mut for_library: impl FnMut(String),
) -> Result<(), String> {
    let mut responses = 0;
    loop {
        let mut line = Vec::new();
        output
            .by_ref()
            .take(LONGEST_LINE as u64 + 1)
            .read_until(b'\n', &mut line)
            .map_err(|error| error.to_string())?;
        if line.len() > LONGEST_LINE {
            return Err(format!("a line of its output is longer than {}", text::size(LONGEST_LINE as u64)));
        }
        // An agent that is stopped may leave half a line.
        if !line.ends_with(b"\n") {
            return Ok(());
        }
        if line.trim_ascii().is_empty() {
            continue;
        }
        if board::JsonShape::of(&line).values > MOST_VALUES {
            return Err(format!("a line of its output has more than {MOST_VALUES} values"));
        }
        let message =
            serde_json::from_slice::<Value>(&line).ok().filter(|message| message["jsonrpc"] == "2.0");
        let Some(message) = message else {
            // The log has it whole, where its secrets are masked.
            events::pass_on(&line);
            return Err("a line of its output is not JSON-RPC; its log has that line".into());
        };
        let (is_a_call, has_an_id) = (message.get("method").is_some(), message.get("id").is_some());
        if is_a_call && !shared.is_replaying.load(Ordering::Relaxed) {
            events::pass_on(&line);
        }
        if is_a_call && has_an_id {
            let mut unanswered = lock(&shared.unanswered);
            unanswered.push_back(line.len());
            if unanswered.len() > MOST_UNANSWERED || unanswered.iter().sum::<usize>() > 2 * LONGEST_LINE {
                return Err("it sends requests without waiting for their answers".into());
            }
        }
        responses += usize::from(!is_a_call);
        if responses > MOST_RESPONSES {
            return Err("it answers requests that were never made".into());
        }
        if has_an_id {
            for_library(message.to_string());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn library_gets_a_bounded_number_of_lines_whatever_the_agent_sends(kinds in prop::collection::vec(0..4_usize, 0..300)) {
            let lines = [r#"{"jsonrpc":"2.0","method":"m"}"#, r#"{"jsonrpc":"2.0","id":1,"method":"m"}"#, r#"{"jsonrpc":"2.0","id":1}"#, " "];
            let output: String = kinds.iter().map(|&kind| format!("{}\r\n", lines[kind])).collect();
            let (shared, mut given) = (Shared { is_replaying: true.into(), ..Shared::default() }, 0);
            let outcome = read(output.as_bytes(), &shared, |_| given += 1);
            let count = |wanted| kinds.iter().filter(|&&kind| kind == wanted).count();
            prop_assert_eq!(outcome.is_ok(), count(1) <= MOST_UNANSWERED && count(2) <= MOST_RESPONSES);
            prop_assert!(given <= MOST_UNANSWERED + MOST_RESPONSES);
            prop_assert!(outcome.is_err() || given == count(1) + count(2));
        }
    }
}
