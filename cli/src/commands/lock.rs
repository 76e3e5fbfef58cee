//! `drover lock`

use board::{Answer, Request, Result};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Lock {
    /// The files to add. All are taken, or none
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<String>,
}

impl Lock {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.speak_for_a_run()?;
        session.collect_exits()?;
        let files =
            self.paths.iter().map(|path| ops::home::resolve_file(path)).collect::<Result<Vec<_>>>()?;
        match session.write_quietly(&Request::Lock { files: files.clone() })? {
            Answer::Run(run) => crate::announce::scope(session, run, &files),
            other => session.report(&other),
        }
    }
}
