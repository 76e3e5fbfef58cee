//! Putting the ends of this host's runs' logs on a shared board, where other hosts can read them.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use board::rules::log_ends;
use board::{Board, LaunchId, LogEnd, Result, RunId, WriteTx};
use dispatcher::Report;
use logs::End;

use crate::Home;

/// How often the logs of live runs are looked at.
const EVERY: Duration = Duration::from_secs(2);
/// How many ends share a transaction.
const TOGETHER: usize = 8;
/// A busy board is tried again in the next round.
const WRITE_TIMEOUT: Duration = Duration::from_secs(1);

/// The end of a run's log in this home. One that cannot be read must not keep an exit from being recorded.
pub fn read(home: &Home, run: RunId) -> Option<LogEnd> {
    let End { from, bytes, times } = End::read(&home.run_log(run), LogEnd::BYTES).ok()??;
    Some(LogEnd { from, bytes, times })
}

/// Keeps the ends of the logs whose exits are among `reports`. It goes just before they are recorded, in
/// the same transaction, so that whoever sees an exit finds the output.
pub fn keep(home: &Home, tx: &WriteTx<'_>, reports: &[(LaunchId, Report)]) -> Result<()> {
    for (launch, report) in reports.iter().filter(|_| tx.here.is_some()) {
        if matches!(report, Report::Ended(_))
            && let Some(end) = read(home, launch.run)
        {
            log_ends::keep_last_log(tx, *launch, end)?;
        }
    }
    Ok(())
}

/// The logs that may be growing.
pub struct LiveLogs {
    /// How much of each the board has been told of.
    sent: BTreeMap<RunId, u64>,
    looked: Instant,
}

impl LiveLogs {
    pub fn new(runs: impl Iterator<Item = RunId>) -> Self {
        Self { sent: runs.map(|run| (run, 0)).collect(), looked: Instant::now() }
    }

    pub fn begin(&mut self, run: RunId) {
        self.sent.insert(run, 0);
    }

    pub fn finish(&mut self, run: RunId) {
        self.sent.remove(&run);
    }

    /// Sends the ends of those that have grown, if it is time to or this is the `last` chance.
    pub fn send(&mut self, home: &Home, board: &mut Board, last: bool) -> Result<()> {
        if board.here().is_none() || !(last || self.looked.elapsed() >= EVERY) {
            return Ok(());
        }
        self.looked = Instant::now();
        let has_grown = |run, sent| End::offset(&home.run_log(run)).is_ok_and(|size| size > sent);
        let grown: Vec<RunId> =
            self.sent.iter().filter(|&(&run, &sent)| has_grown(run, sent)).map(|(&run, _)| run).collect();
        for runs in grown.chunks(TOGETHER) {
            let ends: Vec<_> = runs.iter().filter_map(|&run| Some((run, read(home, run)?))).collect();
            board.write_within(Some(WRITE_TIMEOUT), |tx| {
                ends.iter().try_for_each(|(run, end)| log_ends::keep_growing_log(tx, *run, end.clone()))
            })?;
            self.sent.extend(ends.iter().map(|(run, end)| (*run, end.from + end.bytes.len() as u64)));
        }
        Ok(())
    }
}
