//! The merge queues. Git's part is the daemon's; what follows from it for the tasks is decided here.

pub(crate) mod by_hand;
pub mod outcomes;
pub mod queues;
