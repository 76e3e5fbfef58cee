//! The ways of macOS, as far as Linux can take them.

mod processes;
#[cfg(target_os = "linux")]
mod seatbelt;
