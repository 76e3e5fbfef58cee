//! `drover lock`

use ops::board::Result;
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Lock {
    /// The files to add. All are taken, or none
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<String>,
}

impl Lock {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let task = session.perform(operations::Lock { paths: self.paths.clone() })?;
        let added = session.with_client(|client| client.resolve_files(&self.paths))?;
        crate::session::announce::widening(session, &task, &added)
    }
}
