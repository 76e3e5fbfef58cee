//! Reviewing results and landing them.

use ops::board::{Action, Code, LandMethod, Result, RunId, TaskId, limits};
use ops::operations;

use super::bulk::{self, Targets};
use crate::input::task_options::free_text;
use crate::input::text_input::TextInput;
use crate::print::diff;
use crate::session::Session;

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
        session.perform_and_report(operations::Reject { task, reason, run: self.run, notes: Vec::new() })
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
    #[command(flatten)]
    targets: Targets,
    /// squash, merge, rebase or pr [default: the profile's `land`, or else merge]
    #[arg(long, value_parser = |given: &str| given.parse::<LandMethod>().map_err(|_| "give squash, merge, rebase or pr"))]
    method: Option<LandMethod>,
}

impl Land {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Targets { ids, scope } = self.targets;
        let selection = scope.filters.select(ids);
        let named =
            selection.ids.iter().map(|ids| if let ops::board::Ids::One(id) = ids { Some(*id) } else { None });
        // Ids alone go to the board as they are, so that a repeat under the same key is the same request.
        let (tasks, passed_over) = match named.collect::<Option<Vec<_>>>() {
            Some(tasks) if !tasks.is_empty() && !selection.has_filters() => (tasks, Vec::new()),
            Some(_) | None => {
                session.with_client(|client| operations::fitting(client, &selection, Action::Land))?
            }
        };
        let land = operations::Land { tasks, method: self.method };
        let queued = match land {
            _ if land.tasks.is_empty() => Vec::new(),
            land if scope.dry_run => session.with_client(|client| land.dry_run(client))?.tasks,
            land => session.perform(land)?.tasks,
        };
        if session.out.json {
            session.out.value(&queued)?;
        } else if scope.dry_run || queued.is_empty() {
            let ids: Vec<TaskId> = queued.iter().map(|task| task.id).collect();
            let did = if scope.dry_run { "would queue" } else { "queued" };
            session.out.line(format_args!("{did} {}", bulk::counted(&ids, "")))?;
        } else {
            queued.iter().try_for_each(|task| session.report(task))?;
        }
        passed_over.iter().for_each(|passed| session.out.note(bulk::passed_over(passed)));
        Ok(())
    }
}
