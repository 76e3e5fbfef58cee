//! The HTTP API, the dashboard's files and the metrics.
//!
//! A request passes `guard`, is read whole and within bounds by `bodies`, and is then answered by its operation on one
//! of the few threads of `boards`. So a slow client never holds a connection to the board, and a busy board never holds
//! the event loop. This crate is an adapter: it serves the operations that declare a route.

mod assets;
mod boards;
mod bodies;
mod endpoint;
mod guard;
mod metrics;
mod openapi;
mod reply;
mod router;
mod server;
mod shared;
mod stream;
mod token;

pub use server::Server;
