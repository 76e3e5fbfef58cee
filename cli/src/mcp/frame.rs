//! Reading one line from a client in bounded memory, however long it is.

use std::io::{self, BufRead};

use board::limits;
use serde_json::Value;

const OUTLINE_BYTES: usize = 4096;

/// One line. Its outline is the message with everything nested left out, which keeps the id of a
/// message that cannot be read: without that, its client would wait for ever for the refusal.
#[derive(Default)]
pub struct Frame {
    bytes: Vec<u8>,
    length: usize,
    /// Parsed, a value takes many times the room of its text, so these are counted too.
    values: usize,
    outline: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Frame {
    /// The next line, or `None` at the end of the input.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        let mut frame = Self::default();
        loop {
            let chunk = match input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                chunk => chunk?,
            };
            if chunk.is_empty() {
                return Ok((frame.length > 0).then_some(frame));
            }
            let end = chunk.iter().position(|&byte| byte == b'\n');
            let used = end.map_or(chunk.len(), |end| end + 1);
            frame.push(&chunk[..end.unwrap_or(used)]);
            input.consume(used);
            if end.is_some() {
                return Ok(Some(frame));
            }
        }
    }

    fn push(&mut self, part: &[u8]) {
        self.length = self.length.saturating_add(part.len());
        if self.length <= limits::MCP_MESSAGE.most {
            self.bytes.extend(part);
        }
        for &byte in part {
            let before = self.depth;
            match (self.in_string, byte) {
                (true, _) if self.escaped => self.escaped = false,
                (true, b'\\') => self.escaped = true,
                (_, b'"') => self.in_string = !self.in_string,
                (false, b'{' | b'[') => (self.depth, self.values) = (self.depth + 1, self.values + 1),
                (false, b'}' | b']') => self.depth = self.depth.saturating_sub(1),
                (false, b',') => self.values += 1,
                _ => {}
            }
            if before.min(self.depth) <= 1 && self.outline.len() < OUTLINE_BYTES {
                self.outline.push(byte);
            }
        }
    }

    /// Its text, if that is within the limits.
    pub fn text(&self) -> board::Result<&[u8]> {
        limits::MCP_MESSAGE.check(self.length)?;
        limits::MCP_VALUES.check(self.values).map(|()| self.bytes.as_slice())
    }

    pub fn id(&self) -> Option<Value> {
        serde_json::from_slice::<Value>(&self.outline).ok()?.get("id").cloned()
    }
}
