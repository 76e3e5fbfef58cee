//! Reading tasks: the list, a brief, why one is not running, and the events.

use ops::board::view::TaskView;
use ops::board::{Result, TaskId, TaskState, Time, text};
use ops::client::Poller;

use ops::operations::{self, ListTasks, TaskPage};

use crate::input::selection::Filters;
use crate::print::output::{cell, indent, maybe, state_cell};
use crate::session::{Session, events};

const USUAL_LIMIT: usize = 50;

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    filters: Filters,
    /// Only tasks with each of these words in the title, the body or the command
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
        let most = self.limit.unwrap_or(if self.all { usize::MAX } else { USUAL_LIMIT });
        let Self { filters, search, all: archived, .. } = self;
        let ops::board::Selection { states, profile, labels: label, schedule, .. } =
            filters.select(Vec::new());
        let (state, limit) = (states.iter().map(ToString::to_string).collect(), Some(most));
        let list = ListTasks { state, profile, label, schedule, search, archived, limit, before: None };
        let TaskPage { mut tasks, next } = session.perform(list)?;
        tasks.reverse();
        let (now, headings) = (Time::now(), ["ID", "STATE", "PROFILE", "AGE", "TITLE", "NOTE"]);
        let row = |task: &TaskView| {
            let profile = maybe(task.profile.as_ref().or(task.worker.as_ref()));
            let (age, remark) = (now.since(task.created_at).coarse(), remark(task, now));
            vec![cell(task.id), state_cell(task.state), profile, cell(age), cell(&task.title), cell(remark)]
        };
        if next.is_none() || session.out.json {
            session.out.list(&tasks, "no task matches", &headings, row)?;
        } else {
            session.out.table(&headings, tasks.iter().map(row))?;
        }
        if next.is_some() {
            let rest = if self.limit.is_some() { "older tasks match too" } else { "--all lists every one" };
            session.out.note(format_args!("these are the newest {most}; {rest}"));
        }
        Ok(())
    }
}

/// What a reader would ask next about a task in this state.
fn remark(task: &TaskView, now: Time) -> String {
    let round = Some(task.rejections + 1).filter(|&round| round > 1 && !task.state.is_final());
    let round =
        round.map(|round| format!("{}round {round}", if task.sent_back { "sent back, " } else { "" }));
    let kind = task
        .schedule
        .as_ref()
        .map(|name| format!("schedule {name}"))
        .or(task.restart.map(|_| "service".into()));
    let parts: Vec<String> =
        kind.into_iter().chain(round).chain([situation(task, now)]).filter(|part| !part.is_empty()).collect();
    parts.join("; ")
}

fn situation(task: &TaskView, now: Time) -> String {
    let delivery = match (&task.reviewer, task.awaits_plan, &task.target, &task.landed) {
        _ if task.blocked_reason.is_some() || task.retry_at.is_some() || task.archived => None,
        (Some(reviewer), ..) => Some(format!("for {reviewer}")),
        (_, Some(planner), ..) => Some(format!("in the plan of {planner}")),
        (_, _, Some(target), _) if task.state == TaskState::Landing => {
            let through = task.pull_request.as_ref().map(|link| format!(", as pull request {}", link.number));
            Some(format!("for {target}{}", through.unwrap_or_default()))
        }
        (.., Some(landed)) => {
            Some(format!("landed on {} as {}", landed.target, text::short_commit(&landed.commit)))
        }
        (_, _, Some(target), None) if task.state == TaskState::Done => {
            Some(format!("not landed on {target}"))
        }
        (None, None, _, None) => None,
    };
    if let Some(delivery) = delivery {
        return delivery;
    }
    match (
        task.blocked_reason.as_ref().or(task.cancelled_reason.as_ref()),
        task.retry_at,
        task.not_before.filter(|&at| at > now),
    ) {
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

#[derive(clap::Args)]
pub struct Brief {
    /// The task [default: this run's own]
    id: Option<TaskId>,
}

impl Brief {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let task = session.task_or_own(self.id)?;
        let brief = session.perform(operations::Brief { task })?;
        session.out.either(&brief, brief.brief.trim_end())
    }
}

#[derive(clap::Args)]
pub struct Why {
    /// The task [default: the whole fleet]
    id: Option<TaskId>,
}

impl Why {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let why = session.perform(operations::Why { task: self.id })?;
        if session.out.json {
            return session.out.value(&why);
        }
        let subject = self.id.map_or("the fleet".into(), |id| format!("task {id}"));
        session.out.line(format_args!("{subject} is {}", why.state))?;
        for reason in &why.reasons {
            session.out.line(format_args!("- {} [{}]", indent(&reason.message, 4), reason.code))?;
            reason.fix.iter().try_for_each(|fix| session.out.line(format_args!("  next: {fix}")))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub struct Events {
    /// Only the events of this task
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// Only events after this sequence number
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    since: u64,
    /// Keep printing events as they happen
    #[arg(long, short)]
    follow: bool,
}

impl Events {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.read(|tx| self.task.map(|id| tx.task(id)).transpose())?;
        let mut events = events::Events { after: self.since, task: self.task };
        let mut poller = Poller::new(None);
        loop {
            events.read(session, |session, event| {
                if session.out.json {
                    return session.out.value(&event);
                }
                let worker =
                    event.worker.as_ref().filter(|_| event.task.is_none() || event.data.kind() == "claimed");
                let worker = worker.map(|name| format!(" ({name})")).unwrap_or_default();
                session.out.line(event.log_line() + &worker)
            })?;
            if !(self.follow && poller.wait()) {
                return Ok(());
            }
        }
    }
}
