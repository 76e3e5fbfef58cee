//! The board in PostgreSQL, which several hosts can share.
#![allow(dead_code)]

mod address;
mod dial;
mod line;
mod listener;
mod socket;
mod tls;

pub use address::Address;
pub use listener::Listener;
