//! From a claimed run to what its keeper needs.

mod confinement;
pub mod launcher;
mod workspace;
