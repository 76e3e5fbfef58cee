//! The ways that work on both systems, and the choice of them.

mod choice;
mod signal_catcher;
#[cfg(any(target_os = "macos", test))]
pub mod table;

pub use choice::*;
pub use signal_catcher::SignalCatcher;
