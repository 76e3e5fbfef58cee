//! How a run's log lies on disk.
//!
//! It is a folder of segments. `N.log` holds the output from byte `N` of the stream, unchanged, so a
//! gap between two segments is exactly what was cut. `N.times` holds pairs of little-endian 64-bit
//! numbers: an offset in the stream, and the Unix time in milliseconds at which it was read. Bit 62 of the time is
//! set for stdout, and bit 61 for stderr. A log of 0.1.0 has neither.

use std::fs::{DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(crate) const MARK_BYTES: u64 = 16;

/// A stretch of the stream that has been kept.
pub(crate) struct Segment {
    pub start: u64,
    pub end: u64,
    pub content: Content,
}

pub(crate) enum Content {
    File(File),
    Held(Vec<u8>),
}

impl Segment {
    /// The bytes between two offsets in the stream.
    pub fn read(&self, from: u64, until: u64) -> io::Result<Vec<u8>> {
        let (skipped, length) = (from - self.start, (until - from) as usize);
        match &self.content {
            Content::File(file) => {
                let mut bytes = vec![0; length];
                file.read_exact_at(&mut bytes, skipped).map(|()| bytes)
            }
            Content::Held(bytes) => Ok(bytes[skipped as usize..][..length].to_vec()),
        }
    }
}

/// How much output there has been.
pub(crate) fn size(segments: &[Segment]) -> u64 {
    segments.last().map_or(0, |last| last.end)
}

/// When the stream had reached an offset.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    pub offset: u64,
    pub at: i64,
    pub stream: Option<Stream>,
}

/// Which of a worker's outputs some bytes came from. Drover's own notes count as stderr.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

impl Stream {
    const fn bit(self) -> i64 {
        match self {
            Self::Stdout => 1 << 62,
            Self::Stderr => 1 << 61,
        }
    }
}

impl Mark {
    pub fn decode(offset: u64, stamp: i64) -> Self {
        let stream = [Stream::Stdout, Stream::Stderr]
            .into_iter()
            .find(|stream| stamp > 0 && stamp & stream.bit() != 0);
        Self { offset, at: stamp & !stream.map_or(0, Stream::bit), stream }
    }

    /// Its time and its stream, as they are stored.
    pub fn stamp(self) -> i64 {
        self.at.max(0) | self.stream.map_or(0, Stream::bit)
    }
}

pub(crate) fn output_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start}.log"))
}

pub(crate) fn times_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start}.times"))
}

/// The segments in `folder`, in order. They are opened together, since a busy writer soon deletes them.
pub(crate) fn open(folder: &Path) -> io::Result<Vec<Segment>> {
    let mut listed = starts(folder)?;
    loop {
        let mut opened = Vec::new();
        for &start in &listed {
            if let Some(file) = crate::open_if_there(&output_path(folder, start))? {
                opened.push(Segment {
                    start,
                    end: start + file.metadata()?.len(),
                    content: Content::File(file),
                });
            }
        }
        // If the latest has gone, the log's end is in segments that were made since.
        let has_latest = opened.last().map(|last| &last.start) == listed.last();
        if has_latest || std::mem::replace(&mut listed, starts(folder)?) == listed {
            return Ok(opened);
        }
    }
}

/// Drops the segments before the last gap.
pub(crate) fn keep_unbroken_end(segments: &mut Vec<Segment>) {
    let gap = segments.windows(2).rposition(|pair| pair[0].end < pair[1].start);
    segments.drain(..gap.map_or(0, |before| before + 1));
}

/// Where each segment in `folder` starts, in order. A run that wrote nothing has no folder.
fn starts(folder: &Path) -> io::Result<Vec<u64>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let start = |entry: DirEntry| entry.file_name().to_str()?.strip_suffix(".log")?.parse().ok();
    let mut starts: Vec<u64> = entries.flatten().filter_map(start).collect();
    starts.sort();
    Ok(starts)
}

pub(crate) fn marks(folder: &Path, start: u64) -> io::Result<Vec<Mark>> {
    let mut bytes = Vec::new();
    if let Some(mut file) = crate::open_if_there(&times_path(folder, start))? {
        file.read_to_end(&mut bytes)?;
    }
    let numbers = bytes.as_chunks::<8>().0;
    let mark = |&[offset, at]: &[_; 2]| Mark::decode(u64::from_le_bytes(offset), i64::from_le_bytes(at));
    Ok(numbers.as_chunks().0.iter().map(mark).collect())
}

/// When the first output in a run's log was read, in milliseconds since the Unix epoch.
pub fn began_at(folder: &Path) -> Option<i64> {
    Some(marks(folder, 0).ok()?.first()?.at)
}
