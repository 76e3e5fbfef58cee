//! A bounded piece of a run's output, found by its offset, whatever the log's size.

use std::io;

use crate::Source;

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
        let mut segments = source.segments()?;
        let size = crate::segments::size(&segments);
        if from.is_none() {
            crate::segments::keep_unbroken_end(&mut segments);
        }
        let wanted = from.unwrap_or(size.saturating_sub(limit)).min(size);
        segments.retain(|segment| segment.end > wanted);
        let mut start = segments.first().map_or(size, |first| first.start.max(wanted));
        let (cut, mut next, mut bytes) = (start - wanted, start, Vec::new());
        for segment in &segments {
            if segment.start > next || bytes.len() as u64 == limit {
                break;
            }
            let until = segment.end.min(start.saturating_add(limit));
            bytes.extend(segment.read(next, until)?);
            next = until;
        }
        if start > 0 && (from.is_none() || cut > 0) {
            let torn = crate::tail::torn_start(&bytes);
            bytes.drain(..torn);
            start += torn as u64;
        }
        if (next == size && growing) || segments.iter().any(|it| (it.start..it.end).contains(&next)) {
            let last = bytes.utf8_chunks().last().map_or(&[][..], |chunk| chunk.invalid());
            let unfinished = str::from_utf8(last).is_err_and(|error| error.error_len().is_none());
            let torn = if unfinished { last.len() } else { 0 };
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
