//! The board in a SQLite file.

mod connection;
mod copies;
mod deletion;
pub(crate) mod errors;
mod file_ids;
pub(crate) mod foreign_file;
mod gate;
mod journal;
mod listing;
mod log_sync;
mod move_marker;
mod reading;
mod replaced_files;
mod rows;
mod store;
mod text_index;

pub use connection::Sqlite;
pub use file_ids::FileIds;
pub use gate::Role;
pub use move_marker::MoveMarker;
