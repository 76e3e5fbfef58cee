//! What a workspace's folder holds, as far as can be told without git.

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::{KeepCode, KeepReason};

/// Shows `visit` `top` and all that is below it, following no link, and each folder before it is read. It stops at
/// the first path for which `visit` returns true, and returns that.
pub fn find(
    top: &Path,
    mut visit: impl FnMut(&Path, &Metadata) -> bool,
) -> Result<Option<PathBuf>, KeepReason> {
    let unreadable = |path: &Path, error: io::Error| format!("cannot read {}: {error}", path.display());
    let around = top.parent().unwrap_or(top);
    let disk = around.metadata().map_err(|error| unreadable(around, error))?.dev();
    let mut enter = |path: PathBuf, unread: &mut Vec<PathBuf>| {
        let found = path.symlink_metadata().map_err(|error| unreadable(&path, error))?;
        if found.is_dir() && found.dev() != disk {
            return KeepCode::NotOurs.keep(format!("another file system is mounted on {}", path.display()));
        }
        unread.extend(found.is_dir().then(|| path.clone()));
        Ok(visit(&path, &found).then_some(path))
    };
    let mut unread = Vec::new();
    let mut wanted = enter(top.to_owned(), &mut unread)?;
    while let Some(folder) = unread.pop_if(|_| wanted.is_none()) {
        let mut entries = folder.read_dir().map_err(|error| unreadable(&folder, error))?;
        while let (None, Some(entry)) = (&wanted, entries.next()) {
            wanted = enter(entry.map_err(|error| unreadable(&folder, error))?.path(), &mut unread)?;
        }
    }
    Ok(wanted)
}

/// `top` and every folder below it, each after the one that holds it.
pub fn folders(top: &Path) -> Result<Vec<PathBuf>, KeepReason> {
    let mut folders = Vec::new();
    find(top, |path, found| {
        folders.extend(found.is_dir().then(|| path.to_owned()));
        false
    })?;
    Ok(folders)
}

/// Whether it holds anything but folders.
pub fn has_files(top: &Path) -> Result<bool, KeepReason> {
    Ok(find(top, |_, found| !found.is_dir())?.is_some())
}

/// Something in `top` that has changed after `since`. Git's own files do not count, since looking changes them.
pub fn changed_after(top: &Path, since: SystemTime) -> Result<Option<PathBuf>, KeepReason> {
    let within = |path: &Path| Path::new(".").join(path.strip_prefix(top).unwrap_or(path));
    let changed = find(top, |path, found| {
        // An unpacked archive may bear dates that are yet to come.
        let written = found.modified().ok().filter(|at| *at <= SystemTime::now());
        let touched = SystemTime::UNIX_EPOCH + Duration::from_secs(found.ctime().try_into().unwrap_or(0));
        written.unwrap_or(touched) > since && within(path).iter().all(|part| part != ".git")
    })?;
    Ok(changed.as_deref().map(within))
}

/// Some build tools leave their folders read-only.
pub fn unlock(top: &Path) -> Result<(), KeepReason> {
    let unlocked = find(top, |path, found| {
        if found.is_dir() && found.mode() & 0o700 != 0o700 {
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(found.mode() | 0o700));
        }
        false
    });
    unlocked.map(drop)
}
