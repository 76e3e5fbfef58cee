//! `drover cancel`

use board::{Answer, Request, Result, TaskId, text};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Cancel {
    /// The task
    pub id: TaskId,
    /// Stop its worker, if it has one
    #[arg(long)]
    pub force: bool,
    /// Cancel every task that comes after it as well. Without this they are blocked
    #[arg(long)]
    pub cascade: bool,
}

impl Cancel {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let answer =
            session.write(&Request::Cancel { task: self.id, force: self.force, cascade: self.cascade })?;
        session.report(&Answer::Task(self.id))?;
        let mut blocked = session.read(|tx| tx.dependents(self.id))?;
        blocked.retain(|(_, state)| !state.is_final());
        match answer.tasks() {
            [_, others @ ..] if !others.is_empty() => {
                session.out.note(format_args!("also cancelled: task {}", text::list(others, 20)))
            }
            _ if blocked.is_empty() => {}
            _ => {
                let ids: Vec<TaskId> = blocked.into_iter().map(|(id, _)| id).collect();
                session.out.note(format_args!(
                    "what comes after it can never start, and is blocked: task {}",
                    text::list(&ids, 20)
                ));
            }
        }
        Ok(())
    }
}
