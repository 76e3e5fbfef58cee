//! What a database must do to hold a board. The crate `stores` does it.

mod counts;
pub mod format;
mod interface;
mod query;

pub use counts::*;
pub use interface::*;
pub use query::*;

pub use crate::model::record::*;
