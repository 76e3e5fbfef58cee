//! A caller's connection to a home: opening it, writing and then waking the daemon, and finding the caller's files.

pub(crate) mod artifacts;
mod connection;
pub mod drafts;
mod files;
mod opened;
mod pace;
mod receipt;
mod retry;

pub use connection::{Access, Client, ONLY_HERE, Reach};
pub use opened::{Opened, poke};
pub use pace::Pace;
pub use receipt::{Grant, Receipt};
pub use retry::Retry;
