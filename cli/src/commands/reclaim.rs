//! `drover reclaim`

use board::{Request, Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Reclaim {
    /// The task
    id: TaskId,
}

impl Reclaim {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.decide(&Request::Reclaim { task: self.id })
    }
}
