//! One profile: what a kind of worker runs, where, and within which limits.

mod checked;
mod validation;
mod written;

pub use checked::Profile;
