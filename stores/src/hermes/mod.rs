//! Taking over the tasks of a Hermes Kanban board: what its rows mean here, and what has no meaning here.

mod card;
mod database;
mod history;
mod import;
mod links;
mod report;
mod rows;
mod runs;
mod task;

pub use import::import;
pub(crate) use report::Receipt;
pub use report::{Imported, Options, Report, Unmapped};
pub use rows::Kanban;
