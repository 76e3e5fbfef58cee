//! The task board: what a task, a run and a profile's seat are, and who may change what.
//!
//! Every front end changes the board through [`Board::apply`], and the dispatcher through [`rules`]. The rules are
//! written once, over the [`store::Store`] interface, so a database adds SQL and no rules. This crate knows nothing
//! of databases or processes. It reads the time and draws random numbers only through [`Environment`],
//! so that a simulation can replay it exactly.

pub mod base64_bytes;
mod board;
mod command_line;
mod environment;
mod error;
mod json_schema;
mod json_shape;
pub mod limits;
mod model;
mod mutation;
mod remedy;
pub mod rules;
pub mod store;
pub mod text;
mod time;
mod tx;
pub mod view;

pub use board::Board;
pub use board::heartbeats::PlannedHeartbeat;
pub use environment::{Describe, Environment, LockFolders};
pub use error::{Class, Code, Error, Result};
pub use json_shape::JsonShape;
pub use model::*;
pub use mutation::Mutation;
pub use remedy::{Advice, PlainArgument, Remedy};
pub use rules::hosts::leases::{LeaseRenewal, LeaseWatch};
pub use rules::log_ends::LogEnd;
pub use rules::retention::{Purge, PurgeCursor, Purged};
pub use rules::runs::claims::ClaimOrder;
pub use rules::tasks::actions::Action;
pub use rules::tasks::contributions::Contribution;
pub use rules::uploads::Upload;
pub use time::{Age, At, Span, Time};
pub use tx::{Tx, WriteTx};

/// The kinds of record that only one rule uses. A copy of the board has to check them too.
pub mod records {
    pub use crate::rules::schedules::{prerequisites::SchedulePrerequisite, slots::Downtime};
    pub use crate::rules::{alerts::Cursor, deadlines::ClockStep, idempotency::IdempotencyKey};
    pub use crate::rules::{log_ends::StoredLogEnd, tasks::turns::ScheduledTask, uploads::UploadChunk};
}
