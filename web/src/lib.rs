//! The HTTP API, the dashboard's files and the metrics.
//!
//! A request passes `guard`, is read whole and within bounds by `bodies`, and is then answered by a
//! plain function in `api` on one of the few threads of `boards`. So a slow client never holds a
//! connection to the board, and a busy board never holds the event loop. This crate must not know
//! processes or the board's rules: it does what the command line does, through `client`.

mod api;
mod assets;
mod boards;
mod bodies;
mod call;
mod guard;
mod listener;
mod metrics;
mod openapi;
mod parameters;
mod reply;
mod router;
mod stream;
mod token;

pub use listener::Server;

/// What all requests share.
struct Site {
    home: ops::home::Home,
    guard: guard::Guard,
    boards: boards::Boards,
    bodies: bodies::Bodies,
    streams: stream::Streams,
    metrics: metrics::Metrics,
}
