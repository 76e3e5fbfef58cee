//! A run from its claim to its end.

pub mod checks;
pub mod claims;
pub(crate) mod closing;
pub(crate) mod delivery;
pub mod denials;
pub mod effects;
pub(crate) mod ending;
pub mod exits;
mod models;
mod outages;
pub(crate) mod questions;
pub mod restored;
pub(crate) mod retries;
pub mod spending;
pub(crate) mod steering;
pub mod supervision;
pub(crate) mod worker;
