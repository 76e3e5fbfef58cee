//! `drover archive`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Archive {
    /// The task
    id: TaskId,
}

impl Archive {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Archive { task: self.id })
    }
}
