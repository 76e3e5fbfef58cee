//! `drover add`

use std::path::PathBuf;

use board::limits::{self, Limit};
use board::{After, Code, Draft, Request, Result, TaskId};

use crate::session::Session;
use crate::task_file;
use crate::task_options::{TaskOptions, origin};

#[derive(clap::Args)]
pub struct Add {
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

impl Add {
    /// The tasks that these arguments describe. `key` is asked only for a lone task.
    pub fn into_drafts(self, most: Limit, key: impl FnOnce() -> Option<String>) -> Result<Vec<Draft>> {
        let after = self.after.map(|ids| ids.into_iter().map(After::Task).collect());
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
            Some(path) => task_file::read(path, most),
            // One key space serves this and a file's rows, so either can repeat the other.
            None => Ok(vec![Draft { key: key(), ..given }]),
        }
    }

    pub fn run(self, session: &mut Session) -> Result<()> {
        let from_a_file = self.from.is_some();
        let drafts = self.into_drafts(limits::TASKS_AT_ONCE, || session.key())?;
        client::repositories::check_drafts(session.open()?, &drafts, None)?;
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

/// A large file is judged by its first rows: `why` covers the rest.
pub fn warn_if_unroutable(session: &mut Session, ids: &[TaskId]) -> Result<()> {
    let warning = session.open()?.board.read(|tx| {
        let agents = tx.agents()?;
        for &id in ids.iter().take(1000) {
            let route = tx.task(id)?.route();
            if let (Err(why), false) =
                (tx.fleet.takers(&route), agents.iter().any(|agent| route.bars(agent).is_none()))
            {
                return Ok(Some(format!("no profile will take task {id} yet: {why}")));
            }
        }
        Ok(None)
    })?;
    warning.into_iter().for_each(|warning| session.out.note(warning));
    Ok(())
}
