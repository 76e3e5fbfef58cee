//! Getting from a URL to a connection that is logged in, and talking over it.

mod address;
mod connect;
mod listener;
mod login;
mod options;
mod pipeline;
mod pooler;
mod socket;
mod tls;

pub use address::Address;
pub(super) use connect::connect;
pub use listener::Listener;
pub use options::is_secret_option;
pub(super) use pipeline::{Connection, Failure, Query, Step};
