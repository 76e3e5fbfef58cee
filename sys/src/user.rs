//! Users, and what this one may do.

use std::io;
use std::path::Path;

/// Whether the machine knows a user by this name.
pub fn user_exists(name: &str) -> bool {
    nix::unistd::User::from_name(name).is_ok_and(|user| user.is_some())
}

pub fn user_name(id: u32) -> Option<String> {
    Some(nix::unistd::User::from_uid(id.into()).ok()??.name)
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
