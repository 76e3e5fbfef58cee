//! A bounded piece of a run's output as a terminal would have shown it.
//!
//! A piece is made of whole lines, so that no escape code is cut. Output that overwrites itself shows little, so a piece
//! reaches further until it has something to show.

use std::io;

use terminal::{Screen, Span, Style};

use crate::excerpt::Bytes;
use crate::{Secrets, Source};

/// About how much a piece shows, and the most output that it is made from.
const USUAL: u64 = 64 << 10;
const MOST: u64 = 1 << 20;

/// Where a piece lies.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    From(u64),
    Before(u64),
    End,
}

/// What the output from `from` up to `next` shows.
pub struct Shown {
    pub spans: Vec<Span>,
    pub from: u64,
    pub next: u64,
    /// How much the run has written.
    pub size: u64,
    /// How many bytes just before `from` are no longer kept.
    pub cut: u64,
    /// It reaches the end of the output, so reading again from `from` may show more, or its lines changed.
    pub open: bool,
}

impl Shown {
    pub fn read(source: &Source, place: Place, growing: bool, secrets: &Secrets) -> io::Result<Self> {
        let mut reach = USUAL;
        loop {
            let (Bytes { bytes, from, size, cut }, open, has_all) = whole_lines(source, place, reach)?;
            let torn = if open && growing {
                crate::tail::torn_end(&bytes)
            } else if !open && redraw_in(&Bytes::from(source, from + bytes.len() as u64, 2)?.bytes) == Some(0)
            {
                // The next piece draws this one's last line again.
                bytes.len() - memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1)
            } else {
                0
            };
            let spans = Screen::of(&String::from_utf8_lossy(&bytes[..bytes.len() - torn])).spans();
            let length = spans.iter().map(|span| span.text.len() as u64).sum::<u64>();
            if has_all || reach >= MOST || length >= USUAL / 8 {
                let next = from + bytes.len() as u64;
                return Ok(Self { spans: masked(spans, secrets), from, next, size, cut, open });
            }
            reach *= 4;
        }
    }
}

/// Also says whether they reach the end of the output, and whether reaching further would find no more.
fn whole_lines(source: &Source, place: Place, reach: u64) -> io::Result<(Bytes, bool, bool)> {
    let mut read = match place {
        Place::From(from) => Bytes::from(source, from, reach)?,
        Place::Before(end) => Bytes::before(source, end, reach)?,
        Place::End => Bytes::before(source, u64::MAX, reach)?,
    };
    let (open, has_all) =
        (read.from + read.bytes.len() as u64 == read.size, (read.bytes.len() as u64) < reach);
    let is_forwards = matches!(place, Place::From(_));
    if is_forwards && !has_all && !open {
        read.bytes.truncate(last_break(&read.bytes));
    }
    // What follows a gap begins anywhere.
    if read.cut > 0 || (!is_forwards && read.from > 0) {
        // A line that is redrawn for longer than a piece reaches is shown from one of its later drawings.
        let torn = first_break(&read.bytes);
        let torn = redraw_in(&read.bytes[..torn]).filter(|_| reach >= MOST).unwrap_or(torn);
        read.bytes.drain(..torn);
        read.from += torn as u64;
        read.cut += if read.cut > 0 { torn as u64 } else { 0 };
    }
    Ok((read, open, has_all))
}

/// The first carriage return that is not part of a line's end.
fn redraw_in(bytes: &[u8]) -> Option<usize> {
    bytes.windows(2).position(|pair| pair[0] == b'\r' && !b"\r\n".contains(&pair[1]))
}

/// Where the first whole line starts. Within one huge line, it is the first place that is outside any escape code.
fn first_break(bytes: &[u8]) -> usize {
    let after_a_line = memchr::memchr(b'\n', bytes).map(|at| at + 1).filter(|&at| at < bytes.len());
    let at_a_code = || memchr::memchr(0x1b, bytes).filter(|&at| at < 64);
    after_a_line
        .or_else(|| redraw_in(bytes))
        .or_else(at_a_code)
        .unwrap_or_else(|| crate::tail::torn_start(bytes))
}

/// Likewise, where the last whole line ends.
fn last_break(bytes: &[u8]) -> usize {
    let at = |byte| memchr::memrchr(byte, bytes).filter(|&at| at > 0);
    let after_a_line = memchr::memrchr(b'\n', bytes).map(|at| at + 1);
    after_a_line
        .or_else(|| at(b'\r'))
        .or_else(|| at(0x1b))
        .unwrap_or(bytes.len() - crate::tail::torn_end(bytes))
}

/// The log was masked as it was written, but a secret that `grep` coloured a part of is whole only now.
fn masked(spans: Vec<Span>, secrets: &Secrets) -> Vec<Span> {
    let text: String = spans.iter().map(|span| span.text.as_str()).collect();
    let safe = secrets.mask(&text);
    if safe == text { spans } else { vec![Span { text: safe, style: Style::default() }] }
}
