//! The file that holds a worker's token.
//!
//! Making and deleting a file for each run costs a tenth of starting a worker, so a keeper has one,
//! and gives it each run's name in turn. An old run's path therefore never leads to a new run's token.

use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use board::Token;

#[derive(Default)]
pub(super) struct TokenFile(Option<(File, PathBuf)>);

impl TokenFile {
    pub fn publish(&mut self, token: &Token, path: &Path) -> io::Result<()> {
        let token = token.reveal().as_bytes();
        // A worker may have changed the file, or replaced it with one of its own.
        let intact = |file: &File| {
            use std::os::unix::fs::MetadataExt;
            file.metadata().is_ok_and(|found| {
                found.nlink() == 1 && found.len() <= token.len() as u64 && found.mode() & 0o777 == 0o600
            })
        };
        let file = match self.0.take() {
            Some((file, old)) if intact(&file) && fs::rename(&old, path).is_ok() => file,
            unusable => {
                unusable.into_iter().for_each(|(_, old)| drop(fs::remove_file(old)));
                OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(path)?
            }
        };
        self.0.insert((file, path.to_owned())).0.write_all_at(token, 0)
    }
}

impl Drop for TokenFile {
    fn drop(&mut self) {
        self.0.iter().for_each(|(_, path)| drop(fs::remove_file(path)));
    }
}
