//! `drover restore`

use std::path::PathBuf;

use ops::admin::copies::Restored;
use ops::board::{Result, text};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Restore {
    /// A file that `drover backup` wrote. It is only read, and the board that it replaces is kept in the home's replaced/
    #[arg(required_unless_present = "empty")]
    file: Option<PathBuf>,
    /// Begin again with no tasks, as if from a backup of an empty board
    #[arg(long, conflicts_with = "file")]
    empty: bool,
}

impl Restore {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.require_operator("restore the board")?;
        let home = session.home()?;
        home.file_system_warning()?.into_iter().for_each(|warning| session.out.note(warning));
        let restored = ops::admin::copies::restore(&home, &home.config(), self.file.as_deref())?;
        report(session, "Restored", &restored)
    }
}

/// Says what the board has been filled with, and what is now the operator's to decide.
pub fn report(session: &mut Session, verb: &str, restored: &Restored) -> Result<()> {
    let Restored { loaded, finished_since, replaced, unfinished } = restored;
    session.out.receipt = unfinished.is_none().then(ops::client::Receipt::default);
    super::backup::note_missing(session, &loaded.contents);
    let mut lines = vec![format!("{verb} {}.", loaded.contents)];
    lines.extend(
        replaced.iter().map(|folder| format!("What was here before is kept in {}.", folder.display())),
    );
    if !loaded.interrupted.is_empty() {
        lines.push(format!(
            "Blocked, since a worker was at it when the copy was made: task {}. `drover retry ID` runs one again, \
             and `drover complete ID SUMMARY` says that it finished.",
            text::list(&loaded.interrupted, 20)
        ));
    }
    if !finished_since.is_empty() {
        lines.push(format!(
            "Finished since the backup, and now to be done again: task {}. `drover complete ID SUMMARY` or `drover \
             cancel ID` prevents that.",
            text::list(finished_since, 20)
        ));
    }
    if loaded.rehomed > 0 {
        lines.push(format!(
            "{} of other hosts will now run on this one.",
            text::count(loaded.rehomed, "command")
        ));
    }
    let twice =
        "Before `drover start`, stop any daemon that uses the original board, or its tasks will run twice.";
    lines.extend((loaded.contents.tasks > 0).then(|| twice.into()));
    session.out.either(restored, lines.join("\n"))?;
    unfinished.clone().map_or(Ok(()), Err)
}
