//! `drover add`

use std::path::PathBuf;

use ops::board::limits::{self, Limit};
use ops::board::{After, Code, Draft, Restart, Result, TaskId};
use ops::operations::{Publish, first_unroutable};

use crate::input::each;
use crate::input::task_file::{self, Columns};
use crate::input::task_options::TaskOptions;
use crate::print::preview::{self, Preview};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Add {
    #[command(flatten)]
    tasks: NewTasks,
    /// Check everything and show what would be published, but add nothing
    #[arg(long)]
    dry_run: bool,
}

// Shared with `schedule add`. A doc comment here would replace both commands' help.
#[derive(clap::Args)]
pub struct NewTasks {
    /// What to call it [default: its command, or its body's first line]
    title: Option<String>,
    /// A task that must be done first; repeat it, or use commas
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    after: Option<Vec<TaskId>>,
    /// Start from a copy of this task, without its prerequisites and its start time
    #[arg(long, value_name = "ID")]
    like: Option<TaskId>,
    /// Be its owner: you answer its questions, and it is done only when you close it
    #[arg(long)]
    own: bool,
    /// How many results it wants, each from a different actor [default: 1]
    #[arg(long, value_name = "N")]
    runs: Option<u32>,
    /// Publish all the tasks of a CSV, JSON Lines, JSON or TOML file, or none; `-` reads stdin. Other options are defaults for its rows
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    columns: Columns,
    /// Publish a task for each line of a file, which replaces {} in the command, and is $1 in --sh; `-` reads stdin
    #[arg(long, value_name = "FILE", conflicts_with = "from")]
    each: Option<PathBuf>,
    /// The items of --each end with NUL, as from `find -print0`
    #[arg(short = '0', long = "null", requires = "each")]
    nul: bool,
    /// Make it a service, whose program is started again: always, or on-failure
    #[arg(long, value_name = "WHEN")]
    restart: Option<Restart>,
    #[command(flatten)]
    options: TaskOptions,
}

impl NewTasks {
    /// The tasks that these arguments describe.
    pub fn into_drafts(self, most: Limit, session: &mut Session) -> Result<Vec<Draft>> {
        let after = self.after.map(|ids| ids.into_iter().map(After::Task).collect());
        let input = self.options.input;
        let given = Draft {
            after,
            like: self.like,
            own: self.own.then_some(true),
            runs: self.runs,
            restart: self.restart,
            ..self.options.into_draft(self.title)?
        };
        match (&self.from, &self.each) {
            (Some(_), _) if given.title.is_some() => {
                Code::Usage.fail("--from takes the titles from its file, so it goes with no title")
            }
            (Some(path), _) => {
                let rows = task_file::read(path, input, &self.columns, most, &mut session.out)?;
                limits::TASK_FILE.check(rows.len() * ops::board::store::encode(&given)?.len())?;
                let own = |option: &str, is_given: bool, has_own: fn(&Draft) -> bool| {
                    let rows = rows.iter().filter(|row| is_given && has_own(row)).count();
                    (rows > 0).then(|| {
                        format!(
                            "{option} is a default, and is left out for {} with a value of its own",
                            ops::board::text::count(rows, "row")
                        )
                    })
                };
                let labels = own("--label", given.labels.is_some(), |row| row.labels.is_some());
                let after = own("--after", given.after.is_some(), |row| row.after.is_some());
                labels.into_iter().chain(after).for_each(|note| session.out.note(note));
                Ok(rows.into_iter().map(|row| row.or(&given)).collect())
            }
            (None, Some(path)) => each::read(path, input, self.nul, &given, most, &mut session.out),
            (None, None) => Ok(vec![given]),
        }
    }

    /// Whether they come from a file.
    pub fn are_many(&self) -> bool {
        self.from.is_some() || self.each.is_some()
    }
}

impl Add {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let from_a_file = self.tasks.are_many();
        let mut drafts = self.tasks.into_drafts(limits::TASKS_AT_ONCE, session)?;
        if !from_a_file {
            note_an_empty_folder(session, &drafts[0])?;
        }
        let rows = self.dry_run.then(|| preview::rows(&drafts));
        let publish =
            if from_a_file { Publish::Many(drafts) } else { Publish::One(Box::new(drafts.remove(0))) };
        let Some(rows) = rows else { return publish_and_print(session, publish) };
        let (preview, stuck) = session.with_client(|client| {
            publish.dry_run(client, |tx, ids, first_new| {
                Ok((Preview::of(tx, &rows, ids, first_new)?, first_unroutable(tx, ids)?))
            })
        })?;
        preview.print(&mut session.out)?;
        if let Some((nth, why)) = stuck {
            session.out.note(format_args!("no profile would take row {} yet: {why}", rows[nth]));
        }
        Ok(())
    }
}

/// Whoever gives an agent a task from inside a repository probably means it to work there.
fn note_an_empty_folder(session: &mut Session, draft: &Draft) -> Result<()> {
    if draft.command.is_some()
        || draft.dir.is_some()
        || draft.like.is_some()
        || ops::brokered::confined_caller().is_some()
    {
        return Ok(());
    }
    let config = &session.open()?.config;
    let name = draft.profile.as_ref().or(config.settings.default_profile.as_ref());
    let name =
        name.filter(|name| config.profiles.get(*name).is_some_and(|profile| profile.lacks_a_place)).cloned();
    let in_a_repository =
        |_: &_| std::env::current_dir().is_ok_and(|here| here.ancestors().any(|it| it.join(".git").exists()));
    if let Some(name) = name.filter(in_a_repository) {
        session.out.note(format!(
        "profile `{name}` has no `dir`, so its agent works in an empty folder, and not in this repository; \
         `drover init --agent NAME` writes profiles that work here"
    ));
    }
    Ok(())
}

fn publish_and_print(session: &mut Session, publish: Publish) -> Result<()> {
    if session.out.json {
        let tasks = session.perform(publish)?;
        return session.out.value(&tasks);
    }
    session.with_client(|client| publish.store(client))?.iter().try_for_each(|id| session.out.line(id))
}
