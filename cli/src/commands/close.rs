//! `drover close`

use board::{Request, Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Close {
    /// The task
    id: TaskId,
}

impl Close {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.decide(&Request::Close { task: self.id })
    }
}
