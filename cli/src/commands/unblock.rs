//! `drover unblock`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Unblock {
    /// The task
    id: TaskId,
    /// Your decision. It goes in the thread, and so in the next run's brief
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

impl Unblock {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Unblock { task: self.id, note: self.note })
    }
}
