//! `drover block`

use board::{Caller, Result, TaskId};
use ops::operations;

use crate::announce;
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
        let (task, reason) = session.id_and_text(self.first, self.second, "reason")?;
        match task {
            Some(task) if !speaks_for_its_run(session, task)? => {
                session.decide(operations::Block { task, reason })
            }
            Some(_) | None => announce::ending(session, operations::BlockRun { reason }),
        }
    }
}

/// An agent whose run on its own task is over speaks as the owner.
fn speaks_for_its_run(session: &mut Session, task: TaskId) -> Result<bool> {
    let Some(run) = session.own_run()?.filter(|run| run.task == task) else { return Ok(false) };
    let owner = session.read(|tx| tx.task(task))?.owner.map(Caller::Agent);
    Ok(run.state.is_live() || owner != Some(session.caller()?))
}
