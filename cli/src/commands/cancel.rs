//! `drover cancel`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Cancel {
    /// The task
    id: TaskId,
    /// Stop its worker, if it has one
    #[arg(long)]
    force: bool,
    /// Cancel every task that comes after it as well. Without this they are blocked
    #[arg(long)]
    cascade: bool,
}

impl Cancel {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Cancel {
            task: self.id,
            force: self.force,
            cascade: self.cascade,
        })
    }
}
