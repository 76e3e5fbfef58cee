//! A run's log as a transcript, a bounded piece at a time.

use std::io;

use board::{Time, text};
use keeper::agent::{LONGEST_LINE, LineSplitter};
use logs::{Excerpt, Secrets};
use profiles::agent::{Agent, TranscriptEntry};
use schemars::JsonSchema;
use serde::Serialize;

use super::output::Log;

/// How much of the log a piece is made from, unless one line is longer.
const PIECE_BYTES: u64 = 256 << 10;
const LONGEST_TEXT: usize = 64 << 10;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Transcript")]
pub struct TranscriptPiece {
    pub entries: Vec<TranscriptEntry>,
    /// The `from` of the next piece. It is an offset in the run's log.
    pub next: u64,
    /// The size of that log.
    pub size: u64,
    /// The run may add more.
    pub live: bool,
    /// How many bytes before this piece were cut from the log.
    pub cut: u64,
    /// The host that has the whole log, if that is not this one.
    pub elsewhere: Option<String>,
}

impl TranscriptPiece {
    pub fn read(log: Log, from: u64, live: bool, agent: &Agent, secrets: &Secrets) -> io::Result<Self> {
        let mut excerpt = Excerpt::read(&log.source, Some(from), PIECE_BYTES, live)?;
        if !excerpt.text.contains('\n') && excerpt.next < excerpt.size {
            excerpt = Excerpt::read(&log.source, Some(from), LONGEST_LINE as u64 + 1, live)?;
        }
        let is_the_end = excerpt.size - excerpt.next < char::MAX_LEN_UTF8 as u64;
        let Excerpt { text, next, size, cut, .. } = match excerpt.text.contains('\n') {
            _ if is_the_end && !live => excerpt,
            false if !is_the_end => excerpt,
            true | false => excerpt.whole_lines(),
        };
        let mut entries = Vec::new();
        LineSplitter::default().push(text.as_bytes(), true, |line| {
            match line.event().filter(|_| agent.has_events()) {
                Some(event) => agent
                    .interpret(&event, Time::now(), None)
                    .into_iter()
                    .flat_map(|it| it.entries)
                    .for_each(|entry| add(&mut entries, entry)),
                None => add(&mut entries, TranscriptEntry::Note { text: line.as_text(), fragment: false }),
            }
        });
        for text in entries.iter_mut().flat_map(TranscriptEntry::texts_mut) {
            *text = text::clip(&secrets.mask(&text::shown(text)), LONGEST_TEXT).into_owned();
        }
        Ok(Self { entries, next, size, live, cut, elsewhere: log.elsewhere })
    }
}

/// Joins fragments, and leaves out what says nothing new.
fn add(entries: &mut Vec<TranscriptEntry>, entry: TranscriptEntry) {
    let same_kind =
        entries.last_mut().filter(|last| std::mem::discriminant(*last) == std::mem::discriminant(&entry));
    match (same_kind, entry.fragment()) {
        (_, Some("")) => {}
        (Some(last), Some(more))
            if last.fragment().is_some_and(|text| text.len() + more.len() <= LONGEST_TEXT) =>
        {
            last.texts_mut().into_iter().for_each(|text| text.push_str(more));
        }
        (Some(last @ TranscriptEntry::ToolCall { id: Some(_), .. }), _) if *last == entry => {}
        (Some(_) | None, _) => entries.push(entry),
    }
}
