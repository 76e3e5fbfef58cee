//! The hosts of a shared board.

pub mod drain;
pub mod leases;
pub mod lost;
