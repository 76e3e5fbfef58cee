//! `drover adopt`

use board::{Request, Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Adopt {
    /// The task
    id: TaskId,
}

impl Adopt {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.write_quietly(&Request::Adopt { task: self.id })?;
        let task = session.read(|tx| tx.task_view(self.id))?;
        let owner = task.owner.as_ref().map_or("nobody", |owner| owner.as_str());
        session.out.either(&task, format_args!("task {} belongs to {owner}, and is {}", task.id, task.state))
    }
}
