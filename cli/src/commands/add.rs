//! `drover add`

use std::path::PathBuf;

use board::limits::{self, Limit};
use board::{After, Code, Draft, Request, Result, TaskId, Tx};

use crate::preview::{self, Preview};
use crate::session::Session;
use crate::task_file;
use crate::task_options::{TaskOptions, origin};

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
    /// Publish all the tasks of a CSV, JSON Lines, JSON or TOML file, or none; `-` reads stdin
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    options: TaskOptions,
}

impl NewTasks {
    /// The tasks that these arguments describe. With `keyed`, a lone task takes the command's key.
    pub fn into_drafts(self, most: Limit, keyed: bool, session: &mut Session) -> Result<Vec<Draft>> {
        let after = self.after.map(|ids| ids.into_iter().map(After::Task).collect());
        let input = self.options.input;
        let given = Draft {
            after,
            like: self.like,
            own: self.own.then_some(true),
            runs: self.runs,
            ..self.options.into_draft(self.title)?
        };
        match &self.from {
            Some(_) if given != Draft::default() => {
                Code::Usage.fail("--from takes every field from its file, so it goes with no title, command or other option of a task")
            }
            Some(path) => task_file::read(path, input, most, &mut session.out),
            // One key space serves this and a file's rows, so either can repeat the other.
            None => Ok(vec![Draft { key: keyed.then(|| session.key()).flatten(), ..given }]),
        }
    }
}

impl Add {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let from_a_file = self.tasks.from.is_some();
        let drafts = self.tasks.into_drafts(limits::TASKS_AT_ONCE, true, session)?;
        ops::repositories::check_drafts(session.open()?, &drafts, None)?;
        if self.dry_run {
            return rehearse(session, drafts);
        }
        let answer = session.write(&Request::Publish { origin: origin(&drafts)?, drafts })?;
        match (answer.tasks(), session.out.json) {
            (ids, false) => ids.iter().try_for_each(|id| session.out.line(id))?,
            (ids, true) => {
                let tasks =
                    session.read(|tx| ids.iter().map(|&id| tx.task_view(id)).collect::<Result<Vec<_>>>())?;
                match (tasks.as_slice(), from_a_file) {
                    ([task], false) => session.out.value(task)?,
                    _ => session.out.value(&tasks)?,
                }
            }
        }
        warn_if_unroutable(session, answer.tasks())
    }
}

fn rehearse(session: &mut Session, drafts: Vec<Draft>) -> Result<()> {
    let rows = preview::rows(&drafts);
    let request = Request::Publish { origin: origin(&drafts)?, drafts };
    let (caller, key) = (session.caller()?, session.key());
    let (preview, stuck) =
        session.open()?.board.rehearse(&caller, key.as_deref(), &request, |tx, answer, first_new| {
            Ok((Preview::of(tx, &rows, answer.tasks(), first_new)?, first_unroutable(tx, answer.tasks())?))
        })?;
    preview.print(&mut session.out)?;
    if let Some((nth, why)) = stuck {
        session.out.note(format_args!("no profile would take row {} yet: {why}", rows[nth]));
    }
    Ok(())
}

pub fn warn_if_unroutable(session: &mut Session, ids: &[TaskId]) -> Result<()> {
    if let Some((nth, why)) = session.open()?.board.read(|tx| first_unroutable(tx, ids))? {
        session.out.note(format_args!("no profile will take task {} yet: {why}", ids[nth]));
    }
    Ok(())
}

/// Its place among `ids`, and the reason. A large file is judged by its first rows: `why` covers the rest.
fn first_unroutable(tx: &Tx<'_>, ids: &[TaskId]) -> Result<Option<(usize, String)>> {
    let agents = tx.agents()?;
    for (nth, &id) in ids.iter().enumerate().take(1000) {
        let route = tx.task(id)?.route();
        if let (Err(why), false) =
            (tx.fleet.takers(&route), agents.iter().any(|agent| route.bars(agent).is_none()))
        {
            return Ok(Some((nth, why.to_string())));
        }
    }
    Ok(None)
}
