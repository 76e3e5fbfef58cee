//! What every command starts from: the home, who is asking, and where to print.

mod caller;
mod report;
mod state;

pub use state::{Globals, Session};
