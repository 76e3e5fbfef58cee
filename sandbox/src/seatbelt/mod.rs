//! The sandbox of macOS. Seatbelt has no mounts and no namespaces: it only allows or denies each operation on the real machine.
//! So the rules become a policy, and whatever bubblewrap would mount somewhere else is reached through a variable or a link.

mod launch;
mod policy;
pub mod self_test;

pub use launch::run;
