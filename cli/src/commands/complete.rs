//! `drover complete`

use board::{Request, Result, TaskId, limits};

use crate::session::Session;
use crate::task_options::{prose, text_or_stdin};

#[derive(clap::Args)]
pub struct Complete {
    /// The task
    id: TaskId,
    /// What was done, for the tasks that come after it; `-` reads stdin
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    summary: String,
}

impl Complete {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.decide(&Request::Complete {
            task: self.id,
            summary: text_or_stdin(self.summary, limits::SUMMARY)?,
        })
    }
}
