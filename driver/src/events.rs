//! The driver's stdout, which has the agent's events and its own. `presets/built-in.toml` has the rules for the latter.

use std::io::{self, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use board::Spend;
use serde::Serialize;

#[derive(Serialize)]
#[serde(tag = "drover", rename_all = "snake_case")]
pub enum Event {
    /// All that this launch has spent.
    Usage(Spend),
    Conversation {
        id: String,
    },
    Finished {
        stop_reason: serde_json::Value,
        tokens: Option<u64>,
    },
    /// The agent answered a request with an error.
    Refused {
        request: &'static str,
        code: i32,
        message: String,
    },
    Failed {
        message: String,
    },
    /// No task could fare better.
    Broken {
        message: String,
    },
    Note {
        message: String,
    },
}

/// What of its own waits for the end of a line of the agent's, if one is under way. Only the latest usage is kept.
static WAITING: Mutex<Option<Vec<Event>>> = Mutex::new(None);

pub fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Event {
    pub fn tell(self) {
        let mut waiting = lock(&WAITING);
        let Some(waiting) = &mut *waiting else { return self.print() };
        waiting.retain(|earlier| std::mem::discriminant(earlier) != std::mem::discriminant(&self));
        waiting.push(self);
    }

    fn print(self) {
        print(format!("{}\n", serde_json::json!(self)).as_bytes());
    }
}

/// Passes on a piece of the agent's output.
pub fn pass_on(piece: &[u8]) {
    let mut waiting = lock(&WAITING);
    let (lines, rest) =
        piece.split_at(piece.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
    if !lines.is_empty() {
        print(lines);
        waiting.take().into_iter().flatten().for_each(Event::print);
    }
    if !rest.is_empty() {
        print(rest);
        waiting.get_or_insert_default();
    }
}

/// Ends the agent's last line, if something waits for that.
pub fn finish() {
    if lock(&WAITING).as_ref().is_some_and(|waiting| !waiting.is_empty()) {
        pass_on(b"\n");
    }
}

/// A failure means that the keeper has gone, and whoever recovers its run stops this process.
fn print(bytes: &[u8]) {
    let mut out = io::stdout().lock();
    let _ = out.write_all(bytes).and_then(|()| out.flush());
}
