//! `drover complete`

use ops::board::{Result, TaskId, limits};
use ops::operations;

use crate::input::task_options::prose;
use crate::input::text_input::TextInput;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Complete {
    /// The task
    id: TaskId,
    /// What was done, for the tasks that come after it; `-` reads stdin
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    summary: String,
    #[command(flatten)]
    input: TextInput,
}

impl Complete {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let summary = self.input.argument(self.summary, limits::SUMMARY)?;
        session.perform_and_report(operations::Complete { task: self.id, summary })
    }
}
