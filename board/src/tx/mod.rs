//! Transactions: the reads and writes that rules and views are made of.

pub(crate) mod fleets;
mod hosts;
mod read;
mod records;
mod write;

pub use read::Tx;
pub use write::WriteTx;
