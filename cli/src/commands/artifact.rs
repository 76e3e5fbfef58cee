//! `drover artifact`

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use ops::board::{Code, Error, Result, RunId, TaskId, text};
use ops::operations;

use crate::print::output::{cell, write_failed};
use crate::session::Session;

#[derive(clap::Args)]
pub struct Artifact {
    /// The task
    id: TaskId,
    /// The artifact to write to stdout [default: list them all]
    name: Option<String>,
    /// Those of this run [default: with a name, the latest result that has one]
    #[arg(long)]
    run: Option<RunId>,
    /// Which of several that one run gave the same name
    #[arg(long, value_name = "N", default_value_t = 1, requires = "name", value_parser = clap::value_parser!(u8).range(1..))]
    nth: u8,
    /// Write it to this file instead
    #[arg(long, short, value_name = "FILE", requires = "name")]
    output: Option<PathBuf>,
}

impl Artifact {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let Some(name) = &self.name else { return self.list(session) };
        let (task, run, nth) = (self.id, self.run, Some(self.nth.into()));
        let mut fetched =
            session.perform(operations::FetchArtifact { task, name: name.clone(), run, nth })?;
        let copy = fetched.path.clone();
        let unreadable = |error| Error::io(format_args!("read {}", copy.display()), error);
        if let Some(file) = &self.output {
            // All is read first, since `file` may be the copy itself.
            let content = std::fs::read(&copy).map_err(unreadable)?;
            ops::brokered::create_file(file)
                .and_then(|mut file| file.write_all(&content))
                .map_err(|error| Error::io(format_args!("write {}", file.display()), error))?;
            fetched.path = file.to_string_lossy().into_owned().into();
        }
        if session.out.json {
            return session.out.value(&fetched);
        }
        if self.output.is_some() {
            return Ok(());
        }
        if !session.out.terminal {
            let mut content = File::open(&copy).map_err(unreadable)?;
            return io::copy(&mut content, session.out.raw()).map(drop).map_err(write_failed);
        }
        match String::from_utf8(std::fs::read(&copy).map_err(unreadable)?) {
            Ok(text) => session.out.line(text.trim_end_matches('\n')),
            Err(_) => Code::Usage.fail(format!("{} is not text; give -o FILE, or a pipe", text::quote(name))),
        }
    }

    fn list(&self, session: &mut Session) -> Result<()> {
        let all = session.perform(operations::ListArtifacts { task: self.id, run: self.run })?;
        let none = format!("task {} has no artifacts", self.id);
        session.out.list(&all, none, &["RUN", "SIZE", "HOST", "NAME"], |file| {
            vec![cell(file.run), cell(text::rough_size(file.size)), cell(&file.host), cell(&file.name)]
        })
    }
}
