//! `drover service`

mod command;
mod launchd;
mod systemd;

pub use command::Service;
