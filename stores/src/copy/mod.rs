//! A copy of a whole board that belongs to no home and to neither database: a backup, or an export.
//!
//! Both are made of the same pieces, and come back through the same loader, which checks them
//! and ends the runs whose processes stayed behind.

mod backup;
mod export;
mod lines;
mod loader;
mod piece;
mod references;
pub(crate) mod shelves;
mod source;

pub use backup::{Backup, Used, back_up, finished_since, restore};
pub use export::{export, import};
pub use loader::Loaded;
pub use piece::{Contents, Files};
