//! The daemon: the loop that feeds the dispatcher and carries out its orders, the alerts that it sends, and the merge queues.
//!
//! The daemon holds nothing that matters. The board has the claims, the keepers have the processes and their exit records,
//! and a new daemon reads both. So it can be killed at any instant.

mod alerts;
mod clock;
mod forges;
mod handovers;
mod housekeeping;
mod landing;
mod landing_log;
mod launch;
mod lease;
mod log;
mod overwrites;
mod relay;
mod roles;
mod supervisor;
mod threads;

pub use alerts::delivery::{Announcement, announce};
pub use launch::launcher::variables_of;
pub use roles::{RELEASE_CGROUP, run_hidden_role};
pub use supervisor::event_loop::{Options, run};
