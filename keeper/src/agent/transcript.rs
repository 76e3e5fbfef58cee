//! An agent's stream, cut into lines of bounded length and told in words.

use board::text;
use profiles::agent::ParsedEvent;
use serde_json::Value;

/// A longer line is not read as an event.
pub const LONGEST_LINE: usize = 4 << 20;
/// Nor is one with more values than this, since a parsed value takes many times the room of its text.
pub const MOST_VALUES: usize = 50_000;
/// What is kept of one that is too long.
const PREVIEW_BYTES: usize = 200;

/// One line of a stream, without its newline.
pub enum StreamLine<'a> {
    Whole(&'a [u8]),
    /// The start of one that was too long.
    Oversized(&'a [u8]),
}

impl StreamLine<'_> {
    /// The event that it holds, if it is a JSON object.
    pub fn event(&self) -> Option<Value> {
        let (Self::Whole(bytes), false) = (self, self.has_too_many_values()) else { return None };
        serde_json::from_str(&String::from_utf8_lossy(bytes)).ok().filter(Value::is_object)
    }

    /// Whether, as JSON, it has too many values to be parsed.
    pub fn has_too_many_values(&self) -> bool {
        let (Self::Whole(bytes) | Self::Oversized(bytes)) = self;
        bytes.len() > MOST_VALUES && board::JsonShape::of(bytes).values > MOST_VALUES
    }

    /// A line that is not an event, as it is shown.
    pub fn as_text(&self) -> String {
        match self {
            Self::Whole(bytes) => String::from_utf8_lossy(bytes).trim_end().to_owned(),
            Self::Oversized(start) => format!("{}…", String::from_utf8_lossy(start)),
        }
    }
}

/// Gathers a stream's pieces into lines.
#[derive(Default)]
pub struct LineSplitter {
    held: Vec<u8>,
    oversized: bool,
}

impl LineSplitter {
    /// Passes on each line that `piece` completes. After the `last` piece nothing is held.
    pub fn push(&mut self, piece: &[u8], last: bool, mut each: impl FnMut(StreamLine<'_>)) {
        for part in piece.split_inclusive(|&byte| byte == b'\n') {
            let ended = part.strip_suffix(b"\n");
            if !self.oversized {
                self.held.extend_from_slice(ended.unwrap_or(part));
            }
            if self.held.len() > LONGEST_LINE {
                (self.held, self.oversized) = (self.held[..PREVIEW_BYTES].to_vec(), true);
            }
            if ended.is_some() {
                self.end_line(&mut each);
            }
        }
        if last && !self.held.is_empty() {
            self.end_line(&mut each);
        }
    }

    /// Whether the line that is under way, if any, could still turn out to be an event.
    pub fn may_be_an_event(&self) -> bool {
        !self.oversized && self.held.trim_ascii_start().first().is_none_or(|&byte| byte == b'{')
    }

    fn end_line(&mut self, each: &mut impl FnMut(StreamLine<'_>)) {
        let Self { held, oversized } = std::mem::take(self);
        each(if oversized { StreamLine::Oversized(&held) } else { StreamLine::Whole(&held) });
    }
}

/// Lays out what events show, so that fragments run on and all else has lines of its own.
#[derive(Default)]
pub struct Transcript {
    mid_line: bool,
}

impl Transcript {
    /// What to print next for an event.
    pub fn event(&mut self, meaning: &ParsedEvent) -> String {
        match meaning.shown.as_deref() {
            None | Some("") => String::new(),
            Some(shown) if meaning.fragment => {
                self.mid_line = !shown.ends_with('\n');
                text::printable(shown).into_owned()
            }
            Some(shown) => self.line(shown),
        }
    }

    /// What to print next for other text.
    pub fn line(&mut self, line: &str) -> String {
        format!("{}{}\n", self.end(), text::printable(line.trim_end()))
    }

    /// What finishes the line that is under way.
    pub fn end(&mut self) -> &'static str {
        if std::mem::take(&mut self.mid_line) { "\n" } else { "" }
    }
}
