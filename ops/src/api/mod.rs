//! What an operation is, and how a front end finds out what it takes and gives.

mod declaration;
mod fields;
mod schemas;

pub use declaration::{Access, Callers, Declaration, Entry, Operation, Route, Tool};
pub use fields::{Field, Kind, from_object};
pub use schemas::Schemas;
