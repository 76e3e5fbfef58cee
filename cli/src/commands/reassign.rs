//! `drover reassign`

use ops::board::{Name, Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Reassign {
    /// The task
    id: TaskId,
    /// The profile to take it
    profile: Name,
}

impl Reassign {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Reassign { task: self.id, profile: self.profile })
    }
}
