//! Tests of the real binary, with real processes and a real database. Each is named for the promise that it holds.

mod daemon;
mod demo;
mod graph;
mod keepers;
mod logs;
mod onlooker;
mod processes;
mod sqlite;
