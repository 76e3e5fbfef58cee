//! A caller's connection to a home: opening it, writing and then waking the daemon, and finding the caller's files.

pub(crate) mod artifacts;
pub(crate) mod branches;
mod connection;
pub mod drafts;
mod files;
mod handover;
mod open_home;
mod poller;
mod receipt;
mod retry;

pub(crate) use connection::ONLY_HERE;
pub use connection::{Access, Client, Reach};
pub use open_home::{OpenHome, poke};
pub use poller::Poller;
pub use receipt::{Grant, Receipt};
pub use retry::Retry;
