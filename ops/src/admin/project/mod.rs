//! Proposing a coder and a reviewer for a repository, from what its files and its tools say.

mod commands;
mod crew;
mod registries;

pub use crew::Crew;
