//! The daemon's loop.

mod config_watch;
pub mod event_loop;
mod reload;
mod shutdown;
mod tick;
