//! `drover brief`

use board::{Result, TaskId};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Brief {
    /// The task [default: this run's own]
    id: Option<TaskId>,
}

impl Brief {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let id = session.task_or_own(self.id)?;
        let brief = session.open()?.brief(id)?;
        session.out.either(&serde_json::json!({ "task": id, "brief": brief }), brief.trim_end())
    }
}
