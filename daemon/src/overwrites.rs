//! Noticing that the SQLite board was overwritten under the daemon.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use home::Home;

/// Watches for a write to the database that SQLite did not make, as by `cp`. That leaves the inode as it was.
pub struct OverwriteDetector {
    /// Neither is ever closed, since that would drop the locks that SQLite holds on it in this process.
    database: &'static File,
    index: &'static File,
    last: Option<(Checkpoint, Header)>,
}

/// Which log is being copied into the database, and how far that has got.
#[derive(PartialEq)]
struct Checkpoint([u8; 8], [u8; 4]);

/// A database's header and length.
#[derive(PartialEq)]
struct Header([u8; 100], u64);

fn bytes_at<const N: usize>(file: &File, offset: u64) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    file.read_at(&mut bytes, offset).ok().map(|_| bytes)
}

impl OverwriteDetector {
    pub fn watch(home: &Home) -> Option<Self> {
        let open = |path: PathBuf| File::open(path).ok().map(|file| &*Box::leak(Box::new(file)));
        let (database, index) = (open(home.database())?, open(home.path().join("board.db-shm"))?);
        Some(Self { database, index, last: None })
    }

    /// `None` while one is under way. The offsets are those of SQLite's "WAL-mode File Format": the salt, the
    /// frames copied, and the frames attempted, which is set before the database is touched.
    fn checkpoint(&self) -> Option<Checkpoint> {
        let copied = bytes_at(self.index, 96)?;
        (bytes_at(self.index, 128)? == copied).then_some(Checkpoint(bytes_at(self.index, 32)?, copied))
    }

    /// SQLite writes to a database that has a log only in a checkpoint, and keeps the header's mark of that mode.
    pub fn happened(&mut self) -> bool {
        let before = self.checkpoint();
        let (Some(header), Ok(found)) = (bytes_at(self.database, 0), self.database.metadata()) else {
            return false;
        };
        let lost_its_mode = header[18] != 2;
        let now = before.filter(|before| self.checkpoint().as_ref() == Some(before));
        let now = now.map(|checkpoint| (checkpoint, Header(header, found.len())));
        let changed = self.last.as_ref().zip(now.as_ref()).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1);
        self.last = now;
        lost_its_mode || changed
    }
}
