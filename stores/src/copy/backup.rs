//! A copy as a SQLite file. It is a board like any other, but for holding its artifacts' contents too.

use std::path::Path;

use board::store::{EventQuery, ReadStore, RunQuery, Store, TaskQuery};
use board::{Event, EventData, Name, Result, Run, RunId, Task, TaskId, TaskState, Tx, WriteTx};

use super::loader::Loader;
use super::piece::Piece;
use super::references::HIGHEST_ID;
use super::shelves::Counter;
use super::source::Source;
use super::{Contents, Files, Loaded};
use crate::sqlite::Sqlite;
use crate::sqlite::foreign_file::about_a_file;

/// A backup that has been checked.
pub struct Backup(Sqlite);

/// The highest ids that a home has seen, which a restored board must not give out again.
#[derive(Debug, Clone, Copy, Default)]
pub struct Used {
    pub task: u64,
    pub run: u64,
    pub event: u64,
}

impl Backup {
    /// Has SQLite copy `board` into the empty file `draft`, reads it as a restore would, and adds the artifacts.
    pub fn of_sqlite(board: &Sqlite, draft: &Path, files: &dyn Files) -> Result<Contents> {
        board.copy_into(draft)?;
        let copy = Sqlite::draft(draft)?;
        copy.begin_write(None)?;
        let source = Source { store: &copy, here: None, files: Some(files) };
        let contents = source.each(&mut |piece| match piece {
            Piece::Artifact { .. } => piece.put(&copy),
            Piece::Task { .. } | Piece::Run(_) | Piece::Event(_) | Piece::Record(_) => Ok(()),
        })?;
        copy.commit().and_then(|()| copy.check_with_indexes()).map(|()| contents)
    }

    /// Checks the backup `file`, which is only read. It is copied to the empty file `scratch`, where an
    /// older format can be migrated, and where it cannot change any more.
    pub fn open(file: &Path, scratch: &Path) -> Result<Self> {
        Self::checked(file, scratch).map_err(|error| about_a_file(error, "restore an earlier backup"))
    }

    /// One of a board that was never used, in the empty file `scratch`.
    pub fn empty(scratch: &Path) -> Result<Self> {
        let backup = Self(Sqlite::draft(scratch)?);
        backup.0.begin_read().map(|()| backup)
    }

    fn checked(file: &Path, scratch: &Path) -> Result<Self> {
        Sqlite::copy_checked(file, scratch)?;
        let backup = Self(Sqlite::draft(scratch)?);
        backup.0.begin_read()?;
        backup.each(None, &mut |_| Ok(())).map(|()| backup)
    }

    fn each(&self, files: Option<&dyn Files>, take: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        Source { store: &self.0, here: None, files }.each(take).map(drop)
    }

    /// Whether `run` is live in the backup too, and so would go on.
    pub fn has_live(&self, run: &Run) -> Result<bool> {
        Ok(self
            .0
            .runs(&RunQuery::Id(run.id))?
            .iter()
            .any(|own| own.token == run.token && own.state.is_live()))
    }
}

/// Copies the board, row by row, into the empty file `draft`.
pub fn back_up(tx: &Tx, draft: &Path, files: &dyn Files) -> Result<Contents> {
    let copy = Sqlite::draft(draft)?;
    copy.begin_write(None)?;
    let source = Source { store: &**tx, here: tx.here, files: Some(files) };
    let contents = source.each(&mut |piece| piece.put(&copy))?;
    copy.commit().and_then(|()| copy.check_with_indexes()).map(|()| contents)
}

/// The tasks that need no more work on this board, and still do in `backup`.
pub fn finished_since(tx: &Tx, backup: &Backup) -> Result<Vec<TaskId>> {
    let is_worked =
        |state: TaskState| state.is_final() || matches!(state, TaskState::Review | TaskState::Landing);
    let mut ids = Vec::new();
    for &state in TaskState::ALL.iter().filter(|state| !is_worked(**state)) {
        for id in backup.0.ids_in(state)? {
            // A row that cannot be read must not stand in the way of its remedy.
            let Some(now) = tx.find_task(id).ok().flatten().filter(|task| is_worked(task.state)) else {
                continue;
            };
            let same = |then: &Task| then.spec.idempotency_key == now.spec.idempotency_key;
            ids.extend(backup.0.tasks(&TaskQuery::Id(id))?.iter().any(same).then_some(id));
        }
    }
    ids.sort();
    Ok(ids)
}

/// Replaces all that the board holds with `backup`. A shared board must be empty. Ids go on from the
/// highest that either has used, so that no log, workspace, branch or script takes a new task for an old one.
/// Artifacts that are not in its file are looked for `beside` it.
pub fn restore(
    tx: &WriteTx,
    backup: &Backup,
    beside: &dyn Files,
    files: &dyn Files,
    seen: Used,
) -> Result<Loaded> {
    let before = counters(tx)?;
    let used_seq = tx.last_seq()?.max(seen.event.min(HIGHEST_ID));
    tx.store.clear()?;
    let mut loader = Loader::new(tx, files)?;
    backup.each(Some(beside), &mut |piece| loader.add(piece))?;
    for (old, new) in before.into_iter().zip(counters(tx)?) {
        let seen = [("task", seen.task), ("run", seen.run)].into_iter().find(|(name, _)| *name == old.name);
        let last = old.last.max(seen.map_or(0, |(_, last)| last.min(HIGHEST_ID)));
        if last > new.last {
            Piece::Record(Counter { last, ..new }.shelved()).put(tx.store)?;
        }
    }
    let newest = tx.last_seq()?;
    let last = tx.events(&EventQuery { after: newest.saturating_sub(1), task: None, limit: 1 })?;
    let what = EventData::Restored { as_of: last.first().map(|event| event.at) };
    let event = tx.event(&Name::operator(), what);
    tx.store.append(&Event { seq: used_seq.max(newest) + 1, ..event })?;
    loader.finish("backup")
}

/// The highest id that has been given to each kind of row.
fn counters(tx: &Tx) -> Result<Vec<Counter>> {
    let last = |name: &str| match name {
        "task" => Ok(tx.next_task_id()?.0 - 1),
        "run" => tx.next_run_id().map(|RunId(next)| next - 1),
        _ => tx.counter(name),
    };
    Counter::NAMES.iter().map(|&name| Ok(Counter { name: name.into(), last: last(name)? })).collect()
}
