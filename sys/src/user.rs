//! The machine's users.

use std::ffi::CString;
use std::io;
use std::mem::MaybeUninit;
use std::path::Path;

/// Whether the machine knows a user by this name.
pub fn user_exists(name: &str) -> bool {
    let Ok(name) = CString::new(name) else { return false };
    let (mut entry, mut texts, mut found) = (MaybeUninit::uninit(), [0; 4096], std::ptr::null_mut());
    // SAFETY: every pointer is valid for the call, `texts` is as long as is said, and no result is read through.
    let error = unsafe {
        libc::getpwnam_r(name.as_ptr(), entry.as_mut_ptr(), texts.as_mut_ptr(), texts.len(), &raw mut found)
    };
    error == libc::ERANGE || !found.is_null()
}

pub fn user_id() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// Whether this user may read and write a file, or work in a folder. It is not opened, which would cost SQLite its locks.
pub fn may_change(path: &Path) -> io::Result<()> {
    use nix::unistd::AccessFlags;
    let enter = if path.is_dir() { AccessFlags::X_OK } else { AccessFlags::empty() };
    Ok(nix::unistd::access(path, AccessFlags::R_OK | AccessFlags::W_OK | enter)?)
}
