//! The ends of runs' logs, which a shared board holds for the hosts that lack the logs themselves.

use serde::{Deserialize, Serialize};

use crate::store::{RecordQuery, Shelf, id_key};
use crate::{LaunchId, Reason, Result, Run, RunId, Seat, Time, Tx, WriteTx, record};

/// How many one transaction looks at. They are large.
const BATCH: usize = 8;

/// The last bytes of a run's output.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEnd {
    /// How much output came before them.
    pub from: u64,
    #[serde(with = "crate::base64_bytes")]
    pub bytes: Vec<u8>,
    /// Offsets in the whole output, each with the Unix time in milliseconds at which it was read.
    pub times: Vec<(u64, i64)>,
}

impl LogEnd {
    /// How much of a log goes on the board.
    pub const BYTES: u64 = 64 * 1024;
}

#[derive(Serialize, Deserialize)]
pub struct StoredLogEnd {
    run: RunId,
    started_at: Time,
    kept_at: Time,
    end: LogEnd,
}

impl StoredLogEnd {
    pub fn new(run: &Run, end: LogEnd, kept_at: Time) -> Self {
        Self { run: run.id, started_at: run.started_at, kept_at, end }
    }
}

record!(StoredLogEnd, Shelf::LogEnd, key: |it| id_key(it.run.0));

pub fn log_end(tx: &Tx, run: RunId) -> Result<Option<LogEnd>> {
    Ok(tx.record::<StoredLogEnd>(&id_key(run.0))?.map(|kept| kept.end))
}

/// Keeps what a worker has written so far. Once its exit is recorded, this would be older than what is there.
pub fn keep_growing_log(tx: &WriteTx, run: RunId, end: LogEnd) -> Result<()> {
    match tx.find_run(run)? {
        Some(run) if run.seat == Seat::Taken && !tx.is_elsewhere(&run) => {
            tx.put(&StoredLogEnd::new(&run, end, tx.now))
        }
        Some(_) | None => Ok(()),
    }
}

/// Keeps the end of a log whose writer is gone, just before that exit is recorded. A run that was
/// given up as lost has no exit to record, but its last words are the more wanted.
pub fn keep_last_log(tx: &WriteTx, launch: LaunchId, end: LogEnd) -> Result<()> {
    match tx.find_run(launch.run)?.filter(|run| run.launch() == launch) {
        Some(run) if run.seat == Seat::Taken || run.reason == Some(Reason::Lost) => {
            tx.put(&StoredLogEnd::new(&run, end, tx.now))
        }
        Some(_) | None => Ok(()),
    }
}

/// Among the next few after the run `after`: those that were complete by `before`, and where to go on.
pub fn old_log_ends(tx: &Tx, before: Time, after: RunId) -> Result<(Vec<RunId>, Option<RunId>)> {
    let ends: Vec<StoredLogEnd> = tx.records(RecordQuery::Page { after: &id_key(after.0), limit: BATCH })?;
    let mut old = Vec::new();
    for end in ends.iter().filter(|end| end.kept_at <= before) {
        if !tx.find_run(end.run)?.is_some_and(|run| run.is_open()) {
            old.push(end.run);
        }
    }
    // Ids follow the order of the claims, so the recent ones are never read.
    Ok((old, ends.last().filter(|last| last.started_at <= before).map(|last| last.run)))
}

pub fn drop_log_end(tx: &WriteTx, run: RunId) -> Result<()> {
    tx.store.put_record(Shelf::LogEnd, &id_key(run.0), None)
}
