//! Backups and exports.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use ops::admin::copies::Restored;
use ops::board::{Code, Error, Result, text};
use ops::home::Home;
use ops::profiles::Config;
use ops::stores::copy::Contents;
use serde_json::json;

use crate::print::output::{write_failed, write_json};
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
        let absent = "Not in it: drover.toml, secrets.env, profiles/, logs/, work/ and memory/.";
        session.out.either(&view, format_args!("Backed up {contents} to {}.\n{absent}", self.file.display()))
    }
}

/// A `shell` run is the operator's own command, so a schedule can make the copies.
fn require_trust(session: &mut Session, verb: &str) -> Result<()> {
    match session.own_run()? {
        Some(run) if run.limits.shell => Ok(()),
        Some(_) | None => session.require_operator(verb),
    }
}

fn note_missing(session: &mut Session, contents: &Contents) {
    if contents.artifacts_missing > 0 {
        let missing = text::count(contents.artifacts_missing, "artifact");
        session.out.note(format_args!("left out: {missing}, whose copies had been removed or changed"));
    }
}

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
        let home = session.checked_home()?;
        let restored = ops::admin::copies::restore(&home, &home.config(), self.file.as_deref())?;
        report(session, "Restored", &restored)
    }
}

/// Says what the board has been filled with, and what is now the operator's to decide.
pub fn report(session: &mut Session, verb: &str, restored: &Restored) -> Result<()> {
    let Restored { loaded, finished_since, replaced, unfinished } = restored;
    session.out.receipt = unfinished.is_none().then(ops::client::Receipt::default);
    note_missing(session, &loaded.contents);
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
        let commands = text::count(loaded.rehomed, "command");
        lines.push(format!("{commands} of other hosts will now run on this one."));
    }
    let twice =
        "Before `drover start`, stop any daemon that uses the original board, or its tasks will run twice.";
    lines.extend((loaded.contents.tasks > 0).then(|| twice.into()));
    session.out.either(restored, lines.join("\n"))?;
    unfinished.clone().map_or(Ok(()), Err)
}

#[derive(clap::Args)]
pub struct Export {}

impl Export {
    pub fn run(self, session: &mut Session) -> Result<()> {
        require_trust(session, "export the board")?;
        let home = session.home()?;
        let config = home.config();
        let stdout = io::stdout().as_fd().try_clone_to_owned().and_then(|fd| File::from(fd).metadata());
        let contents = if stdout.is_ok_and(|stdout| stdout.is_file()) {
            ops::admin::copies::export(&home, &config, &mut |line| session.out.value(line))?
        } else {
            // A reader may stall for ever, and the database could reuse no space while its transaction waited.
            // The home's disk comes second, since filling it would stop the fleet.
            let (contents, mut spooled) = match spool(&home, &config, &std::env::temp_dir()) {
                Err(error) if matches!(error.code, Code::DiskFull | Code::Io) => {
                    spool(&home, &config, home.path())
                }
                spooled => spooled,
            }?;
            io::copy(&mut spooled, session.out.raw()).map_err(write_failed)?;
            contents
        };
        note_missing(session, &contents);
        Ok(())
    }
}

/// The whole export, in a file in `folder` that has no name.
fn spool(home: &Home, config: &Config, folder: &Path) -> Result<(Contents, File)> {
    let failed = |error| {
        let doing = format!("hold the export in {} (a file as stdout needs no such room)", folder.display());
        Error::io(doing, error)
    };
    let mut file = BufWriter::new(tempfile::tempfile_in(folder).map_err(failed)?);
    let contents =
        ops::admin::copies::export(home, config, &mut |line| write_json(&mut file, line).map_err(failed))?;
    let mut file = file.into_inner().map_err(|error| failed(error.into_error()))?;
    file.rewind().map_err(failed).map(|()| (contents, file))
}
