//! Which files and folders a process has in use.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Its working folder and root, and each file that it has open or mapped, its program among them. Another user's
/// process shows none.
pub(crate) fn paths_in_use(pid: u32) -> impl Iterator<Item = PathBuf> {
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
