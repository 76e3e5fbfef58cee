//! How a run's log lies on disk.
//!
//! It is a folder of segments. `N.log` holds the output from byte `N` of the stream, unchanged, so a
//! gap between two segments is exactly what was cut. `N.times` holds pairs of little-endian 64-bit
//! numbers: an offset in the stream, and the Unix time in milliseconds at which it was read.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub(crate) const MARK_BYTES: u64 = 16;

/// A stretch of the stream that is on disk.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Segment {
    pub start: u64,
    pub length: u64,
}

impl Segment {
    pub fn end(self) -> u64 {
        self.start + self.length
    }
}

/// When the stream had reached an offset.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Mark {
    pub offset: u64,
    pub at: i64,
}

impl Mark {
    pub fn to_bytes(self) -> Vec<u8> {
        [self.offset.to_le_bytes(), self.at.to_le_bytes()].concat()
    }
}

pub(crate) fn output_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start}.log"))
}

pub(crate) fn times_path(folder: &Path, start: u64) -> PathBuf {
    folder.join(format!("{start}.times"))
}

/// The segments in `folder`, in order. A run that wrote nothing has no folder.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<Segment>> {
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let segment = |entry: std::fs::DirEntry| {
        let start = entry.file_name().to_str()?.strip_suffix(".log")?.parse().ok()?;
        Some(Segment { start, length: entry.metadata().ok()?.len() })
    };
    let mut segments: Vec<Segment> = entries.flatten().filter_map(segment).collect();
    segments.sort();
    Ok(segments)
}

pub(crate) fn marks(folder: &Path, start: u64) -> io::Result<Vec<Mark>> {
    let mut bytes = Vec::new();
    if let Some(mut file) = crate::open_if_there(&times_path(folder, start))? {
        file.read_to_end(&mut bytes)?;
    }
    let numbers = bytes.as_chunks::<8>().0;
    let pairs = numbers.as_chunks::<2>().0.iter();
    Ok(pairs
        .map(|&[offset, at]| Mark { offset: u64::from_le_bytes(offset), at: i64::from_le_bytes(at) })
        .collect())
}
