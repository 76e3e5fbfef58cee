//! What a terminal would show of a program's output: its colours, a progress bar as its last state, and no escape code.
//!
//! The terminal is as wide as its longest line, and nothing scrolls away or is cleared from above the cursor, since the
//! output is being read as a record.

mod screen;
mod style;

use std::borrow::Cow;

pub use screen::{Screen, Span};
pub use style::Style;

/// Whether a terminal would do more with `c` than show it.
pub fn is_a_control(c: char) -> bool {
    c.is_control() && c != '\n' && c != '\t'
}

/// `output` as it would be shown, without its colours.
pub fn plain(output: &str) -> Cow<'_, str> {
    if output.contains(is_a_control) { Screen::of(output).text().into() } else { output.into() }
}
