//! From a claimed run to what its keeper needs.

pub mod launcher;
mod workspace;
