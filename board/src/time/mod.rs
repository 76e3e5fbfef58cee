//! Instants and durations.

mod parse_date;
mod units;

pub use units::{Age, At, Span, Time};
