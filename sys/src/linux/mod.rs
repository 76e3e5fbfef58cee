//! What only Linux has: /proc, pidfds, `clone` and subreapers.

mod activity;
mod confinement;
mod file_watch;
mod machine;
mod open_files;
mod spawn;
mod subreaper;
mod table;
mod wait;

pub use confinement::*;
pub use file_watch::*;
pub use machine::*;
pub use open_files::*;
pub use spawn::*;
pub use subreaper::*;
pub use table::*;
pub use wait::*;
