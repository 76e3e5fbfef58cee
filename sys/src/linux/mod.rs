//! What only Linux has: /proc, pidfds, `clone`, subreapers and systemd. Another system needs a module like it.

pub mod activity;
pub mod cgroup;
pub mod confinement;
pub mod descriptors;
pub mod locks;
pub mod machine;
pub mod open_files;
pub mod process;
pub mod spawn;
pub mod subreaper;
pub mod systemd;
pub mod wait;
