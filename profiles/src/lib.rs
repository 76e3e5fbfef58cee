//! Reads and checks `drover.toml` and the profiles beside it.
//!
//! [`Config::load`] never fails as a whole: a file with an error is reported, and its last good
//! version stands in for it. This crate must not know about SQL or processes.

pub mod agent;
mod config;
pub mod file;
mod preset;
mod profile;
mod receiver;
mod settings;
mod size;

pub use config::{Config, Stamp};
pub use preset::Preset;
pub use profile::Profile;
pub use receiver::{Address, Receiver, Url, without_urls};
pub use settings::{LogLimits, Retention, Settings};
