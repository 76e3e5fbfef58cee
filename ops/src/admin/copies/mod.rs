//! Backups, exports and moves of the board, with the files of the home that belong to it.

mod access;
mod backup;
mod export;
mod home_files;
mod move_files;
mod moving;
mod restore;
mod set_aside;

pub use backup::back_up;
pub use export::{export, import};
pub use moving::{move_board, undo_move};
pub use restore::{Restored, restore};
