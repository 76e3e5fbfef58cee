//! Printing for people and for programs.

pub mod json_lines;
pub mod output;
pub mod preview;
pub mod readable;
