//! `drover guard`

use ops::board::{Result, text};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Guard {
    /// The files about to be edited
    #[arg(required_unless_present = "staged", value_name = "PATH")]
    paths: Vec<String>,
    /// Check the files that are staged in git, as a pre-commit hook
    #[arg(long)]
    staged: bool,
}

impl Guard {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let files = session.perform(operations::Guard { paths: self.paths, staged: self.staged })?;
        if !session.out.json && (self.staged || !session.out.terminal) {
            return Ok(());
        }
        session.out.either(&files, format_args!("nobody else holds {}", text::list(&files.free, 10)))
    }
}
