//! `drover archive`

use board::{Request, Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Archive {
    /// The task
    id: TaskId,
}

impl Archive {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let answer = session.write_quietly(&Request::Archive { task: self.id })?;
        session.report(&answer)
    }
}
