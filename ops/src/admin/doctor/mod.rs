//! Examining a home, for `drover doctor`.

mod confinement;
mod database;
mod examine;
mod forges;
mod locks;
mod machine;
mod permissions;
mod processes;
mod programs;
mod report;
mod settings;

pub use examine::examine;
pub use report::{FindingCode, Found, Report, Status};
