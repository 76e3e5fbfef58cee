//! The commands. `table` lists them all. A large one has a file of its own, and the rest are grouped by subject.

mod add;
mod agents;
mod artifact;
mod copies;
mod daemon;
mod decisions;
mod demo;
mod doctor;
mod fleet;
mod gc;
mod host;
mod import;
mod init;
mod logs;
mod manuals;
mod messages;
mod moving;
mod notify;
mod once;
mod one_operation;
mod reviews;
mod runs;
mod sandbox;
mod schedule;
mod schedule_import;
mod service;
mod show;
mod stats;
mod status;
mod stop;
mod table;
mod tasks;
mod wait;
mod web;

pub use table::Command;
