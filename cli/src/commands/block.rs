//! `drover block`

use ops::board::{Answer, Result, view};
use ops::operations;

use crate::input::task_options::prose;
use crate::session::Session;
use crate::session::announce;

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
        let (task, reason) = session.id_and_text(self.first, self.second, "reason")?;
        let Some(task) = task else { return announce::ending(session, operations::BlockRun { reason }) };
        match session.with_client(|client| operations::Block { task, reason }.store(client))? {
            Answer::Run(run) => announce::ending(session, operations::ShowRun { run }),
            _ => session.read(|tx| view::task_view(tx, task)).and_then(|task| session.report(&task)),
        }
    }
}
