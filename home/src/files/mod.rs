//! The files that tasks lock: naming them, and sharing the locks with other tools.

pub mod lock_folder;
pub mod naming;
