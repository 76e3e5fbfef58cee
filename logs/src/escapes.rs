//! What the start of a text may stand for, if it was written for a URL or a JSON string.
//!
//! Tools disagree on which characters need escaping, so no list of whole spellings could be complete.

/// A quote within a string within a string within a string has this many.
const MOST_BACKSLASHES: usize = 7;

/// Whether `byte` may stand for something other than itself.
pub(crate) fn begins_escape(byte: u8) -> bool {
    matches!(byte, b'%' | b'\\' | b'+' | b'\r')
}

/// Gives `each` every meaning of the start of `text`, with the length that it takes up there. Returns whether
/// more text could add another.
pub(crate) fn readings(text: &[u8], mut each: impl FnMut(&[u8], usize)) -> bool {
    let mut reader = Reader { text, at: 0, ran_out: false };
    let Some(first) = reader.next() else { return true };
    each(&[first], 1);
    match first {
        b'+' => each(b" ", 1),
        b'\r' if reader.next() == Some(b'\n') => each(b"\n", 2),
        b'%' => _ = reader.after_percent(each),
        b'\\' => _ = reader.after_backslash(each),
        _ => {}
    }
    reader.ran_out
}

struct Reader<'a> {
    text: &'a [u8],
    at: usize,
    ran_out: bool,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<u8> {
        let byte = self.text.get(self.at).copied();
        (self.at, self.ran_out) = (self.at + 1, byte.is_none());
        byte
    }

    fn hex(&mut self, digits: usize) -> Option<u16> {
        (0..digits).try_fold(0, |number, _| Some(number << 4 | char::from(self.next()?).to_digit(16)? as u16))
    }

    fn after_percent(&mut self, mut each: impl FnMut(&[u8], usize)) -> Option<()> {
        let byte = self.hex(2)? as u8;
        each(&[byte], self.at);
        // A URL in another's query is encoded twice.
        if byte == b'%' {
            each(&[self.hex(2)? as u8], self.at);
        }
        Some(())
    }

    /// JSON within a JSON string, as an agent's events have it, doubles each backslash.
    fn after_backslash(&mut self, mut each: impl FnMut(&[u8], usize)) -> Option<()> {
        let letter = loop {
            let byte = self.next()?;
            if byte != b'\\' {
                break byte;
            }
            if self.at.is_power_of_two() {
                each(b"\\", self.at);
            }
            if self.at > MOST_BACKSLASHES {
                return None;
            }
        };
        let meant = match letter {
            b'"' | b'\'' | b'/' => char::from(letter),
            b'b' => '\u{8}',
            b'f' => '\u{c}',
            b'n' => '\n',
            b'r' => '\r',
            b't' => '\t',
            b'u' => self.code_point(self.at)?,
            _ => return None,
        };
        each(meant.encode_utf8(&mut [0; 4]).as_bytes(), self.at);
        Some(())
    }

    /// The digits after `\u`, which takes up `opening` bytes. A surrogate's partner opens in the same way.
    fn code_point(&mut self, opening: usize) -> Option<char> {
        let first = self.hex(4)?;
        char::from_u32(first.into()).or_else(|| {
            let text = self.text;
            text[..opening].iter().try_for_each(|&byte| (self.next()? == byte).then_some(()))?;
            char::decode_utf16([first, self.hex(4)?]).next()?.ok()
        })
    }
}
