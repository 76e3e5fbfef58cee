//! The direction of dependencies: between the workspace's crates, and between the modules of each.

mod crates;
mod modules;
