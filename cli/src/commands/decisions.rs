//! Decisions about one task.

use ops::board::{Answer, Name, Result, TaskId, limits, view};
use ops::operations;

use super::one_operation::one_operation;
use crate::input::task_options::{TaskOptions, free_text};
use crate::input::text_input::TextInput;
use crate::session::{Session, announce};

one_operation! {
    Archive {
        /// The task
        #[arg(value_name = "ID")]
        task: TaskId,
    }

    Reclaim {
        /// The task
        #[arg(value_name = "ID")]
        task: TaskId,
    }

    Retry {
        /// The task
        #[arg(value_name = "ID")]
        task: TaskId,
    }

    Reassign {
        /// The task
        #[arg(value_name = "ID")]
        task: TaskId,
        /// The profile to take it
        profile: Name,
    }

    Unblock {
        /// The task
        #[arg(value_name = "ID")]
        task: TaskId,
        /// Your decision. It goes in the thread, and so in the next run's brief
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        note: Option<String>,
    }

    Cancel {
        /// The task
        #[arg(value_name = "ID")]
        task: TaskId,
        /// Stop its worker, if it has one
        #[arg(long)]
        force: bool,
        /// Cancel every task that comes after it as well. Without this they are blocked
        #[arg(long)]
        cascade: bool,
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

#[derive(clap::Args)]
pub struct Block {
    /// The task. A run leaves it out
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = free_text)]
    first: String,
    /// What must be decided, in one sentence
    #[arg(value_name = "REASON", allow_hyphen_values = true, value_parser = free_text)]
    second: Option<String>,
}

impl Block {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (task, reason) = session.id_and_text(self.first, self.second, "reason")?;
        let Some(task) = task else { return announce::end_of_run(session, operations::BlockRun { reason }) };
        let is_only_run = session.own_run()?.is_some_and(|run| run.task == task);
        match session.with_client(|client| operations::Block { task, reason }.store(client))? {
            Answer::Run(run) if is_only_run => announce::end_of_run(session, operations::ShowRun { run }),
            Answer::Run(run) => session.perform_and_report(operations::ShowRun { run }),
            _ => session.read(|tx| view::task_view(tx, task)).and_then(|task| session.report(&task)),
        }
    }
}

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
        session.perform_and_report(operations::Edit { task: self.id, changes })
    }
}
