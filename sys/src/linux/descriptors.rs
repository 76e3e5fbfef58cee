//! This process's file descriptors.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::path::{Path, PathBuf};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::resource::{Resource, getrlimit, setrlimit};

use super::process::numbered;
use crate::null_device;

/// Keeps the descriptors that this process inherited from reaching the programs that it starts.
pub fn close_inherited_on_exec() {
    for fd in numbered("/proc/self/fd").filter(|&fd| fd > 2) {
        // SAFETY: the descriptor was just listed as open, and nothing closes one while this runs at start-up.
        let _ = fcntl(unsafe { BorrowedFd::borrow_raw(fd) }, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC));
    }
}

/// Sets the soft limit on open files, or with `None` raises it as far as it goes. Returns the old one.
pub fn limit_open_files(soft: Option<u64>) -> u64 {
    let (old, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((1024, 1024));
    let _ = setrlimit(Resource::RLIMIT_NOFILE, soft.unwrap_or(hard).min(hard), hard);
    old
}

/// A file that reads as `content`, and is on no disk.
pub fn file_in_memory(content: &[u8]) -> io::Result<File> {
    use nix::sys::memfd::{MFdFlags, memfd_create};
    let file = File::from(memfd_create(c"drover", MFdFlags::MFD_CLOEXEC)?);
    std::os::unix::fs::FileExt::write_all_at(&file, content, 0).map(|()| file)
}

/// Points stderr at /dev/null, which ends the pipe of whoever was reading it.
pub fn close_stderr() -> io::Result<()> {
    Ok(nix::unistd::dup2_stderr(null_device()?)?)
}

/// Binds or connects to the socket at `path`, which may be longer than the 107 bytes that an address holds.
pub fn with_socket_path<T>(path: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if path.as_os_str().len() > 107 => {
            let folder = File::open(folder)?;
            act(&path_of_open(&folder).join(name))
        }
        _ => act(path),
    }
}

/// A link to what `file` is, whatever has become of the path that it was opened by.
pub fn path_of_open(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}

/// Has the programs that this process starts inherit `file`.
pub fn keep_open_on_exec(file: &impl std::os::fd::AsFd) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_SETFD(FdFlag::empty())).map(drop)?)
}
