//! "Why isn't this running?", answered from the code that decides it.

mod alerts;
mod cause;
mod fleet;
mod forges;
mod health;
mod hosts;
mod landing;
mod obstacles;
mod queues;
mod schedules;
mod task;

pub use alerts::receiver;
pub use cause::{Cause, Why, WhyCode};
pub use fleet::fleet;
pub use forges::forge_problems;
pub(crate) use forges::need_of_a_person;
pub use health::DaemonHealth;
pub use hosts::absence;
pub use hosts::problems_elsewhere;
pub(crate) use landing::hindrance_cause;
pub(crate) use obstacles::{Waits, idle, obstacle_cause};
pub use task::task;
