//! The decisions that take one task or many.

use ops::board::{
    Answer, Caller, Code, Decision, Ids, Name, PassedOver, Result, RunId, Selection, TaskId, id_ranges, text,
    view,
};
use ops::operations::{self, Decide};

use crate::input::selection::{CommonFilters, Filters, ids_and_text};
use crate::input::task_options::{TaskOptions, free_text};
use crate::session::{Session, announce};

// A doc comment on these two would replace the commands' help.
#[derive(clap::Args)]
pub struct Scope {
    #[command(flatten)]
    pub filters: Filters,
    /// Say what would change, and change nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(clap::Args)]
pub struct Targets {
    /// The tasks: ids, or ranges such as 10-20
    #[arg(value_name = "ID", value_delimiter = ',')]
    pub ids: Vec<Ids>,
    #[command(flatten)]
    pub scope: Scope,
}

/// The tasks of a command, and whether it only looks.
struct Chosen {
    selection: Selection,
    dry_run: bool,
}

impl Scope {
    fn with(self, ids: Vec<Ids>) -> Chosen {
        Chosen { selection: self.filters.select(ids), dry_run: self.dry_run }
    }
}

impl Targets {
    fn decide(self, session: &mut Session, decision: Decision) -> Result<()> {
        self.scope.with(self.ids).decide(session, decision)
    }
}

impl Chosen {
    fn single(&self) -> Option<TaskId> {
        self.selection.single().filter(|_| !self.dry_run)
    }

