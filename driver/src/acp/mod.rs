//! The client's side of the Agent Client Protocol: one prompt, in a new session or a loaded one.

mod permissions;
mod session;
mod transport;

pub use session::{Outcome, converse};
