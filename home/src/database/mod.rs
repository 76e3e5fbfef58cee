//! Finding a home's board, opening it, and saying why it cannot be used.

pub mod context;
pub mod membership;
pub mod missing;
pub mod open;
pub mod password;
pub mod replaced;
pub mod write_lock;
