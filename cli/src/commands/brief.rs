//! `drover brief`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Brief {
    /// The task [default: this run's own]
    id: Option<TaskId>,
}

impl Brief {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let task = session.task_or_own(self.id)?;
        let brief = session.perform(operations::Brief { task })?;
        session.out.either(&brief, brief.brief.trim_end())
    }
}
