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
mod private;
mod prune;
mod run_reader;
mod run_writer;
mod segments;
mod tail;

use std::fs::File;
use std::io;
use std::path::Path;

pub use end::{End, Source};
pub use excerpt::Excerpt;
pub use lines::{LineReader, LineWriter, last_lines};
pub use mask::{MASK, MaskedStream, Secrets};
pub use private::{Lasting, create_private_dir, open_private, replace_private, write_private};
pub use prune::Ledger;
pub use run_reader::RunReader;
pub use run_writer::RunWriter;
pub use segments::began_at;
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
