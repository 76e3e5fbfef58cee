//! Keeping only the latest runs of a service, which would otherwise gather them for ever.

use super::alerts::Cursor;
use super::{log_ends, tallies, uploads};
use crate::store::{Deletion, EventQuery, RecordQuery};
use crate::{EventData, Result, RunId, TaskId, WriteTx};

const RUNS_KEPT: usize = 20;
/// How many events one start looks at, to forget them.
const EVENTS_AT_ONCE: usize = 2000;

/// Forgets the oldest runs of a service with their events, and returns them. What a receiver is still owed stays.
pub fn trim(tx: &WriteTx, task: TaskId) -> Result<Vec<RunId>> {
    let runs = tx.runs_of(task)?;
    let Some(oldest_kept) = runs.iter().rev().nth(RUNS_KEPT - 1).filter(|_| runs.len() > RUNS_KEPT) else {
        return Ok(Vec::new());
    };
    let receivers: Vec<Cursor> = tx.records(RecordQuery::All)?;
    let mut needed: Vec<RunId> = tx.questions(task)?.iter().map(|question| question.run).collect();
    needed.extend(tx.effects(task)?.iter().map(|effect| effect.run));
    needed.extend(
        runs.iter().filter(|run| run.is_open() || run.state == crate::RunState::Submitted).map(|run| run.id),
    );
    // A service has one run at a time, so every event of the runs before this one has been seen.
    let mut reached = RunId(0);
    for event in tx.events(&EventQuery { after: 0, task: Some(task), limit: EVENTS_AT_ONCE })? {
        reached = reached.max(event.run.unwrap_or_default());
        if reached >= oldest_kept.id || receivers.iter().any(|receiver| receiver.awaits(&event)) {
            break;
        }
        if !matches!(event.data, EventData::Created { .. }) {
            tx.store.delete(Deletion::Event(event.seq))?;
        }
    }
    let mut forgotten = Vec::new();
    for run in runs.iter().filter(|run| run.id < reached.min(oldest_kept.id) && !needed.contains(&run.id)) {
        if tx.here.is_some() {
            log_ends::drop_log_end(tx, run.id)?;
            uploads::delete_all_of(tx, run)?;
        }
        tallies::forget(tx, run.id)?;
        tx.store.delete(Deletion::Run(run.id))?;
        forgotten.push(run.id);
    }
    Ok(forgotten)
}
