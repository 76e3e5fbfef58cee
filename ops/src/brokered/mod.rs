//! Commands and tools that a confined run asks for: the `drover` inside its sandbox, and the broker outside that acts for it.

mod inside;
mod outside;

pub use inside::{forward, sandboxed_home};
pub use outside::{ConfinedCaller, confined_caller, create_file, open_file};
