//! `drover block`

use board::{Request, Result};

use crate::session::Session;
use crate::task_options::prose;

#[derive(clap::Args)]
pub struct Block {
    /// The task. A run leaves it out
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = prose)]
    first: String,
    /// What must be decided, in one sentence
    #[arg(value_name = "REASON", allow_hyphen_values = true, value_parser = prose)]
    second: Option<String>,
}

impl Block {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (task, reason) = super::id_and_text(session, self.first, self.second, "reason")?;
        if task.is_some() && task != session.own_run()?.map(|run| run.task) {
            return session.decide(&Request::Block { task, reason, changed: None });
        }
        crate::announce::ending(session, |changed| Request::Block { task, reason, changed })
    }
}
