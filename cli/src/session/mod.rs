//! What every command starts from: the home, who is asking, and where to print.

pub mod announce;
pub mod broker;
mod caller;
pub mod events;
mod report;
mod state;

pub use state::{Globals, Session};
