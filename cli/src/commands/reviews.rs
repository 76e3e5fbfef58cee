//! Reviewing results and landing them.

use ops::board::{Caller, Code, LandMethod, Result, RunId, TaskId, limits};
use ops::operations;

use crate::input::task_options::free_text;
use crate::input::text_input::TextInput;
use crate::print::diff;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Close {
    /// The task. A reviewer's run leaves it out
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = free_text)]
    first: Option<String>,
    /// What you found, for the record
    #[arg(value_name = "NOTE", allow_hyphen_values = true, value_parser = free_text)]
    second: Option<String>,
    /// With several results, the one to land
    #[arg(long)]
    run: Option<RunId>,
    /// Refuse unless this is the result's commit
    #[arg(long)]
    commit: Option<String>,
}

impl Close {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let is_a_note = |first: &String| self.second.is_none() && first.parse::<TaskId>().is_err();
        let (task, note) = match self.first {
            Some(first) if is_a_note(&first) && matches!(session.caller()?, Caller::Run(_)) => {
                (None, Some(first))
            }
            first => (first.map(|id| id.parse()).transpose()?, self.second),
        };
        let task = session.task_or_own(task)?;
        session.perform_and_report(operations::Close { task, run: self.run, commit: self.commit, note })
    }
}

#[derive(clap::Args)]
pub struct Reject {
    /// The task. A reviewer's run leaves it out
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = free_text)]
    first: String,
    /// What to change, and where; `-` reads stdin
    #[arg(value_name = "REASON", allow_hyphen_values = true, value_parser = free_text)]
    second: Option<String>,
    /// With several results, which one
    #[arg(long)]
    run: Option<RunId>,
    #[command(flatten)]
    input: TextInput,
}

impl Reject {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (task, reason) = session.id_and_text(self.first, self.second, "reason")?;
        if task.is_none() && reason.parse::<TaskId>().is_ok() {
            return Code::Usage.fail("give a reason, which is all that the author is told");
        }
        let reason = self.input.argument(reason, limits::NOTE)?;
        session.perform_and_report(operations::Reject { task, reason, run: self.run })
    }
}

#[derive(clap::Args)]
pub struct Diff {
    /// The task [default: this run's own]
    id: Option<TaskId>,
    /// Only how much each file changes
    #[arg(long)]
    stat: bool,
    /// Only the round of this run
    #[arg(long)]
    run: Option<RunId>,
}

impl Diff {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let asked =
            operations::Diff { task: Some(session.task_or_own(self.id)?), run: self.run, stat: self.stat };
        if session.out.json {
            let diff = session.perform(asked)?;
            return session.out.value(&diff);
        }
        let changes = session.with_client(|client| asked.changes(client))?;
        let secrets = session.client()?.secrets.clone();
        diff::print(&mut session.out, &changes, asked.options(), &secrets)
    }
}

#[derive(clap::Args)]
pub struct Land {
    /// The tasks. All are queued, or none
    #[arg(required = true, value_name = "ID")]
    tasks: Vec<TaskId>,
    /// squash, merge or rebase [default: the profile's `land`, or else merge]
    #[arg(long, value_parser = |given: &str| given.parse::<LandMethod>().map_err(|_| "give squash, merge or rebase"))]
    method: Option<LandMethod>,
}

impl Land {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let queued = session.perform(operations::Land { tasks: self.tasks, method: self.method })?;
        if session.out.json {
            return session.out.value(&queued.tasks);
        }
        queued.tasks.iter().try_for_each(|task| session.report(task))
    }
}
