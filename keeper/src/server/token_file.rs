//! The file that holds a worker's token.
//!
//! Making and deleting a file for each run costs a tenth of starting a worker, so a keeper has one,
//! and gives it each run's name in turn. An old run's path therefore never leads to a new run's token.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use board::Token;

#[derive(Default)]
pub struct TokenFile(Option<Published>);

struct Published {
    file: File,
    inode: u64,
    path: PathBuf,
}

impl Published {
    /// A worker may have changed the file, linked to it, or moved it away and left another in its place.
    fn is_intact(&self, token: &[u8]) -> bool {
        self.path.symlink_metadata().is_ok_and(|found| {
            found.ino() == self.inode
                && found.nlink() == 1
                && found.len() <= token.len() as u64
                && found.mode() & 0o777 == 0o600
        })
    }
}

impl TokenFile {
    pub fn publish(&mut self, token: &Token, path: &Path) -> io::Result<()> {
        let token = token.reveal().as_bytes();
        let (file, inode) = match self.0.take() {
            Some(old) if old.is_intact(token) && fs::rename(&old.path, path).is_ok() => (old.file, old.inode),
            unusable => {
                unusable.into_iter().for_each(|old| drop(fs::remove_file(old.path)));
                let file =
                    OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?;
                let inode = file.metadata()?.ino();
                (file, inode)
            }
        };
        self.0.insert(Published { file, inode, path: path.to_owned() }).file.write_all_at(token, 0)
    }
}

impl Drop for TokenFile {
    fn drop(&mut self) {
        self.0.iter().for_each(|last| drop(fs::remove_file(&last.path)));
    }
}
