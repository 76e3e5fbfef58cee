//! Moving a file or a folder so that its name only ever holds the whole of it.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use board::{Result, Time};
use home::cannot;
use workspaces::removal;

/// Moves `from` to `to`. If that fails, `from` is whole and `to` is absent.
pub fn move_whole(from: &Path, to: &Path) -> Result<()> {
    sys::create_parent(to)
        .and_then(|()| fs::rename(from, to))
        .or_else(|error| match error.kind() {
            io::ErrorKind::CrossesDevices => across_disks(from, to),
            _ => Err(error),
        })
        .map_err(cannot("move", from))
}

/// Moves a folder and its manifest. The manifest is in both places meanwhile, so that a kill never leaves the folder without.
pub fn move_with_manifest(
    [folder, manifest]: &[PathBuf; 2],
    [place, new_manifest]: &[PathBuf; 2],
) -> Result<()> {
    sys::create_parent(new_manifest)
        .and_then(|()| fs::copy(manifest, new_manifest))
        .and_then(|_| File::open(new_manifest)?.sync_all())
        .map_err(cannot("write", new_manifest))?;
    move_whole(folder, place).inspect_err(|_| discard(new_manifest))?;
    discard(manifest);
    Ok(())
}

/// `work/` or `logs/` may be on another disk than the home. `mv` will not do: it can fail with half of the
/// copy written, or half of the original removed.
fn across_disks(from: &Path, to: &Path) -> io::Result<()> {
    let (draft, spent) = (hidden_beside(to), hidden_beside(from));
    copy(from, &draft).and_then(|()| fs::rename(&draft, to)).inspect_err(|_| discard(&draft))?;
    sync_disk_of(to).and_then(|()| fs::rename(from, &spent)).inspect_err(|_| discard(to))?;
    discard(&spent);
    Ok(())
}

fn hidden_beside(path: &Path) -> PathBuf {
    let name = path.file_name().unwrap_or_default().display();
    path.with_file_name(format!(".drover-draft-{name}-{}", Time::now().0))
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let ran = Command::new("cp").args(["-a", "--"]).args([from, to]).output().map_err(|error| {
        io::Error::other(format!("it is on another file system, and `cp` cannot be run: {error}"))
    })?;
    match String::from_utf8_lossy(&ran.stderr).lines().next() {
        _ if ran.status.success() => sync_disk_of(to),
        Some(said) => Err(io::Error::other(said)),
        None => Err(io::Error::other(format!("`cp` ended with {}", ran.status))),
    }
}

fn sync_disk_of(path: &Path) -> io::Result<()> {
    sys::sync_file_system(path.parent().unwrap_or(path))
}

/// Removes what there is a whole copy of. What cannot be removed only wastes space.
fn discard(path: &Path) {
    if fs::remove_file(path).is_err() {
        // It may be a folder, and read-only in places.
        let _ = removal::remove(path, None);
    }
}
