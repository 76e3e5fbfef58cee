//! Decisions about one task.

use ops::board::{Result, TaskId, limits};
use ops::operations;

use crate::input::task_options::free_text;
use crate::input::text_input::TextInput;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Reclaim {
    /// The task
    id: TaskId,
}

impl Reclaim {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Reclaim { task: self.id })
    }
}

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

#[derive(clap::Args)]
pub struct Effect {
    /// The task
    id: TaskId,
    /// The name that was given to `once`
    name: String,
    /// It did happen, so it is never tried again
    #[arg(long, required_unless_present = "did_not_happen", conflicts_with = "did_not_happen")]
    happened: bool,
    /// It did not happen, so the next run tries it
    #[arg(long)]
    did_not_happen: bool,
}

impl Effect {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Self { id: task, name, happened, .. } = self;
        session.perform_and_report(operations::SettleEffect { task, name, happened })
    }
}

#[derive(clap::Args)]
pub struct Complete {
    /// The task
    id: TaskId,
    /// What was done, for the tasks that come after it; `-` reads stdin
    #[arg(allow_hyphen_values = true, value_parser = free_text)]
    summary: String,
    #[command(flatten)]
    input: TextInput,
}

impl Complete {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let summary = self.input.argument(self.summary, limits::SUMMARY)?;
        session.perform_and_report(operations::Complete { task: self.id, summary })
    }
}
