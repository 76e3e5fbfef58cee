//! A task: what its author wrote, what it asks for, and how far it has got.

mod base;
mod block;
mod draft;
mod lenient;
mod queue;
mod spec;
mod state;

pub use base::*;
pub use block::*;
pub use draft::*;
pub use lenient::one_or_many;
pub use queue::*;
pub use spec::*;
pub use state::*;
