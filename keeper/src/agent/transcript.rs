//! An agent's stream, cut into lines of bounded length and told in words.

use std::mem::Discriminant;

use board::text;
use profiles::agent::{ParsedEvent, SpendScope, TranscriptEntry};
use serde_json::Value;

/// A longer line is not read as an event.
pub const LONGEST_LINE: usize = 4 << 20;
/// Nor is one with more values than this, since a parsed value takes many times the room of its text.
pub const MOST_VALUES: usize = 50_000;
/// What is kept of one that is too long.
const PREVIEW_BYTES: usize = 200;
/// What is shown of a tool's input or output.
const TOOL_BYTES: usize = 200;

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

/// Lays out entries, so that fragments run on and all else has lines of its own.
#[derive(Default)]
pub struct Transcript {
    /// It leaves out reasoning and usage.
    is_an_outline: bool,
    /// The kind of the fragments that have left a line unfinished.
    mid_line: Option<Discriminant<TranscriptEntry>>,
    /// Some agents repeat a call while it runs.
    last_call: Option<(String, String)>,
}

impl Transcript {
    /// One for the next attempt's brief.
    pub fn outline() -> Self {
        Self { is_an_outline: true, ..Self::default() }
    }

    /// What to print next for an event.
    pub fn event(&mut self, meaning: &ParsedEvent) -> String {
        let has_a_note = meaning.shown().is_some();
        let entries = meaning
            .entries
            .iter()
            .filter(|entry| !(has_a_note && matches!(entry, TranscriptEntry::Usage { .. })));
        entries.map(|entry| self.entry(entry)).collect()
    }

    fn entry(&mut self, entry: &TranscriptEntry) -> String {
        match entry {
            TranscriptEntry::Reasoning { .. } | TranscriptEntry::Usage { .. } if self.is_an_outline => {
                String::new()
            }
            TranscriptEntry::Message { text, .. } | TranscriptEntry::Note { text, .. } => {
                self.text(entry, "", text)
            }
            TranscriptEntry::Reasoning { text, .. } => self.text(entry, "~ ", text),
            TranscriptEntry::ToolCall { id, name, input } => {
                let line = format!("> {} {}", text::line(name, TOOL_BYTES), text::line(input, TOOL_BYTES));
                let before = std::mem::replace(&mut self.last_call, id.clone().map(|id| (id, line.clone())));
                if before.is_some() && before == self.last_call { String::new() } else { self.line(&line) }
            }
            TranscriptEntry::ToolResult { output, failed: false, .. } if output.trim().is_empty() => {
                String::new()
            }
            TranscriptEntry::ToolResult { output, failed, .. } => {
                self.line(&format!("  {}{}", if *failed { "! " } else { "" }, text::line(output, TOOL_BYTES)))
            }
            TranscriptEntry::Usage { spent, covers: SpendScope::Step } => self.line(&format!("[{spent}]")),
            TranscriptEntry::Usage { spent, covers: SpendScope::Launch } => {
                self.line(&format!("[since this start: {spent}]"))
            }
            TranscriptEntry::Usage { spent, covers: SpendScope::Conversation } => {
                self.line(&format!("[in this conversation: {spent}]"))
            }
        }
    }

    fn text(&mut self, entry: &TranscriptEntry, mark: &str, text: &str) -> String {
        if text.is_empty() {
            return String::new();
        }
        let kind = Some(std::mem::discriminant(entry)).filter(|_| entry.fragment().is_some());
        let runs_on = kind.is_some() && self.mid_line == kind;
        let mut told = if runs_on { String::new() } else { format!("{}{mark}", self.end()) };
        let text = if kind.is_some() { text.to_owned() } else { format!("{}\n", text.trim_end()) };
        let lines: Vec<_> = text.split_inclusive('\n').map(text::printable).collect();
        told += &lines.join(mark);
        self.mid_line = kind.filter(|_| !text.ends_with('\n'));
        told
    }

    /// What to print next for other text.
    pub fn line(&mut self, line: &str) -> String {
        format!("{}{}\n", self.end(), text::printable(line.trim_end()))
    }

    /// What finishes the line that is under way.
    pub fn end(&mut self) -> &'static str {
        if self.mid_line.take().is_some() { "\n" } else { "" }
    }
}
