//! `drover edit`

use board::{Request, Result, TaskId};

use crate::session::Session;
use crate::task_options::{TaskOptions, origin};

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
        let changes = self.options.into_draft(self.title.or(self.bare_title))?;
        ops::repositories::check_drafts(session.open()?, std::slice::from_ref(&changes), Some(self.id))?;
        let origin = origin(std::slice::from_ref(&changes))?;
        session.decide(&Request::Edit { task: self.id, changes: Box::new(changes), origin })
    }
}
