//! Confined runs. All that they are refused is a decoy: a file or a server that the test itself made.

mod board;
mod files;
mod git;
mod network;
mod processes;
mod steps;
mod toolchains;
pub mod world;
