//! `drover adopt`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Adopt {
    /// The task
    id: TaskId,
}

impl Adopt {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let task = session.perform(operations::Adopt { task: self.id })?;
        let owner = task.owner.as_ref().map_or("nobody", |owner| owner.as_str());
        session.out.either(&task, format_args!("task {} belongs to {owner}, and is {}", task.id, task.state))
    }
}
