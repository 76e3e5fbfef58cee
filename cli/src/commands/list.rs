//! `drover list`

use ops::board::view::TaskView;
use ops::board::{Name, Result, TaskState, Time, text};
use ops::input::parse_state;
use ops::operations;

use crate::print::output::{cell, maybe, state_cell};
use crate::session::Session;

const USUAL_LIMIT: usize = 50;

#[derive(clap::Args)]
pub struct List {
    /// Only tasks in this state: waiting, ready, running, blocked, review, done or cancelled; may be repeated
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',', value_parser = parse_state)]
    states: Vec<TaskState>,
    /// Only tasks of this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<Name>,
    /// Only tasks with this label; may be repeated
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<String>,
    /// Only tasks that this schedule published
    #[arg(long, value_name = "NAME")]
    schedule: Option<Name>,
    /// Only tasks with this text in the title or the body
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// How many of the newest to list [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// List all that match, archived ones too
    #[arg(long)]
    all: bool,
}

impl List {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let limit = self.limit.unwrap_or(if self.all { usize::MAX } else { USUAL_LIMIT });
        let Self { profile, labels: label, schedule, search, all: archived, .. } = self;
        let state = self.states.iter().map(ToString::to_string).collect();
        let list = operations::ListTasks {
            state,
            profile,
            label,
            schedule,
            search,
            archived,
            limit: Some(limit),
            before: None,
        };
        let page = session.perform(list)?;
        let (mut tasks, more) = (page.tasks, page.next.is_some());
        tasks.reverse();
        let cut = more.then(|| match self.limit {
            Some(_) => format!("these are the newest {limit}; older tasks match too"),
            None => format!("these are the newest {limit}; --all lists every one"),
        });
        if session.out.json {
            cut.into_iter().for_each(|cut| session.out.note(cut));
            return session.out.value(&tasks);
        }
        if tasks.is_empty() && !more {
            session.out.note("no task matches");
            return Ok(());
        }
        let now = Time::now();
        let row = |task: &TaskView| {
            let (profile, age) =
                (task.profile.as_ref().or(task.worker.as_ref()), now.since(task.created_at).coarse());
            vec![
                cell(task.id),
                state_cell(task.state),
                maybe(profile),
                cell(age),
                cell(&task.title),
                cell(remark(task, now)),
            ]
        };
        session.out.table(&["ID", "STATE", "PROFILE", "AGE", "TITLE", "NOTE"], tasks.iter().map(row))?;
        cut.into_iter().for_each(|cut| session.out.note(cut));
        Ok(())
    }
}

/// What a reader would ask next about a task in this state.
fn remark(task: &TaskView, now: Time) -> String {
    match (&task.blocked_reason, task.retry_at, task.not_before.filter(|&at| at > now)) {
        (Some(reason), _, _) => text::clip(reason.lines().next().unwrap_or_default(), 100).into(),
        (None, Some(at), _) => format!("retry in {}", at.since(now).coarse()),
        (None, None, Some(at)) if task.state == TaskState::Waiting => format!("not before {}", at.local()),
        (None, None, _) if task.state == TaskState::Waiting => {
            format!("after {}", text::list(&task.after, 5))
        }
        (None, None, _) if task.archived => "archived".into(),
        (None, None, _) => String::new(),
    }
}
