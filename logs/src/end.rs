//! The end of a run's log, as a value that can be carried to another machine.

use std::io;
use std::path::{Path, PathBuf};

use crate::segments::{self, Content, Mark, Segment};

/// Output that trickles has a time for every few bytes. Beyond this many, neighbours share one.
const MOST_MARKS: usize = 512;

/// Where the streams take turns more often than this, less of the log is carried.
const MOST_TURNS: usize = 2048;

/// The last bytes of a run's output, unchanged and with no gap.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct End {
    /// How much output came before them.
    pub from: u64,
    pub bytes: Vec<u8>,
    /// Offsets in the whole output, each with when it was read and from which stream, as a log stores that.
    pub times: Vec<(u64, i64)>,
}

impl End {
    /// At most the last `most` bytes of the log in `folder`, or `None` if the run wrote nothing.
    pub fn read(folder: &Path, most: u64) -> io::Result<Option<Self>> {
        let mut segments = segments::open(folder)?;
        let Some(size) = segments.last().map(|last| last.end) else { return Ok(None) };
        segments::keep_unbroken_end(&mut segments);
        let from = size.saturating_sub(most).max(segments[0].start);
        let (mut bytes, mut marks) = (Vec::new(), Vec::new());
        for segment in segments.iter().filter(|segment| segment.end > from) {
            bytes.extend(segment.read(from.max(segment.start), segment.end)?);
            marks.extend(segments::marks(folder, segment.start)?);
        }
        marks.drain(..marks.partition_point(|mark| mark.offset <= from).saturating_sub(1));
        let turns: Vec<&[Mark]> = marks.chunk_by(|a, b| a.stream == b.stream).collect();
        let turns = &turns[turns.len().saturating_sub(MOST_TURNS)..];
        let start = turns
            .first()
            .filter(|_| turns.len() == MOST_TURNS)
            .map_or(from, |turn| turn[0].offset.clamp(from, size));
        bytes.drain(..(start - from) as usize);
        let step = marks.len().div_ceil(MOST_MARKS).max(1);
        let kept = turns.iter().flat_map(|turn| turn.iter().step_by(step));
        Ok(Some(Self {
            from: start,
            bytes,
            times: kept.map(|mark| (mark.offset.max(start), mark.stamp())).collect(),
        }))
    }

    /// How much the run that logs to `folder` has written.
    pub fn offset(folder: &Path) -> io::Result<u64> {
        Ok(segments::size(&segments::open(folder)?))
    }
}

/// Where a run's output is read from.
#[derive(Debug)]
pub enum Source {
    Folder(PathBuf),
    End(End),
}

impl Source {
    pub(crate) fn segments(&self) -> io::Result<Vec<Segment>> {
        match self {
            Self::Folder(folder) => segments::open(folder),
            Self::End(End { from, bytes, .. }) => Ok(vec![Segment {
                start: *from,
                end: from + bytes.len() as u64,
                content: Content::Held(bytes.clone()),
            }]),
        }
    }

    pub(crate) fn marks(&self, segment: &Segment) -> io::Result<Vec<Mark>> {
        match self {
            Self::Folder(folder) => segments::marks(folder, segment.start),
            Self::End(end) => Ok(end.times.iter().map(|&(offset, at)| Mark::decode(offset, at)).collect()),
        }
    }
}
