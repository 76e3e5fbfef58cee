//! Finding the daemon, and waking it.

pub mod control;
pub mod handover;
pub mod heartbeats;
pub mod lock;
