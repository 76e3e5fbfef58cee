//! Logs and clearing up, on threads of their own so that no tick waits for them.

mod gc_schedule;
pub mod thread;
