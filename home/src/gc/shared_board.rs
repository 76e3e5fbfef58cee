//! The part of a round of clearing up that only a shared board needs.

use std::fs;

use board::{Board, Result, RunId};

use super::round::Round;
use crate::paths::names_in;

/// How many runs one transaction asks after.
const BATCH: usize = 200;

impl Round<'_> {
    /// Deletes from the board the ends of logs that are past `logs.keep`, and uploads that no result named.
    pub fn expire_copies(&self, board: &mut Board) -> Result<()> {
        for parcel in board.read(|tx| tx.loose_parcels())?.iter().take_while(|_| (self.go_on)()) {
            board.write(|tx| tx.expire_parcel(parcel))?;
        }
        let mut next = Some(RunId(0));
        while let Some(after) = next.filter(|_| (self.go_on)()) {
            let old;
            (old, next) = board.read(|tx| tx.old_log_ends(tx.now - self.config.settings.logs.keep, after))?;
            if !old.is_empty() {
                board.write(|tx| old.iter().try_for_each(|&run| tx.drop_log_end(run)))?;
            }
        }
        Ok(())
    }

    /// Removes what this home has of runs that are forgotten, by whichever host.
    pub fn clear_forgotten_runs(&self, board: &mut Board) -> Result<()> {
        let folders =
            [self.home.run_logs(), self.home.path().join("artifacts"), self.home.state("baselines")];
        let newest = board.read(|tx| tx.newest_forgotten_run())?;
        let present = folders.iter().flat_map(|folder| names_in(folder)).filter_map(|name| name.parse().ok());
        let suspects: Vec<RunId> = present.filter(|&run| run <= newest).collect();
        for runs in suspects.chunks(BATCH).take_while(|_| (self.go_on)()) {
            let forgotten: Vec<bool> =
                board.read(|tx| runs.iter().map(|&run| tx.run_is_forgotten(run)).collect())?;
            for (&run, _) in runs.iter().zip(forgotten).filter(|(_, forgotten)| *forgotten) {
                let _ = fs::remove_dir_all(self.home.run_log(run));
                let _ = fs::remove_dir_all(self.home.artifacts(run));
                let _ = fs::remove_file(self.home.baseline(run));
            }
        }
        Ok(())
    }
}
