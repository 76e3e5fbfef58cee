//! The rules: every change to the board is a function in one of these files. Start at `requests`.
//!
//! A rule changes the facts about a task, and then calls `settle`, which derives its state from them. One that
//! takes a [`Tx`](crate::Tx) only reads.

pub mod actors;
pub mod agents;
pub mod alerts;
mod bulk;
pub mod deadlines;
pub(crate) mod decisions;
pub mod forges;
pub mod handover;
pub mod hosts;
pub(crate) mod idempotency;
pub mod input;
pub mod landing;
pub mod locks;
pub mod log_ends;
pub mod messages;
pub(crate) mod opened;
pub mod profiles;
pub(crate) mod requests;
pub mod retention;
pub(crate) mod reviews;
pub mod runs;
pub mod schedules;
pub mod selection;
pub mod service_history;
pub mod services;
pub mod tallies;
pub mod tasks;
pub mod uploads;
