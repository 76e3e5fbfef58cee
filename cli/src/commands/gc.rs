//! `drover gc`

use ops::board::{Age, Code, Name, Result, text};
use ops::client::OpenHome;
use ops::home::gc::{Forgotten, Report, Round};
use ops::profiles::{Retention, WorkspaceRetention};
use ops::workspaces::removal::KeepCode;

use crate::print::output::Output;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Gc {
    /// Say what would be removed and kept, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Remove workspaces that are finished and unchanged for this long, with a scratch folder's files [default: retention.workspaces, or 7 days for worktrees only]
    #[arg(long, value_name = "DURATION")]
    workspaces: Option<Age>,
    /// Forget tasks that finished this long ago [default: retention.tasks, never]
    #[arg(long, value_name = "DURATION")]
    tasks: Option<Age>,
}

impl Gc {
    pub fn run(self, session: &mut Session) -> Result<()> {
        if !self.dry_run {
            session.require_operator("clear up")?;
            session.client()?.collect_exits()?;
        }
        let OpenHome { home, config, board } = session.open()?;
        // The broken file may be the one that says to keep things longer.
        if let Some(error) = &config.settings_error {
            return Code::InvalidSettings
                .fail(format!("{error}; mend that first, since it says what is kept"));
        }
        let usual = config.settings.retention;
        let retention = Retention {
            workspaces: self.workspaces.map_or(usual.workspaces, |Age(span)| WorkspaceRetention::For(span)),
            tasks: self.tasks.map(|Age(span)| span).or(usual.tasks),
        };
        let (by, dry_run) = (Name::operator(), self.dry_run);
        let report = Round { home, config, retention, by, dry_run, keep_going: &|| true }.run(board)?;
        if session.out.json { session.out.value(&report) } else { print(&mut session.out, &report) }
    }
}

fn print(out: &mut Output, report: &Report) -> Result<()> {
    let [removed, kept, forgot] = if report.dry_run {
        ["would remove", "would keep", "would forget"]
    } else {
        ["removed", "kept", "forgot"]
    };
    let line = |text: &str| text::line(text, 4096);
    for place in &report.removed {
        let branch =
            place.branch.as_ref().map(|branch| format!(" and its branch, {branch}")).unwrap_or_default();
        out.line(format_args!("{removed} {}{branch}", line(&place.workspace)))?;
    }
    let (routine, notable): (Vec<_>, Vec<_>) =
        report.kept.iter().partition(|kept| kept.why.code.is_routine());
    for each in notable {
        out.line(format_args!("{kept} {}: {}", line(&each.place.workspace), line(&each.why.reason)))?;
    }
    let (with_files, routine): (Vec<_>, Vec<_>) =
        routine.into_iter().partition(|kept| kept.why.code == KeepCode::Files);
    if !with_files.is_empty() {
        let folders = text::count(with_files.len(), "scratch folder");
        out.line(format_args!(
            "{kept} {folders} with files; `--workspaces 7d` removes those that are a week old"
        ))?;
    }
    if !routine.is_empty() {
        let workspaces = text::count(routine.len(), "workspace");
        out.line(format_args!("{kept} {workspaces} of unfinished or recent tasks"))?;
    }
    let Forgotten { tasks, runs, messages, events } = report.forgotten;
    if report.forgotten != Forgotten::default() {
        let (tasks, runs) = (text::count(tasks, "task"), text::count(runs, "run"));
        let (messages, events) = (text::count(messages, "message"), text::count(events, "fleet event"));
        out.line(format_args!("{forgot} {tasks}, {runs}, {messages} and {events}"))?;
    } else if report.removed.is_empty() {
        out.line("nothing to remove")?;
    }
    if report.spared_tasks > 0 {
        let spared = text::count(report.spared_tasks, "old task");
        out.line(format_args!(
            "{kept} {spared} with a workspace, an unfinished dependent or an alert to send"
        ))?;
    }
    Ok(())
}
