//! What only commands do to a home: examining it, copying its board, starting and stopping its daemon, and side effects.

pub mod copies;
pub mod doctor;
mod effect;
pub mod project;
mod start;
pub mod stop;

pub use effect::EffectLock;
pub use start::start_detached;
