//! The direction of dependencies: between the workspace's crates, and between the modules of each.
//! Also that the lowest crates leave the wording of commands to one file.

mod crates;
mod modules;
mod wording;
