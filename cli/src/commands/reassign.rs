//! `drover reassign`

use board::{Name, Request, Result, TaskId};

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
        session.decide(&Request::Reassign { task: self.id, profile: self.profile })
    }
}
