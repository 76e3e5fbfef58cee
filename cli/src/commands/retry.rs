//! `drover retry`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Retry {
    /// The task
    id: TaskId,
}

impl Retry {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Retry { task: self.id })
    }
}
