//! `drover edit`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::input::task_options::TaskOptions;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Edit {
    /// The task
    id: TaskId,
    /// A new title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// The same as --title
    #[arg(value_name = "TITLE", conflicts_with = "title")]
    bare_title: Option<String>,
    #[command(flatten)]
    options: TaskOptions,
}

impl Edit {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Edit {
            task: self.id,
            changes: self.options.into_draft(self.title.or(self.bare_title))?,
        })
    }
}
