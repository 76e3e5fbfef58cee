//! Keeps a board in a database, and gets boards into and out of one.
//!
//! [`sqlite`] and [`postgres`] implement [`board::store::Store`]: they add SQL, and no rules. The other modules
//! work through that trait, so each is written once for both databases.

pub mod copy;
pub mod hermes;
pub mod inspection;
pub mod moving;
pub mod postgres;
pub mod sqlite;
pub mod stream;
