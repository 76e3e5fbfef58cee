//! Which files and folders a process has in use.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use procfs_core::{FromBufRead, LockKind, Locks};

use crate::types::HeldLock;
use crate::{file_id, paths_in};

/// Whether the pipes, sockets, files and locks of another process can be seen.
pub const SEES_OPEN_FILES: bool = true;

/// Its working folder and root, and each file that it has open or mapped, its program among them. Another user's
/// process shows none.
pub fn paths_in_use(pid: u32) -> impl Iterator<Item = PathBuf> {
    let own = PathBuf::from(format!("/proc/{pid}"));
    let descriptors = paths_in(&own.join("fd"));
    let links = ["cwd", "root"].map(|name| own.join(name)).into_iter().chain(descriptors);
    let maps = fs::read(own.join("maps")).unwrap_or_default();
    // Only the last field of a line, the path, has a slash.
    let path_in =
        |line: &[u8]| Some(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..]).into());
    let mapped: Vec<PathBuf> = maps.split(|&byte| byte == b'\n').filter_map(path_in).collect();
    links.filter_map(|link| link.read_link().ok()).chain(mapped)
}

/// The locks that `pid` holds on any of `files`, each with its file's index. None of them is opened, which
/// would cost SQLite its locks. /proc/locks would not do: it names who took a lock, and not who inherited it.
pub fn locks_of(pid: u32, files: &[PathBuf]) -> Vec<(usize, HeldLock)> {
    let (mut locks, infos) = (Vec::new(), PathBuf::from(format!("/proc/{pid}/fdinfo")));
    for fd in paths_in(format!("/proc/{pid}/fd").as_ref()) {
        // The name is compared first, since looking at any other file could hang on a dead mount.
        let Ok(target) = fd.read_link() else { continue };
        let is_it = |file: &PathBuf| {
            file.file_name() == target.file_name() && file_id(file).is_some_and(|it| Some(it) == file_id(&fd))
        };
        let Some(nth) = files.iter().position(is_it) else { continue };
        let info = fs::read_to_string(infos.join(fd.file_name().unwrap_or_default())).unwrap_or_default();
        let lines = info.lines().filter_map(|line| line.strip_prefix("lock:"));
        for lock in lines.filter_map(|line| Locks::from_buf_read(line.as_bytes()).ok()?.0.pop()) {
            let bytes = lock.offset_first..=lock.offset_last.unwrap_or(u64::MAX);
            locks.push((nth, HeldLock { exclusive: matches!(lock.kind, LockKind::Write), bytes }));
        }
    }
    locks
}

#[test]
fn lock_is_read_back_as_the_kernel_lists_it() {
    for byte in [0, 120, i64::MAX - 1] {
        let file = tempfile::NamedTempFile::new().unwrap();
        let files = ["/absent".into(), file.path().to_owned()];
        assert_eq!(locks_of(std::process::id(), &files), []);
        assert!(crate::locks::lock_byte(file.as_file(), byte).unwrap());
        let lock = HeldLock { exclusive: true, bytes: byte as u64..=byte as u64 };
        assert_eq!(locks_of(std::process::id(), &files), [(1, lock)]);
    }
}
