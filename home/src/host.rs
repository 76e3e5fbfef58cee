//! How this machine and this home are known on the board.

use std::os::unix::fs::MetadataExt;

use crate::Home;

/// Tells this home, in this boot, from any copy of it.
pub fn home_identity(home: &Home) -> String {
    format!("{} {}", sys::boot_id(), home.path().metadata().map_or(0, |folder| folder.ino()))
}

/// This machine, under the name that `config` gives it.
pub fn host(config: &profiles::Config) -> board::Host {
    let name = config.settings.host_name.as_ref().map_or_else(sys::host_name, ToString::to_string);
    board::Host { name, boot: sys::boot_id(), session: None }
}
