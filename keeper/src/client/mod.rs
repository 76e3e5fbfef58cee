//! The daemon's side of the keepers, which a command also uses when no daemon runs.

mod connection;
mod events;
pub mod pool;
mod recovery;
