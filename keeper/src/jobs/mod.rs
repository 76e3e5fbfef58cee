//! The slow work that a keeper gives to short-lived processes, so that its own loop never waits.

pub mod channel;
pub mod confined;
pub mod inspector;
pub mod preparer;
