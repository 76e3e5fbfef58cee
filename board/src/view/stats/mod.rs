//! Statistics of runs, by profile and period.

mod period;
mod totals;

pub use period::Period;
pub use totals::*;
