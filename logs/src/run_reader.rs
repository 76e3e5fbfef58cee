//! Reading a run's output, while it is still being written or afterwards.

use std::io::{self, Write};
use std::ops::Range;

use crate::segments::{self, Mark, Segment, Stream};
use crate::{Source, Window};

const CHUNK: u64 = 64 * 1024;

/// A place in a run's output.
#[derive(Debug)]
pub struct RunReader {
    source: Source,
    offset: u64,
    timestamps: bool,
    at_line_start: bool,
    only: Option<Stream>,
    /// How many bytes it has found to be cut. With one stream, no line in the output says so.
    pub cut: u64,
    /// It has copied output that does not say which stream it came from.
    pub mixed: bool,
}

impl RunReader {
    /// A reader at the start of `window`, which puts the time before each line if `timestamps`.
    pub fn open(source: Source, window: Window, timestamps: bool) -> io::Result<Self> {
        Self::of_stream(source, window, timestamps, None)
    }

    /// As `open`, perhaps for `only` one stream.
    pub fn of_stream(
        source: Source,
        window: Window,
        timestamps: bool,
        only: Option<Stream>,
    ) -> io::Result<Self> {
        let mut reader =
            Self { source, offset: 0, timestamps, at_line_start: true, only, cut: 0, mixed: false };
        let segments = reader.source.segments()?;
        if let Some(lines) = window.last_lines {
            reader.offset = reader.start_of_last(lines, &segments)?;
        }
        if let Some(since) = window.since {
            reader.offset = reader.offset.max(reader.first_since(since, &segments)?);
        }
        Ok(reader)
    }

    /// Goes on in a newer state of the same log.
    pub fn renew(&mut self, source: Source) {
        self.source = source;
    }

    /// If only the log's end is at hand: passes over the wanted bytes that came before it, and counts them.
    pub fn skip_missing(&mut self) -> u64 {
        let Source::End(end) = &self.source else { return 0 };
        let missing = end.from.saturating_sub(self.offset);
        self.offset += missing;
        missing
    }

    /// Copies whatever is new to `out`, with a line of its own wherever output was cut.
    pub fn copy_to(&mut self, out: &mut impl Write) -> io::Result<()> {
        let mut opened = Vec::new();
        // The times too are taken before anything is written, since `out` may be slow.
        for segment in self.source.segments()? {
            let wanted = (self.timestamps || self.only.is_some()) && self.offset < segment.end;
            let marks = if wanted { self.source.marks(&segment)? } else { Vec::new() };
            opened.push((segment, marks));
        }
        for (segment, marks) in opened {
            if segment.start > self.offset && self.only.is_some() {
                self.cut += segment.start - std::mem::replace(&mut self.offset, segment.start);
            } else if segment.start > self.offset {
                let fresh_line = if self.at_line_start { "" } else { "\n" };
                let cut = segment.start - self.offset;
                writeln!(
                    out,
                    "{fresh_line}[drover: {cut} bytes were cut here, by the log's size limit or a full disk]"
                )?;
                (self.offset, self.at_line_start) = (segment.start, true);
            }
            for (stretch, stream) in self.stretches(&segment, &marks) {
                self.offset = self.offset.max(stretch.start);
                while self.offset < stretch.end {
                    self.mixed |= self.only.is_some() && stream.is_none();
                    let chunk = segment.read(self.offset, stretch.end.min(self.offset + CHUNK))?;
                    self.emit(&chunk, &marks, out)?;
                }
            }
            self.offset = self.offset.max(segment.end);
        }
        out.flush()
    }

    /// The parts of `segment` that are wanted, each with its stream if that is known.
    fn stretches(&self, segment: &Segment, marks: &[Mark]) -> Vec<(Range<u64>, Option<Stream>)> {
        let turns = marks.chunk_by(|a, b| a.stream == b.stream).filter(|_| self.only.is_some());
        let mut starts = vec![(segment.start, None)];
        starts.extend(turns.map(|turn| (turn[0].offset.clamp(segment.start, segment.end), turn[0].stream)));
        let ends = starts.iter().skip(1).map(|(start, _)| *start).chain([segment.end]);
        let all = starts.iter().zip(ends).map(|(&(start, stream), end)| (start..end, stream));
        all.filter(|(range, stream)| !range.is_empty() && (stream.is_none() || *stream == self.only))
            .collect()
    }

    fn emit(&mut self, chunk: &[u8], marks: &[Mark], out: &mut impl Write) -> io::Result<()> {
        for piece in chunk.split_inclusive(|&byte| self.timestamps && byte == b'\n') {
            if self.timestamps && self.at_line_start {
                let mark = marks[..marks.partition_point(|mark| mark.offset <= self.offset)].last();
                let at =
                    jiff::Timestamp::from_millisecond(mark.map_or(0, |mark| mark.at)).unwrap_or_default();
                write!(out, "{at:.3} ")?;
            }
            out.write_all(piece)?;
            self.offset += piece.len() as u64;
            self.at_line_start = piece.ends_with(b"\n");
        }
        Ok(())
    }

    fn start_of_last(&self, mut lines: usize, segments: &[Segment]) -> io::Result<u64> {
        if lines == 0 {
            return Ok(segments::size(segments));
        }
        let mut end = None;
        for segment in segments.iter().rev() {
            let marks = if self.only.is_some() { self.source.marks(segment)? } else { Vec::new() };
            for (stretch, _) in self.stretches(segment, &marks).into_iter().rev() {
                let (end, mut until) = (*end.get_or_insert(stretch.end), stretch.end);
                while until > stretch.start {
                    let from = until.saturating_sub(CHUNK).max(stretch.start);
                    for newline in memchr::memrchr_iter(b'\n', &segment.read(from, until)?) {
                        let line_start = from + newline as u64 + 1;
                        lines -= usize::from(line_start < end);
                        if lines == 0 {
                            return Ok(line_start);
                        }
                    }
                    until = from;
                }
            }
        }
        Ok(0)
    }

    fn first_since(&self, since: i64, segments: &[Segment]) -> io::Result<u64> {
        for segment in segments {
            if let Some(mark) = self.source.marks(segment)?.iter().find(|mark| mark.at >= since) {
                // What came before a log's end may be recent too.
                let all = matches!(&self.source, Source::End(end) if mark.offset == end.from);
                return Ok(if all { 0 } else { mark.offset });
            }
        }
        Ok(segments::size(segments))
    }
}
