//! Files and folders. Those that are made here are for their owner alone.

use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Makes a folder, and those above it, for the owner alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Makes the folder that `path` is to be in.
pub fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_private_dir)
}

/// Opens a file for the owner alone to add to, making it and its folder if need be.
pub fn open_private(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
    match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => create_parent(path).and_then(|()| open()),
        opened => opened,
    }
}

/// Gives a file that nobody is reading yet its whole content.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    // One that was left there may be open to others, or a link.
    let _ = fs::remove_file(path);
    open_private(path)?.write_all(content)
}

/// What a new content must outlast.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Durability {
    Crash,
    PowerLoss,
}

/// Gives a file a new content by way of `draft`, so that a reader finds the whole of the old or of the new.
pub fn replace_private(path: &Path, draft: &Path, content: &[u8], durability: Durability) -> io::Result<()> {
    let sync = |path: &Path| match durability {
        Durability::Crash => Ok(()),
        Durability::PowerLoss => File::open(path)?.sync_all(),
    };
    let replaced =
        write_private(draft, content).and_then(|()| sync(draft)).and_then(|()| fs::rename(draft, path));
    replaced.inspect_err(|_| drop(fs::remove_file(draft)))?;
    path.parent().map_or(Ok(()), sync)
}

/// Opens a file for the owner alone to rewrite in place, making it if need be.
pub fn open_in_place(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Opens a file to read, which may be a named pipe with no writer.
pub fn open_without_waiting(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub fn null_device() -> io::Result<File> {
    OpenOptions::new().read(true).write(true).open("/dev/null")
}

/// What `folder` holds, or nothing if it cannot be read.
pub fn paths_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The numbers among the names in a folder, such as /proc.
pub(crate) fn numbered<T: std::str::FromStr>(folder: impl AsRef<Path>) -> impl Iterator<Item = T> {
    paths_in(folder.as_ref()).filter_map(|path| path.file_name()?.to_str()?.parse().ok())
}

/// What tells a file from every other, whatever its name.
pub fn file_id(path: &Path) -> Option<(u64, u64)> {
    path.metadata().ok().map(|found| (found.dev(), found.ino()))
}

/// A file's content, or `None` if there is no such file.
pub fn read_if_there(path: &Path) -> io::Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Takes the lock on `file`, unless another keeps it for all of `timeout`. It is tried again after each `pause`.
pub fn lock_within(file: &File, timeout: Duration, pause: Duration) -> io::Result<bool> {
    let mut attempt = Ok(());
    let is_over = crate::wait_until(timeout, pause, || {
        attempt = file.try_lock();
        !matches!(attempt, Err(TryLockError::WouldBlock))
    });
    if is_over { Ok(attempt.map(|()| true)?) } else { Ok(false) }
}
