//! `drover guard`

use board::{Result, text};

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
        session.collect_exits()?;
        let mut files =
            self.paths.iter().map(|path| ops::home::resolve_file(path)).collect::<Result<Vec<_>>>()?;
        if self.staged {
            files.extend(ops::workspaces::git::staged_files()?);
        }
        let caller = session.caller()?;
        session.read(|tx| tx.guard(&caller, &files))?;
        if !session.out.json && (self.staged || !session.out.terminal) {
            return Ok(());
        }
        let paths: Vec<String> = files.iter().map(ToString::to_string).collect();
        session.out.either(
            &serde_json::json!({ "free": paths }),
            format_args!("nobody else holds {}", text::list(&paths, 10)),
        )
    }
}
