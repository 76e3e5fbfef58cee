//! Printing for people and for programs.

pub mod diff;
pub mod json_lines;
pub mod output;
pub mod preview;
pub mod readable;
pub mod report;
