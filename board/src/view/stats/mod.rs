//! Statistics of runs, by profile and period.

mod period;
mod spread;
mod totals;

pub use period::Period;
pub use spread::Spread;
pub use totals::*;
