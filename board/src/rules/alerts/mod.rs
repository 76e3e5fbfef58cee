//! Alerts: what each receiver is owed, and how that is put in words.

mod cursor;
mod digest;
mod receivers;
mod wording;

pub use cursor::*;
pub use digest::Digest;
pub use receivers::*;
pub use wording::Alert;
