//! What operations answer with, where that takes more than the board.

pub mod changed_files;
pub mod changes;
pub mod hosts;
pub mod output;
pub mod roster;
pub mod status;
pub(crate) mod tasks;
pub mod transcript;
