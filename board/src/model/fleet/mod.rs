//! The profiles: what their files say, and what the board remembers of them.

mod hold;
mod host_fleet;
mod policy;

pub use hold::*;
pub use host_fleet::*;
pub use policy::*;
