//! This process's file descriptors.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use crate::files::{null_device, numbered};
use crate::{os, portable};

/// Keeps the descriptors that this process inherited from reaching the programs that it starts.
pub fn close_inherited_on_exec() {
    for fd in numbered(os::OWN_DESCRIPTORS).filter(|&fd| fd > 2) {
        // SAFETY: the descriptor was just listed as open, and nothing closes one while this runs at start-up.
        let _ = fcntl(unsafe { BorrowedFd::borrow_raw(fd) }, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC));
    }
}

/// Sets the soft limit on open files, or with `None` raises it as far as it goes. Returns the old one.
pub fn limit_open_files(soft: Option<u64>) -> u64 {
    let (old, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.unwrap_or(os::MOST_OPEN_FILES.max(old)).min(hard), hard);
    old
}

/// A file that reads as `content`, and has no name. On Linux it is on no disk.
pub fn file_in_memory(content: &[u8]) -> io::Result<File> {
    let file = if portable::is_forced_portable() { tempfile::tempfile()? } else { os::unnamed_file()? };
    std::os::unix::fs::FileExt::write_all_at(&file, content, 0).map(|()| file)
}

/// Points stderr at /dev/null, which ends the pipe of whoever was reading it.
pub fn close_stderr() -> io::Result<()> {
    Ok(nix::unistd::dup2_stderr(null_device()?)?)
}

/// Binds or connects to the socket at `path`, which may be longer than an address holds: 103 bytes on macOS, and 107 on Linux.
pub fn with_socket_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let Some((folder, name)) = path.parent().zip(path.file_name()).filter(|_| path.as_os_str().len() > 103)
    else {
        return act(path);
    };
    if !portable::is_portable() {
        let folder = File::open(folder)?;
        return act(&os::path_of_open(&folder).join(name));
    }
    // TMPDIR itself is half of that on macOS.
    let near = tempfile::tempdir_in("/tmp")?;
    std::os::unix::fs::symlink(folder, near.path().join("to"))?;
    act(&near.path().join("to").join(name))
}

/// The number by which /proc names a pipe.
pub fn pipe_inode(pipe: impl std::os::fd::AsFd) -> Option<u64> {
    nix::sys::stat::fstat(pipe).ok().map(|found| found.st_ino)
}

/// Has the programs that this process starts inherit `file`.
pub fn keep_open_on_exec(file: &impl std::os::fd::AsFd) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)
}
