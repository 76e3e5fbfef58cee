//! What people and programs are shown of the board. A view only reads.

pub mod brief;
pub mod inbox;
pub mod landings;
pub mod recent;
pub mod replay;
pub mod report;
pub mod schedules;
pub mod services;
pub mod spending;
pub mod stats;
mod tasks;

pub use tasks::*;
