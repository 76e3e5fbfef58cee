//! Backups, exports and moves of the board, with the files of the home that belong to it.

mod backup;
mod connection;
mod export;
mod home_files;
mod idle;
mod move_files;
mod moving;
mod restore;
mod set_aside;

pub use backup::back_up;
pub use export::{export, import};
pub use moving::{move_board, undo_move};
pub use restore::{Restored, restore};
