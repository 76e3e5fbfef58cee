//! The end of a stream as a terminal would have shown it, in bounded memory.

use terminal::Screen;

/// The screen is trimmed after this much output, so that it never holds much more than is wanted.
const STEP: usize = 1024;

/// The last of what was pushed.
pub struct Tail {
    /// There is none until there is output, so that a silent worker's keeper stays small.
    screen: Option<Box<Screen>>,
    /// The start of a character, whose rest is yet to come.
    unfinished: Vec<u8>,
    untrimmed: usize,
    most: usize,
    cut: bool,
}

impl Tail {
    pub fn new(most: usize) -> Self {
        Self { screen: None, unfinished: Vec::new(), untrimmed: 0, most, cut: false }
    }

    pub fn push(&mut self, piece: &[u8]) {
        let mut bytes = [&self.unfinished, piece].concat();
        self.unfinished = bytes.split_off(bytes.len() - torn_end(&bytes));
        let text = String::from_utf8_lossy(&bytes);
        // Most output is plain lines. Where enough of those come last, nothing before them can show.
        let before_the_end = &text[..text.floor_char_boundary(text.len().saturating_sub(self.most + 1))];
        let mut rest = match before_the_end.rfind('\n').map(|at| &text[at + 1..]) {
            Some(end) if !end.contains(terminal::is_a_control) => {
                (self.screen, self.cut) = (None, true);
                end
            }
            Some(_) | None => &text,
        };
        while !rest.is_empty() {
            let (step, later) = rest.split_at(rest.floor_char_boundary(STEP));
            let screen = self.screen.get_or_insert_default();
            screen.write(step);
            (rest, self.untrimmed) = (later, self.untrimmed + step.len());
            if self.untrimmed >= STEP {
                self.cut |= screen.keep_last(self.most);
                self.untrimmed = 0;
            }
        }
    }

    /// At most `most` bytes, trimmed. If its start was cut, it starts with `…`.
    ///
    /// Mask it again: a secret is whole here even if an escape code parted it in the stream.
    pub fn text(&self) -> String {
        let shown = self.screen.as_ref().map(|screen| screen.text()).unwrap_or_default()
            + &String::from_utf8_lossy(&self.unfinished);
        let start = shown.ceil_char_boundary(shown.len().saturating_sub(self.most));
        let text = shown[start..].trim_end().trim_start_matches('\n');
        if (self.cut || start > 0) && !text.is_empty() { format!("…{text}") } else { text.to_owned() }
    }
}

/// How many of the first `bytes` are the rest of a character that was cut.
pub(crate) fn torn_start(bytes: &[u8]) -> usize {
    bytes.iter().take(3).take_while(|&&byte| byte & 0xc0 == 0x80).count()
}

/// How many of the last `bytes` are the start of a character that was cut.
pub(crate) fn torn_end(bytes: &[u8]) -> usize {
    let last =
        bytes[bytes.len().saturating_sub(3)..].utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
    if str::from_utf8(last).is_err_and(|error| error.error_len().is_none()) { last.len() } else { 0 }
}
