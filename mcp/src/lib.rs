//! The MCP server: the operations that declare a tool, offered to a model as one run or one agent.
//!
//! This crate is an adapter. It checks a model's loose arguments, calls the operation, and fits the answer to a
//! model's context, with what to do next.

mod advice;
mod arguments;
mod frame;
mod reply;
mod server;
mod tool;
mod transport;

pub use server::serve;
