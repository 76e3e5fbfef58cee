//! What a workspace's folder holds, as far as can be told without git.

use std::fs::{self, Metadata};
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::reason::check_failed;
use super::{KeepCode, KeepReason};

/// Shows `visit` `top` and all that is below it, following no link, and each folder before it is read.
/// Returns whether `visit` cut that short.
pub fn walk(
    top: &Path,
    mut visit: impl FnMut(&Path, &Metadata) -> ControlFlow<()>,
) -> Result<bool, KeepReason> {
    let unreadable =
        |path: &Path, error: io::Error| check_failed(format!("cannot read {}: {error}", path.display()));
    let around = top.parent().unwrap_or(top);
    let disk = around.metadata().map_err(|error| unreadable(around, error))?.dev();
    let mut enter = |path: PathBuf, unread: &mut Vec<PathBuf>| {
        let found = path.symlink_metadata().map_err(|error| unreadable(&path, error))?;
        if found.is_dir() && found.dev() != disk {
            return Err(
                KeepCode::NotOurs.because(format!("another file system is mounted on {}", path.display()))
            );
        }
        let cut_short = visit(&path, &found).is_break();
        unread.extend(found.is_dir().then_some(path));
        Ok(cut_short)
    };
    let mut unread = Vec::new();
    if enter(top.to_owned(), &mut unread)? {
        return Ok(true);
    }
    while let Some(folder) = unread.pop() {
        for entry in folder.read_dir().map_err(|error| unreadable(&folder, error))? {
            if enter(entry.map_err(|error| unreadable(&folder, error))?.path(), &mut unread)? {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

/// `top` and every folder below it, each after the one that holds it.
pub fn folders(top: &Path) -> Result<Vec<PathBuf>, KeepReason> {
    let mut folders = Vec::new();
    walk(top, |path, found| {
        folders.extend(found.is_dir().then(|| path.to_owned()));
        ControlFlow::Continue(())
    })?;
    Ok(folders)
}

/// Whether it holds anything but folders.
pub fn has_files(top: &Path) -> Result<bool, KeepReason> {
    walk(top, |_, found| if found.is_dir() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
}

/// Something in `top` that has changed after `since`. Git's own files do not count, since looking changes them.
pub fn changed_after(top: &Path, since: SystemTime) -> Result<Option<PathBuf>, KeepReason> {
    let mut changed = None;
    walk(top, |path, found| {
        // An unpacked archive may bear dates that are yet to come.
        let written = found.modified().ok().filter(|at| *at <= SystemTime::now());
        let touched =
            SystemTime::UNIX_EPOCH + Duration::from_secs(found.ctime().try_into().unwrap_or_default());
        let within = path.strip_prefix(top).unwrap_or(path);
        if written.unwrap_or(touched) <= since || within.iter().any(|part| part == ".git") {
            return ControlFlow::Continue(());
        }
        changed = Some(Path::new(".").join(within));
        ControlFlow::Break(())
    })?;
    Ok(changed)
}

/// Some build tools leave their folders read-only.
pub fn unlock(top: &Path) -> Result<(), KeepReason> {
    let unlocked = walk(top, |path, found| {
        if found.is_dir() && found.mode() & 0o700 != 0o700 {
            let _ = fs::set_permissions(path, fs::Permissions::from_mode(found.mode() | 0o700));
        }
        ControlFlow::Continue(())
    });
    unlocked.map(drop)
}
