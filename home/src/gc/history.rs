//! The part of a round of clearing up that forgets old tasks, with their logs and artifacts.

use std::collections::BTreeSet;
use std::fs;

use board::{Board, Progress, Purge, Result, RunId, Span, TaskId, Tx};

use super::report::Report;
use super::round::Round;
use crate::paths::names_in;
use crate::worker_logs;

impl Round<'_> {
    pub fn forget_history(&self, board: &mut Board, age: Span, report: &mut Report) -> Result<()> {
        // A task is the only account of what its workspace holds.
        let spared: BTreeSet<TaskId> = report.kept.iter().filter_map(|kept| kept.place.task).collect();
        let before = board.read(|tx| Ok(tx.now - age))?;
        let purge = Purge { by: self.by.clone(), before, spared, dry_run: self.dry_run };
        if !self.dry_run {
            worker_logs::catch_up(self.home, board, self.config.settings.logs.line_log_size())?;
        }
        let mut progress = Progress::START;
        while progress != Progress::Finished && (self.go_on)() {
            let batch = |tx: &Tx<'_>| tx.purge(&purge, &progress);
            let (purged, next) = if self.dry_run { board.read(batch) } else { board.write(batch) }?;
            progress = next;
            report.spared_tasks += purged.spared;
            report.forgotten.tasks += purged.tasks.len();
            report.forgotten.runs += purged.runs.len();
            report.forgotten.messages += purged.messages;
            report.forgotten.events += purged.events;
            for &run in purged.runs.iter().filter(|_| !self.dry_run) {
                let _ = fs::remove_dir_all(self.home.run_log(run));
                let _ = fs::remove_file(self.home.baseline(run));
            }
        }
        // This also finds those that an interrupted round left. A shared board has a sweep of its own.
        let sweeps = !self.dry_run && board.here().is_none();
        for name in names_in(&self.home.path().join("artifacts")).iter().filter(|_| sweeps) {
            if let Ok(run) = name.parse::<RunId>()
                && board.read(|tx| tx.run_is_forgotten(run))?
            {
                let _ = fs::remove_dir_all(self.home.artifacts(run));
            }
        }
        Ok(())
    }
}
