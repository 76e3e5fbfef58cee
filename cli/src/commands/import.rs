//! `drover import`

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;

use ops::board::{Class, Code, Error, Result, TaskState, text};
use ops::stores::hermes::{Kanban, Options, Report};

use crate::print::output::{Output, cell, state_cell};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Import {
    /// What `drover export` wrote, or - for stdin. The board must be empty, and takes its ids
    file: PathBuf,
    /// The file is a Hermes kanban.db. It is only read, and those of its tasks that are new are added to the board
    #[arg(long)]
    hermes: bool,
    /// With --hermes: block every unfinished task, so that none starts before `drover unblock`
    #[arg(long, requires = "hermes")]
    hold: bool,
    /// With --hermes: report, and change nothing
    #[arg(long, requires = "hermes")]
    dry_run: bool,
}

impl Import {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("import tasks")?;
        if self.hermes { self.take_hermes(session) } else { self.take_export(session) }
    }

    /// Names the file in an error that is about it.
    fn in_file(&self, error: Error) -> Error {
        let about_it = error.code.class() == Class::Invalid && error.code != Code::InvalidSettings;
        match about_it && self.file.as_os_str() != "-" {
            true => error.within(self.file.display()),
            false => error,
        }
    }

    fn take_export(&self, session: &mut Session) -> Result<()> {
        let mut input: Box<dyn BufRead> = if self.file.as_os_str() == "-" {
            Box::new(io::stdin().lock())
        } else {
            Box::new(BufReader::new(File::open(&self.file).map_err(|error| self.unreadable(&error))?))
        };
        // The board is not held while the other end of a pipe gets ready.
        input.fill_buf().map_err(|error| self.unreadable(&error))?;
        let home = session.checked_home()?;
        let imported = ops::admin::copies::import(&home, &home.config(), &mut input)
            .map_err(|error| self.in_file(error))?;
        super::copies::report(session, "Imported", &imported)
    }

    fn unreadable(&self, error: &io::Error) -> Error {
        Code::InvalidInput.error(format!("cannot read {}: {error}", self.file.display()))
    }

    fn take_hermes(&self, session: &mut Session) -> Result<()> {
        let kanban = Kanban::read(&self.file).map_err(|error| error.within(self.file.display()))?;
        let options = Options { hold: self.hold, dry_run: self.dry_run };
        let report =
            session.open()?.board.write_retrying(|tx| ops::stores::hermes::import(tx, &kanban, options));
        let report = report.map_err(|error| self.in_file(error))?;
        session.out.receipt = (!self.dry_run).then(ops::client::Receipt::default);
        if session.out.json { session.out.value(&report) } else { print(&mut session.out, &report) }?;
        let free = |state| matches!(state, TaskState::Ready | TaskState::Waiting);
        let startable: Vec<_> =
            report.imported.iter().filter(|new| free(new.state)).map(|new| new.task).collect();
        if !startable.is_empty() {
            session.out.note(format_args!(
                "task {} can start both here and under Hermes, so stop Hermes's dispatcher{}",
                text::list(&startable, 10),
                if self.dry_run { " first, or add --hold" } else { "" }
            ));
            if !self.dry_run && !ops::client::poke(&session.home()?) {
                session.note_no_daemon()?;
            }
        }
        Ok(())
    }
}

fn print(out: &mut Output, report: &Report) -> Result<()> {
    if !report.imported.is_empty() {
        let rows = report.imported.iter().map(|new| {
            let state = state_cell(new.state);
            vec![cell(new.task), state, cell(&new.hermes_id), cell(&new.status), cell(&new.title)]
        });
        out.table(&["ID", "STATE", "HERMES", "STATUS", "TITLE"], rows)?;
        out.line("")?;
    }
    let (tasks, runs) = (text::count(report.tasks, "task"), text::count(report.runs, "run"));
    let (links, comments) = (text::count(report.links, "link"), text::count(report.comments, "comment"));
    let skipped = text::count(report.skipped, "task");
    let verb = if report.dry_run { "Would import" } else { "Imported" };
    let earlier =
        if report.skipped > 0 { format!(" An earlier import brought {skipped}.") } else { String::new() };
    out.line(format_args!("{verb} {tasks}, {runs}, {links} and {comments}.{earlier}"))?;
    if !report.unmapped.is_empty() {
        out.line("\nNot mapped:")?;
    }
    report.unmapped.iter().try_for_each(|item| {
        let whose = match (item.task, &item.hermes_id) {
            (Some(task), _) => format!("task {task}, "),
            (None, Some(id)) => format!("{id}, "),
            (None, None) => String::new(),
        };
        out.line(format_args!("  {}", text::line(&format!("{whose}{}: {}", item.field, item.message), 500)))
    })
}
