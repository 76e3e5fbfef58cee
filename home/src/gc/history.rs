//! The part of a round that forgets old tasks, with their logs and artifacts. A shared board needs more of it.

use std::collections::BTreeSet;
use std::fs;

use board::rules::{log_ends, retention, uploads};
use board::{Board, Purge, PurgeCursor, Result, RunId, Span, TaskId};

use super::{Report, Round};
use crate::paths::{names_in, runs_in, task_of_workspace};
use crate::worker_logs;

/// How many runs one transaction asks after.
const BATCH: usize = 200;

impl Round<'_> {
    pub fn forget_history(&self, board: &mut Board, age: Span, report: &mut Report) -> Result<()> {
        // A task is the only account of what its workspace holds.
        let spared: BTreeSet<TaskId> = report.kept.iter().filter_map(|kept| kept.place.task).collect();
        let before = board.read(|tx| Ok(tx.now - age))?;
        let purge = Purge { by: self.by.clone(), before, spared };
        if !self.dry_run {
            worker_logs::catch_up(self.home, board, self.config.settings.logs.line_log_size())?;
        }
        let mut progress = PurgeCursor::START;
        while progress != PurgeCursor::Finished && (self.keep_going)() {
            let (purged, next) = match self.dry_run {
                true => board.read(|tx| retention::preview(tx, &purge, &progress))?,
                false => board.write(|tx| retention::purge(tx, &purge, &progress))?,
            };
            progress = next;
            report.spared_tasks += purged.spared;
            report.forgotten.tasks += purged.tasks.len();
            report.forgotten.runs += purged.runs.len();
            report.forgotten.messages += purged.messages;
            report.forgotten.events += purged.events.len();
            for &run in purged.runs.iter().filter(|_| !self.dry_run) {
                let _ = fs::remove_dir_all(self.home.run_log(run));
                let _ = fs::remove_file(self.home.baseline(run));
            }
        }
        // This also finds those that an interrupted round left. A shared board has a sweep of its own.
        let sweeps = !self.dry_run && board.here().is_none();
        for run in runs_in(&self.home.path().join("artifacts")).into_iter().filter(|_| sweeps) {
            if board.read(|tx| retention::run_is_forgotten(tx, run))? {
                let _ = fs::remove_dir_all(self.home.artifacts(run));
            }
        }
        Ok(())
    }

    /// Lets go of the commits of the rounds of tasks that are forgotten, by whichever host. A failure is left to the next round.
    pub fn forget_rounds(&self, board: &mut Board) -> Result<()> {
        let all: Vec<_> = workspaces::Rounds::all(&self.home.round_records()).collect();
        for some in all.chunks(BATCH).take_while(|_| (self.keep_going)()) {
            let forgotten: Vec<bool> = board
                .read(|tx| some.iter().map(|(task, _)| retention::task_is_forgotten(tx, *task)).collect())?;
            some.iter()
                .zip(forgotten)
                .filter(|(_, forgotten)| *forgotten)
                .for_each(|((_, rounds), _)| _ = rounds.forget());
        }
        Ok(())
    }

    /// Removes what sandboxes kept for the tasks that are over, once no workspace of theirs is left. A private git folder may hold a stash.
    pub fn clear_sandboxes(&self, board: &mut Board) -> Result<()> {
        let kept: BTreeSet<_> =
            names_in(&self.home.workspace("")).iter().filter_map(|name| task_of_workspace(name)).collect();
        for (id, folder) in self
            .home
            .sandboxes()
            .all_private()
            .filter(|(id, _)| !kept.contains(id))
            .take_while(|_| (self.keep_going)())
        {
            if board.read(|tx| tx.find_task(id))?.is_none_or(|task| task.state.is_final()) {
                sandbox::SandboxFolders::remove(&folder);
            }
        }
        Ok(())
    }

    /// Deletes from the board the ends of logs that are past `logs.keep`, and uploads that no result named.
    pub fn expire_copies(&self, board: &mut Board) -> Result<()> {
        for upload in board.read(uploads::unattached)?.iter().take_while(|_| (self.keep_going)()) {
            board.write(|tx| uploads::expire(tx, upload))?;
        }
        let mut next = Some(RunId(0));
        while let Some(after) = next.filter(|_| (self.keep_going)()) {
            let keep = self.config.settings.logs.keep;
            let (old, later) = board.read(|tx| log_ends::old_log_ends(tx, tx.now - keep, after))?;
            next = later;
            if !old.is_empty() {
                board.write(|tx| old.iter().try_for_each(|&run| log_ends::drop_log_end(tx, run)))?;
            }
        }
        Ok(())
    }

    /// Removes what this home has of runs that are forgotten, by whichever host.
    pub fn clear_forgotten_runs(&self, board: &mut Board) -> Result<()> {
        let folders =
            [self.home.run_logs(), self.home.path().join("artifacts"), self.home.state("baselines")];
        let newest = board.read(retention::newest_forgotten_run)?;
        let present = folders.iter().flat_map(|folder| runs_in(folder));
        let suspects: Vec<RunId> = present.filter(|&run| run <= newest).collect();
        for runs in suspects.chunks(BATCH).take_while(|_| (self.keep_going)()) {
            let forgotten: Vec<bool> =
                board.read(|tx| runs.iter().map(|&run| retention::run_is_forgotten(tx, run)).collect())?;
            for (&run, _) in runs.iter().zip(forgotten).filter(|(_, forgotten)| *forgotten) {
                let _ = fs::remove_dir_all(self.home.run_log(run));
                let _ = fs::remove_dir_all(self.home.artifacts(run));
                let _ = fs::remove_file(self.home.baseline(run));
            }
        }
        Ok(())
    }
}
