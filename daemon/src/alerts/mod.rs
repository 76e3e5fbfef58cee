//! Sending alerts.
//!
//! Each receiver has a thread that follows the events from the receiver's cursor. Each delivery is made by a short-lived
//! process. So no receiver can delay a tick or another receiver, and neither TLS nor a command's children ever live in
//! the daemon.

mod body;
pub mod delivery;
pub mod delivery_process;
pub mod protocol;
pub mod receivers;
mod sender;
mod webhook;