    fn decide(self, session: &mut Session, decision: Decision) -> Result<()> {
        if let Some(task) = self.single() {
            return decide_one(session, task, decision);
        }
        let (verb, past) = match decision {
            Decision::Retry => ("retry", "retried"),
            Decision::Cancel { .. } => ("cancel", "cancelled"),
            Decision::Block { .. } => ("block", "blocked"),
            Decision::Unblock { .. } => ("unblock", "unblocked"),
            Decision::Close { .. } => ("approve", "approved"),
            Decision::Archive => ("archive", "archived"),
            Decision::Reassign { .. } => ("reassign", "reassigned"),
            Decision::Edit { .. } => ("edit", "edited"),
        };
        let Self { selection, dry_run } = self;
        let decided =
            session.perform(Decide { selection, decision, dry_run, with_views: session.out.json })?;
        if session.out.json {
            return session.out.value(&decided);
        }
        let did = if dry_run { format!("would {verb}") } else { past.into() };
        session.out.line(format_args!("{did} {}", counted(&decided.ids, "")))?;
        decided.passed_over.iter().try_for_each(|passed| session.out.line(passed_over(passed)))
    }
}

/// `3 blocked tasks: 1-3`.
pub fn counted(ids: &[TaskId], adjective: &str) -> String {
    let count = text::count(ids.len(), format!("{adjective} task").trim_start());
    let ranges = id_ranges(ids);
    match ranges.len() {
        0 => count,
        1..=30 => format!("{count}: {}", ranges.join(" ")),
        _ => format!("{count}: {} …", ranges[..30].join(" ")),
    }
}

pub fn passed_over(PassedOver { state, tasks, reason }: &PassedOver) -> String {
    let why = if state.is_final() { String::new() } else { format!("\n  {}", text::line(reason, 400)) };
    format!("passed over {}{why}", counted(tasks, &state.to_string()))
}

fn decide_one(session: &mut Session, task: TaskId, decision: Decision) -> Result<()> {
    match decision {
        Decision::Retry => session.perform_and_report(operations::Retry { task }),
        Decision::Cancel { force, cascade } => {
            session.perform_and_report(operations::Cancel { task, force, cascade })
        }
        Decision::Block { reason } => block_one(session, task, reason),
        Decision::Unblock { note } => session.perform_and_report(operations::Unblock { task, note }),
        Decision::Close { note } => {
            session.perform_and_report(operations::Close { task, run: None, commit: None, note })
        }
        Decision::Archive => session.perform_and_report(operations::Archive { task }),
        Decision::Reassign { profile } => session.perform_and_report(operations::Reassign { task, profile }),
        Decision::Edit { changes, no_after, .. } => {
            session.perform_and_report(operations::Edit { task, no_after, changes: *changes })
        }
    }
}

fn block_one(session: &mut Session, task: TaskId, reason: String) -> Result<()> {
    let is_only_run = session.own_run()?.is_some_and(|run| run.task == task);
    match session.with_client(|client| operations::Block { task, reason }.store(client))? {
        Answer::Run(run) if is_only_run => announce::end_of_run(session, operations::ShowRun { run }),
        Answer::Run(run) => session.perform_and_report(operations::ShowRun { run }),
        _ => session.read(|tx| view::task_view(tx, task)).and_then(|task| session.report(&task)),
    }
}

#[derive(clap::Args)]
pub struct Retry {
    #[command(flatten)]
    targets: Targets,
}

impl Retry {
    pub fn run(self, session: &mut Session) -> Result<()> {
        self.targets.decide(session, Decision::Retry)
    }
}

#[derive(clap::Args)]
pub struct Archive {
    #[command(flatten)]
    targets: Targets,
}

impl Archive {
    pub fn run(self, session: &mut Session) -> Result<()> {
        self.targets.decide(session, Decision::Archive)
    }
}

#[derive(clap::Args)]
pub struct Unblock {
    #[command(flatten)]
    targets: Targets,
    /// Your decision. It goes in the thread, and so in the next run's brief
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
}

impl Unblock {
    pub fn run(self, session: &mut Session) -> Result<()> {
        self.targets.decide(session, Decision::Unblock { note: self.note })
    }
}

#[derive(clap::Args)]
pub struct Kill {
    #[command(flatten)]
    targets: Targets,
    /// Cancel every task that comes after it as well. Without this they are blocked
    #[arg(long)]
    cascade: bool,
}

impl Kill {
    pub fn run(self, session: &mut Session) -> Result<()> {
        Cancel { tasks: self, force: true }.run(session)
    }
}

#[derive(clap::Args)]
pub struct Cancel {
    #[command(flatten)]
    tasks: Kill,
    /// Stop its worker, if it has one
    #[arg(long)]
    force: bool,
}

impl Cancel {
    pub fn run(self, session: &mut Session) -> Result<()> {
        self.tasks
            .targets
            .decide(session, Decision::Cancel { force: self.force, cascade: self.tasks.cascade })
    }
}

#[derive(clap::Args)]
pub struct Reassign {
    /// The tasks, and last the profile to take them
    #[arg(value_name = "ID|PROFILE", required = true)]
    words: Vec<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Reassign {
    pub fn run(mut self, session: &mut Session) -> Result<()> {
        let profile: Name = self.words.pop().unwrap_or_default().parse()?;
        let ids =
            self.words.iter().flat_map(|word| word.split(',')).map(str::parse).collect::<Result<_>>()?;
        let chosen = self.scope.with(ids);
        if chosen.selection.is_empty() {
            return Code::Usage.fail("give the tasks, and then the profile to take them");
        }
        chosen.decide(session, Decision::Reassign { profile })
    }
}

// Only an argument that takes one value can start with a dash and still be followed by options.
#[derive(clap::Args)]
struct Words {
    /// The tasks: ids, or ranges such as 10-20. A run leaves out its own
    #[arg(value_name = "ID", allow_hyphen_values = true, value_parser = free_text)]
    first: Option<String>,
    /// After the tasks: the reason for a block, or what you found in a review
    #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = free_text)]
    second: Option<String>,
    #[arg(hide = true)]
    rest: Vec<String>,
}

impl Words {
    fn all(self) -> Vec<String> {
        self.first.into_iter().chain(self.second).chain(self.rest).collect()
    }
}

#[derive(clap::Args)]
pub struct Block {
    #[command(flatten)]
    words: Words,
    #[command(flatten)]
    scope: Scope,
}

impl Block {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (words, mut chosen) = (self.words.all(), self.scope.with(Vec::new()));
        if let ([reason], true) = (&words[..], chosen.selection.is_empty() && !chosen.dry_run)
            && session.caller()? != Caller::Operator
        {
            return announce::end_of_run(session, operations::BlockRun { reason: reason.clone() });
        }
        let reason;
        (chosen.selection.ids, reason) = ids_and_text(words)?;
        if reason.is_none() && !chosen.selection.is_empty() {
            return Code::Usage.fail("give a reason too, after the task's id");
        }
        match reason.filter(|_| !chosen.selection.is_empty()) {
            Some(reason) => chosen.decide(session, Decision::Block { reason }),
            None => {
                Code::Usage.fail("give the task's id and then the reason; only a run may leave out the id")
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Close {
    #[command(flatten)]
    words: Words,
    /// What you found, for the record
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    /// With several results, the one to land
    #[arg(long, conflicts_with = "dry_run")]
    run: Option<RunId>,
    /// Refuse unless this is the result's commit
    #[arg(long, conflicts_with = "dry_run")]
    commit: Option<String>,
    #[command(flatten)]
    scope: Scope,
}

impl Close {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Self { words, note, run, commit, scope } = self;
        let (ids, text) = ids_and_text(words.all())?;
        if note.is_some() && text.is_some() {
            return Code::Usage.fail("give the note once");
        }
        let (mut chosen, note) = (scope.with(ids), note.or(text));
        if chosen.selection.is_empty() {
            chosen.selection.ids.push(Ids::One(session.task_or_own(None)?));
        }
        match chosen.single() {
            Some(task) => session.perform_and_report(operations::Close { task, run, commit, note }),
            None if run.is_some() || commit.is_some() => {
                Code::Usage.fail("--run and --commit go with one task")
            }
            None => chosen.decide(session, Decision::Close { note }),
        }
    }
}

#[derive(clap::Args)]
pub struct Edit {
    /// The tasks: ids, or ranges such as 10-20. With none, --label and --profile choose tasks and change nothing
    #[arg(value_name = "ID")]
    words: Vec<String>,
    /// A new title, which may also follow the ids
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Add these prerequisites
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 1..)]
    after: Option<Vec<TaskId>>,
    /// Take these prerequisites away
    #[arg(long, value_name = "ID", value_delimiter = ',', num_args = 1..)]
    no_after: Vec<TaskId>,
    #[command(flatten)]
    options: TaskOptions,
    #[command(flatten)]
    filters: CommonFilters,
    /// Say what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Edit {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (ids, bare_title) = ids_and_text(self.words)?;
        if bare_title.is_some() && (self.title.is_some() || ids.is_empty()) {
            return Code::Usage.fail("give the tasks' ids first, and one title at most");
        }
        let mut changes = Box::new(self.options.into_draft(self.title.or(bare_title))?);
        changes.after = self.after.map(|ids| ids.into_iter().map(ops::board::After::Task).collect());
        let profile = changes.profile.take_if(|_| ids.is_empty());
        let labels = changes.labels.take_if(|_| ids.is_empty()).unwrap_or_default();
        let selection = Filters { common: self.filters, profile, labels }.select(ids);
        let decision = Decision::Edit { changes, no_after: self.no_after, origin: None };
        Chosen { selection, dry_run: self.dry_run }.decide(session, decision)
    }
}
