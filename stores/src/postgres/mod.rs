//! The board in PostgreSQL, which several hosts can share.
//!
//! Writers take turns under one advisory lock, so what limits the board is how long each holds it, and that
//! is mostly round trips. A transaction therefore fetches what it is likely to read as it begins, answers
//! from a cache that ends with it, and keeps its writes until it next has to ask something, or commits.

mod address;
mod cache;
mod changes;
mod columns;
mod counts;
mod dial;
mod foresight;
mod front;
mod holder;
mod interface;
mod line;
mod listener;
mod login;
mod options;
mod outbox;
mod pooler;
mod reads;
mod refusals;
mod rows;
mod scans;
mod schema;
mod session;
mod shelves;
mod socket;
mod tls;
mod transaction;
mod wants;

use std::time::Duration;

pub use address::Address;
pub use interface::Postgres;
pub use listener::Listener;
pub use options::is_secret_option;

/// How long a connection waits.
#[derive(Debug, Clone, Copy)]
pub struct Timeouts {
    /// For the server, the first time.
    pub connect: Duration,
    /// For the server when the line has broken, even during a commit.
    pub reconnect: Duration,
    /// For its turn to write.
    pub lock: Duration,
    /// How long the server waits for this connection in a transaction, before it takes the lock back.
    /// It is also, if over five seconds, how long the server may be silent before the line counts as broken.
    pub idle: Duration,
}
