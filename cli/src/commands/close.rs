//! `drover close`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Close {
    /// The task
    id: TaskId,
}

impl Close {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Close { task: self.id })
    }
}
