//! A bounded piece of a run's output, found by its offset, whatever the log's size.

use std::io;

use crate::{
    Source,
    segments::{self, Segment},
};

/// The bytes from `from` up to `next`, as text.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excerpt {
    pub text: String,
    pub from: u64,
    pub next: u64,
    /// How much the run has written.
    pub size: u64,
    /// How many of the bytes asked for, just before `from`, are no longer kept.
    pub cut: u64,
    /// Where the last whole line ends.
    lines_end: u64,
}

impl Excerpt {
    /// Reads at most `limit` bytes from `from`, or else the last ones. It never spans a gap, and
    /// leaves a character that is not whole for the next read, unless it ends a log that is not `growing`.
    pub fn read(source: &Source, from: Option<u64>, limit: u64, growing: bool) -> io::Result<Self> {
        let Bytes { mut bytes, from: mut start, size, cut } = match from {
            Some(from) => Bytes::from(source, from, limit)?,
            None => Bytes::before(source, u64::MAX, limit)?,
        };
        let mut next = start + bytes.len() as u64;
        let may_go_on = if next == size { growing } else { bytes.len() as u64 == limit };
        if start > 0 && (from.is_none() || cut > 0) {
            let torn = crate::tail::torn_start(&bytes);
            bytes.drain(..torn);
            start += torn as u64;
        }
        if may_go_on {
            let torn = crate::tail::torn_end(&bytes);
            bytes.truncate(bytes.len() - torn);
            next -= torn as u64;
        }
        let lines_end = start + bytes.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end as u64 + 1);
        Ok(Self {
            text: String::from_utf8_lossy(&bytes).into_owned(),
            from: start,
            next,
            size,
            cut,
            lines_end,
        })
    }

    /// Leaves a line that is not whole for the next read.
    pub fn whole_lines(mut self) -> Self {
        self.text.truncate(self.text.rfind('\n').map_or(0, |end| end + 1));
        Self { next: self.lines_end, ..self }
    }
}

/// A stretch of a log that spans no gap.
pub(crate) struct Bytes {
    pub bytes: Vec<u8>,
    pub from: u64,
    pub size: u64,
    /// How many of the bytes asked for, just before `from`, are no longer kept.
    pub cut: u64,
}

impl Bytes {
    /// At most `limit`, from `from` or from the end of the gap that it lies in.
    pub fn from(source: &Source, from: u64, limit: u64) -> io::Result<Self> {
        let segments = source.segments()?;
        Self::read(segments::size(&segments), segments, from, limit)
    }

    /// At most `limit`, up to `end` or up to the start of the gap that it lies in.
    pub fn before(source: &Source, end: u64, limit: u64) -> io::Result<Self> {
        let mut segments = source.segments()?;
        let size = segments::size(&segments);
        segments.retain(|segment| segment.start < end);
        let end = segments::size(&segments).min(end);
        segments::keep_unbroken_end(&mut segments);
        let from = end.saturating_sub(limit);
        let kept = end - segments.first().map_or(end, |first| first.start.max(from));
        Self::read(size, segments, from, kept)
    }

    fn read(size: u64, mut segments: Vec<Segment>, from: u64, limit: u64) -> io::Result<Self> {
        let wanted = from.min(size);
        segments.retain(|segment| segment.end > wanted);
        let from = segments.first().map_or(wanted, |first| first.start.max(wanted));
        let mut bytes = Vec::new();
        for segment in &segments {
            let next = from + bytes.len() as u64;
            if segment.start > next || bytes.len() as u64 == limit {
                break;
            }
            bytes.extend(segment.read(next, segment.end.min(from.saturating_add(limit)))?);
        }
        Ok(Self { bytes, from, size, cut: from - wanted })
    }
}
