//! This host's lease on a shared board.

mod extender;
pub mod holder;
