//! Talks to a forge: GitHub, Gitea or Forgejo. It reads issues, pull requests, checks and reviews, and posts what it is
//! given. It decides nothing about tasks, and starts no git.

mod address;
mod api;
mod connect;
mod error;
mod gitea;
mod github;
mod interface;
mod model;
pub mod posts;

pub use address::Address;
pub use connect::connect;
pub use error::{Error, Result};
pub use interface::Forge;
pub use model::*;
