//! How a run's log lies on disk.
//!
//! It is a folder of segments. `N.log` holds the output from byte `N` of the stream, unchanged, so a
//! gap between two segments is exactly what was cut. `N.times` holds pairs of little-endian 64-bit
//! numbers: an offset in the stream, and the Unix time in milliseconds at which it was read.

use std::fs::{DirEntry, File};
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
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

/// What holds a segment's bytes.
pub(crate) enum Content {
    File(File),
    Held(Vec<u8>),
}

impl Content {
    pub fn read(&self, from: u64, length: u64) -> io::Result<Vec<u8>> {
        match self {
            Self::File(file) => {
                let mut bytes = vec![0; length as usize];
                file.read_exact_at(&mut bytes, from).map(|()| bytes)
            }
            Self::Held(bytes) => Ok(bytes[from as usize..(from + length) as usize].to_vec()),
        }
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

/// The segments in `folder`, in order. They are opened together, since a busy writer soon deletes them.
pub(crate) fn open(folder: &Path) -> io::Result<Vec<(Content, Segment)>> {
    let mut listed = starts(folder)?;
    loop {
        let mut opened = Vec::new();
        for &start in &listed {
            if let Some(file) = crate::open_if_there(&output_path(folder, start))? {
                let length = file.metadata()?.len();
                opened.push((Content::File(file), Segment { start, length }));
            }
        }
        // If the latest has gone, the log's end is in segments that were made since.
        if opened.last().map(|(_, last)| &last.start) == listed.last() {
            return Ok(opened);
        }
        if std::mem::replace(&mut listed, starts(folder)?) == listed {
            return Ok(opened);
        }
    }
}

/// Drops the segments before the last gap.
pub(crate) fn keep_unbroken_end(segments: &mut Vec<(Content, Segment)>) {
    let gap = segments.windows(2).rposition(|pair| pair[0].1.end() < pair[1].1.start);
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
    let pairs = numbers.as_chunks::<2>().0.iter();
    Ok(pairs
        .map(|&[offset, at]| Mark { offset: u64::from_le_bytes(offset), at: i64::from_le_bytes(at) })
        .collect())
}

/// When the first output in a run's log was read, in milliseconds since the Unix epoch.
pub fn began_at(folder: &Path) -> Option<i64> {
    Some(marks(folder, 0).ok()?.first()?.at)
}
