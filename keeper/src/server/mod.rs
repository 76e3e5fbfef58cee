//! The keeper process itself.

pub mod event_loop;
mod inspection;
mod leftovers;
mod output;
mod stopping;
mod token_file;
mod worker;
