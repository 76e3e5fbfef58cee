//! What an operation is, and how a front end finds out what it takes and gives.

mod declaration;
pub(crate) mod declaring;
mod fields;
mod schemas;

pub use declaration::{Callers, Declaration, Entry, Operation, Route, Tool};
pub use fields::{Field, Kind, from_object};
pub use schemas::Schemas;

pub use crate::client::Access;
