//! Watching the forges. Each profile that has one gets a process of its own, so a slow or dead forge delays nothing else.

mod context;
mod issues;
mod judge;
mod proposal;
mod pulls;
mod retries;
mod watcher;
mod wording;

pub use watcher::watch;
