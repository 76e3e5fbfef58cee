//! Putting a backup in the place of the board.
//!
//! A sound SQLite board is replaced by one transaction in the same file, so a process that has it open
//! meets no stale log and loses no write. Only a file that cannot be used is moved.

use std::fs::File;
use std::path::{Path, PathBuf};

use board::store::{ReadStore, RunQuery, Store};
use board::{Code, Error, Result, Run, TaskId, Tx};
use home::{Home, cannot};
use profiles::Config;
use serde::Serialize;
use stores::copy::{Backup, Loaded};
use stores::sqlite::{Role, Sqlite};
use workspaces::Manifest;

use super::access::{IdleHome, open_for_copy};
use super::home_files::{Artifacts, DRAFTS, draft_in};
use super::set_aside::{self, SetAside};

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

/// Replaces the board with the backup in `file`, or else with an empty one. A shared board must be empty.
pub fn restore(home: &Home, config: &Config, file: Option<&Path>) -> Result<Restored> {
    let shared = home.shared_address(config)?.is_some();
    let source = file.and_then(|file| file.canonicalize().ok());
    if let Some(own) = source.as_ref().filter(|file| **file == home.database() && !shared) {
        return Code::InvalidInput
            .fail(format!("{} is this home's board, and not a backup of it", own.display()));
    }
    let _idle = IdleHome::take(home)?;
    let drafts = home.state(DRAFTS);
    // A restore that was killed may have left some, each as large as a board.
    let _ = std::fs::remove_dir_all(&drafts);
    sys::create_private_dir(&drafts).map_err(cannot("create", &drafts))?;
    let scratch = draft_in(&drafts)?;
    let backup = match file {
        Some(file) => Backup::open(file, &scratch).map_err(|error| error.within(file.display()))?,
        None => Backup::empty(&scratch)?,
    };
    let undone = source.as_deref().and_then(|file| set_aside::kept_with(home, file));
    let (files, aside) = (Artifacts::of(home), SetAside::new(home));
    let old = if shared { None } else { board_to_replace(home, &aside)? };
    // A board that was replaced has its artifacts beside it, and not in its file.
    let beside = Artifacts::of(undone.as_ref().unwrap_or(home));
    let mut board = open_for_copy(home, config)?;
    let written = board.write(|tx| {
        let mut kept = None;
        if let Some(old) = old.as_ref().filter(|_| tx.last_seq() != Ok(0)) {
            refuse_agents_at_work(tx, &backup)?;
            // Nobody can write now, so the copy lacks nothing.
            kept = Some(aside.keep_board(old)?);
        }
        let finished_since =
            if kept.is_some() { stores::copy::finished_since(tx, &backup)? } else { Vec::new() };
        let loaded = stores::copy::restore(tx, &backup, &beside, &files, set_aside::used(home))?;
        aside.take_stale_files(tx, kept.as_ref()).map(|()| (loaded, finished_since))
    });
    let (loaded, mut finished_since) = written.map_err(|error| aside.undo(error))?;
    files.keep();
    let replaced = aside.keep();
    // The next command tries this again.
    let _ = home.board_is_filled();
    let unfinished = set_aside::bring_back(home, &mut board, undone.as_ref())
        .and_then(|()| board.read(|tx| remake_for_checks(home, tx)))
        .err();
    finished_since.retain(|task| !loaded.interrupted.contains(task));
    Ok(Restored { loaded, finished_since, replaced, unfinished })
}

/// The SQLite board, if it is sound. If it is not, its files are moved aside, and a new one takes their place.
fn board_to_replace(home: &Home, aside: &SetAside<'_>) -> Result<Option<Sqlite>> {
    let files = ["board.db-wal", "board.db-shm", "board.db-journal", "board.db"];
    if home.database().metadata().is_ok_and(|file| file.len() > 0) {
        match open_if_intact(&home.database()) {
            Ok(board) => return Ok(Some(board)),
            Err(error) if [Code::BoardDamaged, Code::BoardTooNew, Code::BoardMoved].contains(&error.code) => {
            }
            Err(error) => return Err(error),
        }
    }
    // This process has closed the database, so it has no lock to lose by opening it as a file.
    if let Some(pid) = File::open(home.database()).ok().and_then(|file| sys::lock_owner(&file).ok()?) {
        return Code::BoardBusy.fail(format!(
            "the board cannot be used, and has to be moved aside, but pid {pid} has it open; stop that process"
        ));
    }
    files.iter().try_for_each(|file| aside.take(&home.path().join(file)))?;
    aside.keep_artifacts()?;
    home.board_to_fill()?;
    File::open(home.path()).and_then(|home| home.sync_all()).map_err(cannot("sync", home.path()))?;
    Ok(None)
}

fn open_if_intact(database: &Path) -> Result<Sqlite> {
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

/// Makes again the scratch folders in which a restored board's results are still to be checked. They may have gone
/// when their tasks ended after the backup. A check that finds no folder says so itself.
pub fn remake_for_checks(home: &Home, tx: &Tx<'_>) -> Result<()> {
    for run in tx.runs(&RunQuery::Open)?.iter().filter(|run| run.awaits_check()) {
        let task = tx.task(run.task)?;
        let name = task.workspace_name(&run.actor);
        let dir = home.workspace(&name);
        if run.place.workspace.as_deref() == dir.to_str()
            && dir.symlink_metadata().is_err()
            && Manifest::new(&task.spec.idempotency_key).write(&home.manifest(&name)).is_ok()
        {
            let _ = sys::create_private_dir(&dir);
        }
    }
    Ok(())
}
