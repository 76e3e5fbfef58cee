//! Logs on disk: writing them within their limits, masking secrets, reading, following and pruning.
//!
//! There are two kinds. A run's log ([`RunWriter`], [`RunReader`]) is the worker's output, byte for
//! byte. A line log ([`LineWriter`], [`LineReader`]) is drover's own account, one timestamped line
//! for each thing that happened. This crate must not know about the board.

mod end;
mod escapes;
mod excerpt;
mod lines;
mod mask;
mod needle;
mod prune;
mod run_reader;
mod run_writer;
mod segments;
mod shown;
mod tail;

use std::fs::{DirBuilder, File, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

pub use end::{End, Source};
pub use excerpt::Excerpt;
pub use lines::{LinePage, LineReader, LineWriter};
pub use mask::{MASK, MaskedStream, Secrets};
pub use prune::Pruner;
pub use run_reader::RunReader;
pub use run_writer::RunWriter;
pub use segments::{Stream, began_at};
pub use shown::{Place, Shown};
pub use tail::Tail;

/// Which part of a log to start reading at. With both, the later of the two.
#[derive(Debug, Clone, Copy, Default)]
pub struct Window {
    pub last_lines: Option<usize>,
    /// Milliseconds since the Unix epoch.
    pub since: Option<i64>,
}

/// Opens a file that may not exist, or may just have been rotated away.
fn open_if_there(path: &Path) -> io::Result<Option<File>> {
    match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Opens a log for its owner alone to add to, making it and its folder if need be.
fn open_private(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
    match (open(), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            DirBuilder::new().recursive(true).mode(0o700).create(folder).and_then(|()| open())
        }
        (opened, _) => opened,
    }
}
