//! A log's lines as JSON.

use std::io::{self, Write};

use ops::board::{TaskId, Time};

use crate::print::output::Output;

/// With `--json`, a longer line comes in pieces.
const LONGEST_PIECE: usize = 64 * 1024;

/// Prints a line that starts with its time as `{"at": …, "text": …}`.
pub fn json_line(out: &mut Output, line: &[u8], task: Option<TaskId>) -> io::Result<()> {
    let line = String::from_utf8_lossy(line);
    let timed = line
        .split_once(' ')
        .filter(|(at, _)| at.ends_with('Z'))
        .and_then(|(at, text)| Some((at.parse::<Time>().ok()?, text)));
    let (at, text) = timed.map_or((None, &*line), |(at, text)| (Some(at), text));
    let mut value = serde_json::json!({ "at": at, "text": text.strip_suffix('\n').unwrap_or(text) });
    task.into_iter().for_each(|task| value["task"] = task.0.into());
    out.value(&value).map_err(io::Error::other)
}

/// Turns timestamped output into JSON, a line at a time.
pub struct JsonLines<'a> {
    pub out: &'a mut Output,
    pub pending: &'a mut Vec<u8>,
    /// Whose lines they are, among those of several tasks.
    pub task: Option<TaskId>,
}

impl JsonLines<'_> {
    pub fn emit(&mut self) -> io::Result<()> {
        let line = std::mem::take(self.pending);
        if line.is_empty() { Ok(()) } else { json_line(self.out, &line, self.task) }
    }
}

impl Write for JsonLines<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for &byte in bytes {
            // A long line is split between characters, unless it is not text at all.
            let continues_a_character = byte & 0xc0 == 0x80;
            if self.pending.len() >= LONGEST_PIECE + if continues_a_character { 3 } else { 0 } {
                self.emit()?;
            }
            self.pending.push(byte);
            if byte == b'\n' {
                self.emit()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.raw().flush()
    }
}
