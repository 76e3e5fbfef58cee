//! Which ways this process takes. A test can have Linux take those of macOS.

use std::ffi::OsString;
use std::sync::OnceLock;

/// With `portable`, processes are handled as on macOS. With `seatbelt`, sandboxes are made that way too.
pub const TEST_SYSTEM: &str = "DROVER_TEST_SYSTEM";

fn is_asked_for(system: &str) -> bool {
    static ASKED: OnceLock<Option<OsString>> = OnceLock::new();
    ASKED.get_or_init(|| std::env::var_os(TEST_SYSTEM)).as_ref().is_some_and(|asked| asked == system)
}

pub fn is_forced_portable() -> bool {
    is_asked_for("portable") || is_asked_for("seatbelt")
}

pub fn is_portable() -> bool {
    cfg!(target_os = "macos") || is_forced_portable()
}

pub fn uses_seatbelt() -> bool {
    cfg!(target_os = "macos") || is_asked_for("seatbelt")
}
