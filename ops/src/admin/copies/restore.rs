//! Putting a backup in the place of the board.
//!
//! A sound SQLite board is replaced by one transaction in the same file, so a process that has it open
//! meets no stale log and loses no write. Only a file that cannot be used is moved.

use std::fs::File;
use std::path::{Path, PathBuf};

use board::copy::{Backup, Loaded};
use board::store::sqlite::{Role, Sqlite};
use board::store::{RunQuery, Store};
use board::{Code, Error, Result, Run, TaskId, Tx, text};
use profiles::Config;
use serde::Serialize;

use super::backup::draft_in;
use super::leftovers::{self, Aside};
use super::{Artifacts, cannot};
use crate::keeper::record::Record;
use crate::presence::Presence;
use crate::{Home, keepers, os};

/// The folder, in `state/`, of the files that a restore is writing.
pub(super) const DRAFTS: &str = "restoring";

/// What a restore or an import did.
#[derive(Debug, Serialize)]
pub struct Restored {
    #[serde(flatten)]
    pub loaded: Loaded,
    /// Tasks that the replaced board had finished, and that will be worked again.
    pub finished_since: Vec<TaskId>,
    /// The folder with what was there before, if anything was.
    pub replaced: Option<PathBuf>,
    /// What failed once the new board was in place.
    #[serde(skip)]
    pub unfinished: Option<Error>,
}

/// While this lasts, no daemon runs in the home and no worker does.
pub(super) struct Rest(Presence);

impl Rest {
    pub fn take(home: &Home) -> Result<Self> {
        let rest = Self(Presence::take(home)?);
        let mut runs: Vec<_> = keepers::records(home).filter_map(|record| run_at_work(&record)).collect();
        runs.sort();
        if runs.is_empty() {
            return Ok(rest);
        }
        Code::RunLive.fail(format!(
            "run {} still has a worker in this home; `drover stop --drain` waits for the workers, and `drover stop \
             --kill` stops them",
            text::list(&runs, 10)
        ))
    }
}

impl Drop for Rest {
    fn drop(&mut self) {
        self.0.stopped();
    }
}

/// The run whose processes a keeper's record names, while any of them lives. The board is not asked, since it may be damaged.
fn run_at_work(record: &Path) -> Option<board::RunId> {
    let Record { current, launch, worker, exit, .. } = Record::read(record);
    let marker = launch.filter(|_| exit.is_none())?;
    let orphans = || !os::carrying(&marker.mark, worker.map(|(worker, _)| worker), &[].into()).is_empty();
    (is_held(record) || (current && orphans())).then_some(marker.id.run)
}

fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| os::is_held(&file).unwrap_or(true))
}

impl Home {
    /// Replaces the board with the backup in `file`, or else with an empty one. A shared board must be empty.
    pub fn restore(&self, config: &Config, file: Option<&Path>) -> Result<Restored> {
        let shared = self.shared_address(config)?.is_some();
        let source = file.and_then(|file| file.canonicalize().ok());
        if let Some(own) = source.as_ref().filter(|file| **file == self.database() && !shared) {
            return Code::InvalidInput
                .fail(format!("{} is this home's board, and not a backup of it", own.display()));
        }
        let _rest = Rest::take(self)?;
        let drafts = self.state(DRAFTS);
        // A restore that was killed may have left some, each as large as a board.
        let _ = std::fs::remove_dir_all(&drafts);
        logs::create_private_dir(&drafts).map_err(cannot("create", &drafts))?;
        let scratch = draft_in(&drafts)?;
        let backup = match file {
            Some(file) => Backup::open(file, &scratch).map_err(|error| error.within(file.display()))?,
            None => Backup::empty(&scratch)?,
        };
        let undone = source.as_deref().and_then(|file| leftovers::kept_with(self, file));
        let (files, aside) = (Artifacts::of(self), Aside::new(self));
        let old = if shared { None } else { self.board_to_replace(&aside)? };
        // A board that was replaced has its artifacts beside it, and not in its file.
        let beside = Artifacts::of(undone.as_ref().unwrap_or(self));
        let mut board = self.patient_board(config)?;
        let written = board.write(|tx| {
            let mut kept = None;
            if let Some(old) = old.as_ref().filter(|_| tx.last_seq() != Ok(0)) {
                refuse_agents_at_work(tx, &backup)?;
                // Nobody can write now, so the copy lacks nothing.
                kept = Some(aside.keep_board(old)?);
            }
            let finished_since = if kept.is_some() { tx.finished_since(&backup)? } else { Vec::new() };
            let loaded = tx.restore(&backup, &beside, &files, leftovers::used(self))?;
            aside.take_leftovers(tx, kept.as_ref()).map(|()| (loaded, finished_since))
        });
        let (loaded, mut finished_since) = written.map_err(|error| aside.give_back(error))?;
        files.keep();
        let replaced = aside.keep();
        // The next command tries this again.
        let _ = self.board_is_filled();
        let unfinished = leftovers::bring_back(self, &mut board, undone.as_ref())
            .and_then(|()| board.read(|tx| crate::workspaces::gc::remake_for_checks(self, tx)))
            .err();
        finished_since.retain(|task| !loaded.interrupted.contains(task));
        Ok(Restored { loaded, finished_since, replaced, unfinished })
    }

    /// The SQLite board, if it is sound. If it is not, its files are moved aside, and a new one takes their place.
    fn board_to_replace(&self, aside: &Aside<'_>) -> Result<Option<Sqlite>> {
        let files = ["board.db-wal", "board.db-shm", "board.db-journal", "board.db"];
        if self.database().metadata().is_ok_and(|file| file.len() > 0) {
            match sound(&self.database()) {
                Ok(board) => return Ok(Some(board)),
                Err(error)
                    if [Code::BoardDamaged, Code::BoardTooNew, Code::BoardMoved].contains(&error.code) => {}
                Err(error) => return Err(error),
            }
        }
        // This process has closed the database, so it has no lock to lose by opening it as a file.
        if let Some(pid) = File::open(self.database()).ok().and_then(|file| os::locker(&file).ok()?) {
            return Code::BoardBusy.fail(format!(
                "the board cannot be used, and has to be moved aside, but pid {pid} has it open; stop that process"
            ));
        }
        files.iter().try_for_each(|file| aside.take(&self.path().join(file)))?;
        aside.keep_artifacts()?;
        self.board_to_fill()?;
        File::open(self.path()).and_then(|home| home.sync_all()).map_err(cannot("sync", self.path()))?;
        Ok(None)
    }
}

fn sound(database: &Path) -> Result<Sqlite> {
    let board = Sqlite::open(database, Role::Client)?;
    board.check_with_indexes()?;
    board.begin_read()?;
    let readable = board.runs(&RunQuery::Open);
    board.rollback();
    readable.map(|_| board)
}

/// An agent whose claim the backup lacks would go on working, while its task was offered to others.
fn refuse_agents_at_work(tx: &Tx<'_>, backup: &Backup) -> Result<()> {
    let at_work =
        |run: &&Run| run.pulled && run.state.is_live() && run.due_at().is_none_or(|due| due > tx.now);
    for run in tx.runs(&RunQuery::Open)?.iter().filter(at_work) {
        if !backup.has_live(run)? {
            return Code::RunLive.fail(format!(
                "agent `{}` is at work on task {1}, and the backup does not have that run; let it finish, or `drover reclaim {1}`",
                run.actor, run.task
            ));
        }
    }
    Ok(())
}
