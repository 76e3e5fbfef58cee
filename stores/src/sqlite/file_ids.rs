//! Which files a connection has open.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];

/// Which files a database, its log and the log's index are: their inodes, which are not reused while they are open.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileIds(pub(super) [Option<u64>; 3]);

/// SQLite keeps the log beside the file that a link leads to.
pub(super) fn paths(database: &Path) -> [PathBuf; 3] {
    let real = if database.is_symlink() { database.canonicalize().ok() } else { None };
    SUFFIXES.map(|suffix| {
        let mut name = real.as_deref().unwrap_or(database).as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

impl FileIds {
    pub fn of(database: &Path) -> Self {
        Self(paths(database).map(|path| path.metadata().ok().map(|found| found.ino())))
    }

    /// Whether each file that was there then is the one that is there `now`.
    pub fn has_same_files_as(self, now: Self) -> bool {
        self.first_change(now).is_none()
    }

    pub(super) fn first_change(self, now: Self) -> Option<usize> {
        (0..3).find(|&nth| self.0[nth].is_some() && self.0[nth] != now.0[nth])
    }

    /// Whether another process has made a log or an index of its own since.
    pub(super) fn has_foreign_log(self, now: Self) -> bool {
        (1..3).any(|nth| now.0[nth].is_some() && now.0[nth] != self.0[nth])
    }
}
