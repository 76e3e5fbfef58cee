//! The file that holds a worker's token.
//!
//! Making and deleting a file for each run costs a tenth of starting a worker, so a keeper has one,
//! and gives it each run's name in turn. An old run's path therefore never leads to a new run's token.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use board::Token;

pub struct TokenFile {
    file: File,
    inode: u64,
    path: PathBuf,
}

impl TokenFile {
    /// Puts `token` at `path`, in the file that `slot` holds if that will do.
    pub fn publish(slot: &mut Option<Self>, token: &Token, path: &Path) -> io::Result<()> {
        let token = token.reveal().as_bytes();
        slot.take_if(|old| !old.is_intact(token) || fs::rename(&old.path, path).is_err());
        let published = match slot {
            Some(renamed) => renamed,
            None => {
                let file =
                    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
                slot.insert(Self { inode: file.metadata()?.ino(), file, path: path.into() })
            }
        };
        published.path = path.into();
        published.file.write_all_at(token, 0)
    }

    /// A worker may have changed the file, linked to it, or moved it away and left another in its place.
    fn is_intact(&self, token: &[u8]) -> bool {
        let Ok(found) = self.path.symlink_metadata() else { return false };
        (found.ino(), found.nlink(), found.mode() & 0o777) == (self.inode, 1, 0o600)
            && found.len() <= token.len() as u64
    }
}

impl Drop for TokenFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
