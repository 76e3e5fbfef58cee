//! Removing finished tasks' workspaces, and forgetting old history.

mod disk_usage;
mod empty;
mod history;
mod in_use;
mod report;
mod round;

pub use disk_usage::DiskUsage;
pub use empty::EmptyFolders;
pub use report::{Forgotten, Report};
pub use round::Round;
