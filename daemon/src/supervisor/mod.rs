//! The daemon's loop.

pub mod event_loop;
mod reload;
mod shutdown;
mod tick;
