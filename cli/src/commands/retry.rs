//! `drover retry`

use board::{Request, Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Retry {
    /// The task
    id: TaskId,
}

impl Retry {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.decide(&Request::Retry { task: self.id })
    }
}
