//! `drover reclaim`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Reclaim {
    /// The task
    id: TaskId,
}

impl Reclaim {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Reclaim { task: self.id })
    }
}
