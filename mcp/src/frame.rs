//! Reading one line from a client in bounded memory, however long it is.

use std::io::{self, BufRead};

use ops::board::{JsonShape, limits};
use serde_json::Value;

const OUTER_BYTES: usize = 4096;

/// One line. Its outermost level is kept apart, which keeps the id of a message that cannot be read:
/// without that, its client would wait for ever for the refusal.
#[derive(Default)]
pub struct Frame {
    bytes: Vec<u8>,
    length: usize,
    shape: JsonShape,
    /// The message with everything nested left out.
    outer: Vec<u8>,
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
            let before = self.shape.depth;
            self.shape.push(byte);
            if before.min(self.shape.depth) <= 1 && self.outer.len() < OUTER_BYTES {
                self.outer.push(byte);
            }
        }
    }

    /// Its text, if that is within the limits.
    pub fn text(&self) -> ops::board::Result<&[u8]> {
        limits::MCP_MESSAGE.check(self.length)?;
        limits::MCP_VALUES.check(self.shape.values).map(|()| self.bytes.as_slice())
    }

    pub fn id(&self) -> Option<Value> {
        serde_json::from_slice::<Value>(&self.outer).ok()?.get("id").cloned()
    }
}
