//! Removing a workspace, but only if nobody's work would be lost.

pub(crate) mod commits;
pub mod contents;
pub(crate) mod reason;
pub(crate) mod unsaved_work;

pub use reason::{KeepCode, KeepReason};
pub use unsaved_work::{LandedWork, check, remove};
