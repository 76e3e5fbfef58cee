//! Git for a confined run: what the run sees of it, and how nothing that the run leaves is ever executed outside.
//!
//! A run never writes to the repository. It gets a private git folder, from which its commits are fetched afterwards.

mod disarm;
mod export;
mod exposure;
mod hooks;
mod import;
mod settings;

pub use exposure::{Exposure, GitMount, WorkspaceKind, settle};
pub use hooks::{RunConfined, has_commit_hooks, owed_checkout_hook};
pub use settings::{identity, without_credentials};
