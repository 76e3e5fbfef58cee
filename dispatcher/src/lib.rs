//! One tick of supervision, as a function: given the board, what processes did and the time, it
//! records the outcomes and returns what to start, what to stop and when to wake.
//!
//! It needs nothing from earlier ticks, so a new daemon carries on exactly where a dead one stopped.
//! [`why`] asks the same code whether a task can start, so its answer cannot drift from what the
//! dispatcher does. This crate must not know about real processes or real clocks.

mod capacity;
mod host_share;
mod idle;
mod lookahead;
mod start;
mod stuck;
mod tick;
mod watchlist;
pub mod why;

pub use lookahead::{RemainingWork, refuse_deadlock, remaining_work, wants_a_daemon};
pub use start::Start;
pub use stuck::{Need, StoppedTask, Stuck, all_stuck};
pub use tick::{Disruption, Input, Mode, Orders, Report, record, tick};
pub use watchlist::Watchlist;
