//! `drover backup`

use std::path::PathBuf;

use ops::board::{Result, text};
use ops::stores::copy::Contents;
use serde_json::json;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Backup {
    /// The SQLite file to write. It holds the board and the artifacts, but no logs, workspaces, profiles or settings
    file: PathBuf,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

impl Backup {
    pub fn run(self, session: &mut Session) -> Result<()> {
        require_trust(session, "back up the board")?;
        let home = session.home()?;
        let contents = ops::admin::copies::back_up(&home, &home.config(), &self.file, self.force)?;
        note_missing(session, &contents);
        let mut view = json!(contents);
        view["file"] = self.file.to_string_lossy().into();
        session.out.either(
            &view,
            format_args!(
                "Backed up {contents} to {}.\nNot in it: drover.toml, secrets.env, profiles/, logs/, work/ and memory/.",
                self.file.display()
            ),
        )
    }
}

/// A `shell` run is the operator's own command, so a schedule can make the copies.
pub fn require_trust(session: &mut Session, verb: &str) -> Result<()> {
    match session.own_run()? {
        Some(run) if run.limits.shell => Ok(()),
        Some(_) | None => session.require_operator(verb),
    }
}

pub fn note_missing(session: &mut Session, contents: &Contents) {
    if contents.artifacts_missing > 0 {
        let missing = text::count(contents.artifacts_missing, "artifact");
        session.out.note(format_args!("left out: {missing}, whose copies had been removed or changed"));
    }
}
