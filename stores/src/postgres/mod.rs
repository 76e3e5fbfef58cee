//! The board in PostgreSQL, which several hosts can share.
//!
//! Writers take turns under one advisory lock, so what limits the board is how long each holds it, and that
//! is mostly round trips. A transaction therefore fetches what it is likely to read as it begins, answers
//! from a cache that ends with it, and keeps its writes until it next has to ask something, or commits.

mod cache;
mod changes;
mod columns;
mod connection;
mod counts;
mod errors;
mod fetches;
mod index_prefix;
mod lock_holder;
mod outbox;
mod prefetch;
mod reads;
mod rows;
mod scans;
mod schema;
mod session;
mod shelves;
mod store;
mod transaction;

pub use connection::{Address, Listener, is_secret_option};
pub use session::Timeouts;
pub use store::Postgres;
