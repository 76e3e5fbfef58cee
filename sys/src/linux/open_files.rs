//! Which files and folders a process has in use.

use std::ffi::OsStr;
use std::fs;
use std::ops::RangeInclusive;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Its working folder and root, and each file that it has open or mapped, its program among them. Another user's
/// process shows none.
pub fn paths_in_use(pid: u32) -> impl Iterator<Item = PathBuf> {
    let own = PathBuf::from(format!("/proc/{pid}"));
    let descriptors = own.join("fd").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let links = ["cwd", "root"].map(|name| own.join(name)).into_iter().chain(descriptors);
    let maps = fs::read(own.join("maps")).unwrap_or_default();
    // Only the last field of a line, the path, has a slash.
    let path_in =
        |line: &[u8]| Some(OsStr::from_bytes(&line[line.iter().position(|&byte| byte == b'/')?..]).into());
    let mapped: Vec<PathBuf> = maps.split(|&byte| byte == b'\n').filter_map(path_in).collect();
    links.filter_map(|link| link.read_link().ok()).chain(mapped)
}

/// A lock that some process holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LockKind {
    pub exclusive: bool,
    pub bytes: RangeInclusive<u64>,
}

/// The locks that `pid` holds on any of `files`, each with its file's index. None of them is opened, which
/// would cost SQLite its locks. /proc/locks would not do: it names who took a lock, and not who inherited it.
pub fn locks_of(pid: u32, files: &[PathBuf]) -> Vec<(usize, LockKind)> {
    let identity = |path: &Path| path.metadata().ok().map(|found| (found.dev(), found.ino()));
    let mut locks = Vec::new();
    for fd in std::fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
        // The name is compared first, since looking at any other file could hang on a dead mount.
        let Ok(target) = fd.path().read_link() else { continue };
        let is_it = |file: &PathBuf| {
            file.file_name() == target.file_name()
                && identity(file).is_some_and(|it| Some(it) == identity(&fd.path()))
        };
        let Some(nth) = files.iter().position(is_it) else { continue };
        let info = std::fs::read_to_string(format!("/proc/{pid}/fdinfo/{}", fd.file_name().display()));
        locks.extend(info.unwrap_or_default().lines().filter_map(parse_lock).map(|lock| (nth, lock)));
    }
    locks
}

/// A line such as `lock: 1: POSIX ADVISORY WRITE 359 00:13:11691 120 120`.
fn parse_lock(line: &str) -> Option<LockKind> {
    let words: Vec<&str> = line.strip_prefix("lock:")?.split_ascii_whitespace().collect();
    let [_, _, _, mode, _, _, first, last] = words[..] else { return None };
    let last = if last == "EOF" { u64::MAX } else { last.parse().ok()? };
    Some(LockKind { exclusive: mode == "WRITE", bytes: first.parse().ok()?..=last })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::lock_byte;

    proptest! {
        #![proptest_config(crate::seeded(50))]

        #[test]
        fn lock_is_read_back_as_the_kernel_lists_it(byte in 0..i64::MAX) {
            let file = tempfile::NamedTempFile::new().unwrap();
            let files = ["/absent".into(), file.path().to_owned()];
            prop_assert_eq!(locks_of(std::process::id(), &files), []);
            prop_assert!(lock_byte(file.as_file(), byte).unwrap());
            let lock = LockKind { exclusive: true, bytes: byte as u64..=byte as u64 };
            prop_assert_eq!(locks_of(std::process::id(), &files), [(1, lock)]);
        }
    }
}
