//! Writing a run's output within its size limit.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use crate::segments::{self, MARK_BYTES, Mark, Stream};

/// The first segment takes half of the limit. The other half is the latest of these.
const TAIL_SEGMENTS: usize = 4;

/// Output read within this many milliseconds of the last mark shares its time.
const MARK_EVERY: i64 = 10;

/// Keeps the start and the end of a run's output.
///
/// It never fails and never waits: what a full disk refuses is left out, and readers see the gap.
/// A worker must not be stopped by its log.
#[derive(Debug)]
pub struct RunWriter {
    folder: PathBuf,
    limit: u64,
    /// How much output there has been, kept or not.
    offset: u64,
    /// Where each segment on disk starts. `None` until there is output, so a silent run costs nothing.
    starts: Option<VecDeque<u64>>,
    current: Option<Current>,
}

#[derive(Debug)]
struct Current {
    output: File,
    times: File,
    /// What it may still take, marks included.
    room: u64,
    /// The offset that its next byte would have. It differs from the stream's after a failed write.
    next: u64,
    last_mark: Option<Mark>,
}

impl RunWriter {
    /// A writer that carries on after whatever `folder` already holds.
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit, offset: 0, starts: None, current: None }
    }

    /// Adds output that was read at `at`, in milliseconds since the Unix epoch.
    pub fn write(&mut self, mut bytes: &[u8], stream: Stream, at: i64) {
        while !bytes.is_empty() {
            let written = self.write_some(bytes, stream, at).unwrap_or(bytes.len());
            self.offset += written as u64;
            bytes = &bytes[written..];
        }
    }

    /// Leaves word of any output at the very end that could not be written.
    pub fn finish(mut self) {
        if self.starts.is_some() && self.current.as_ref().is_none_or(|current| current.next != self.offset) {
            let _ = self.begin_segment();
        }
    }

    fn write_some(&mut self, bytes: &[u8], stream: Stream, at: i64) -> io::Result<usize> {
        let has_room = |current: &Current| current.room > MARK_BYTES && current.next == self.offset;
        if !self.current.as_ref().is_some_and(has_room) {
            self.begin_segment()?;
        }
        let current = self.current.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let switches = current.last_mark.is_none_or(|last| last.stream != Some(stream));
        if switches || current.last_mark.is_some_and(|last| at.abs_diff(last.at) >= MARK_EVERY as u64) {
            let mark = Mark { offset: self.offset, at, stream: Some(stream) };
            let marked = current
                .times
                .write_all([mark.offset.to_le_bytes(), mark.stamp().to_le_bytes()].as_flattened());
            // The output matters more than its time, but must not pass for the other stream's.
            if switches && current.last_mark.is_some() {
                marked?;
            }
            current.last_mark = Some(mark);
            current.room -= MARK_BYTES;
        }
        let written = current.output.write(&bytes[..bytes.len().min(current.room as usize)])?;
        current.room -= written as u64;
        current.next += written as u64;
        if written == 0 { Err(io::ErrorKind::WriteZero.into()) } else { Ok(written) }
    }

    fn begin_segment(&mut self) -> io::Result<()> {
        if self.starts.is_none() {
            let earlier = segments::open(&self.folder).unwrap_or_default();
            self.offset += segments::size(&earlier);
            self.starts = Some(earlier.iter().map(|segment| segment.start).collect());
        }
        let (folder, starts) = (&self.folder, self.starts.get_or_insert_default());
        let remove = |start| {
            let _ = fs::remove_file(segments::output_path(folder, start));
            let _ = fs::remove_file(segments::times_path(folder, start));
        };
        // On a full disk, segments that got nothing must not push out those that hold something.
        let empty =
            self.current.take().and_then(|current| starts.pop_back_if(|start| *start == current.next));
        empty.into_iter().for_each(remove);
        while starts.len() > TAIL_SEGMENTS {
            starts.remove(1).into_iter().for_each(remove);
        }
        let room = if starts.is_empty() { self.limit / 2 } else { self.limit / 2 / TAIL_SEGMENTS as u64 };
        let output = crate::open_private(&segments::output_path(folder, self.offset))?;
        let times = crate::open_private(&segments::times_path(folder, self.offset))
            .inspect_err(|_| remove(self.offset))?;
        if starts.back() != Some(&self.offset) {
            starts.push_back(self.offset);
        }
        let room = room.max(2 * MARK_BYTES);
        self.current = Some(Current { output, times, room, next: self.offset, last_mark: None });
        Ok(())
    }
}
