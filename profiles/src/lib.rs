//! Reads and checks `drover.toml` and the profiles beside it.
//!
//! [`Config::load`] never fails as a whole: a file with an error is reported, and its last good
//! version stands in for it. This crate must not know about SQL or processes.

pub mod agent;
mod config;
pub mod file;
mod forge;
mod network;
mod preset;
mod profile;
mod receiver;
mod sandbox;
mod secrets;
mod settings;
mod size;
mod stamp;

pub use config::Config;
pub use forge::{ForgeKind, ForgeSettings, MergeMethod, is_a_repository};
pub use network::{NetworkRule, is_loopback_name};
pub use preset::Preset;
pub use profile::Profile;
pub use receiver::{Address, Format, Receiver, Url, without_urls};
pub use sandbox::SandboxRules;
pub use secrets::SecretsFile;
pub use settings::{LogLimits, Retention, Settings, WorkspaceRetention};
pub use stamp::ConfigStamp;

/// What `drover init` writes, by path in the home.
pub const STARTER_FILES: [(&str, &str); 2] = [
    ("drover.toml", include_str!("../starter/drover.toml")),
    ("profiles/example.toml", include_str!("../starter/example.toml")),
];
