//! Removing a scratch folder that has no files, as soon as its task has ended.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use board::EventData::{Cancelled, Done, Exited};
use board::store::{EventQuery, RunQuery};
use board::{Board, Result, TaskId, Tx};
use profiles::Config;
use workspaces::Manifest;
use workspaces::removal::contents;

use super::in_use::WorkspaceUsers;
use crate::{Home, worker_logs};

const PAGE: usize = 1000;
/// A task with more attempts than this may have had others, which are left to a round.
const LATEST_RUNS: usize = 100;
/// A pass may read the whole backlog, so it is followed by a rest of this many times its length.
const PAUSE_PER_TIME_TAKEN: u32 = 10;

/// Follows the events. Whatever it misses or must leave is found by the next round.
pub struct EmptyFolders {
    /// The last event that it has seen.
    after: u64,
    paused_until: Instant,
    /// There may be later events.
    behind: bool,
}

impl EmptyFolders {
    pub fn new(home: &Home) -> Self {
        Self { after: worker_logs::position(home), paused_until: Instant::now(), behind: false }
    }

    /// How long until it has something to do.
    pub fn due_in(&self) -> Option<Duration> {
        self.behind.then(|| self.paused_until.saturating_duration_since(Instant::now()))
    }

    /// With `last`, it does not wait for its rest to end.
    pub fn maintain(&mut self, home: &Home, config: &Config, board: &mut Board, last: bool) {
        let (began, logged) = (Instant::now(), worker_logs::position(home));
        if !home.workspace("").exists() {
            self.after = logged;
        }
        self.behind = self.after < logged;
        if self.behind && (last || self.paused_until <= began) {
            // Whoever writes the workers' logs says that the board is out of reach.
            let _ = self.catch_up(home, config, board, logged);
            (self.paused_until, self.behind) =
                (Instant::now() + began.elapsed() * PAUSE_PER_TIME_TAKEN, false);
        }
    }

    fn catch_up(&mut self, home: &Home, config: &Config, board: &mut Board, until: u64) -> Result<()> {
        let mut users = WorkspaceUsers::new(home, config);
        while self.after < until {
            let query = EventQuery { after: self.after, task: None, limit: PAGE };
            let (empty, last) = board.read(|tx| {
                let events = tx.events(&query)?;
                // A cancelled task ends before its worker does.
                let ends = events
                    .iter()
                    .filter(|it| matches!(it.data, Done { .. } | Cancelled { .. } | Exited { .. }));
                let mut empty = Vec::new();
                for task in ends.filter_map(|event| event.task).collect::<BTreeSet<_>>() {
                    empty.extend(empty_folders(home, tx, task)?);
                }
                Ok((empty, events.last().map(|event| event.seq)))
            })?;
            for name in empty {
                let dir = home.workspace(&name);
                // Unlike removing a tree, this cannot take a file that has just appeared.
                let remove =
                    |folders: Vec<_>| folders.iter().rev().all(|folder| fs::remove_dir(folder).is_ok());
                if users.reason_to_keep(board, &dir)?.is_none() && contents::folders(&dir).is_ok_and(remove) {
                    Manifest::remove(&home.manifest(&name));
                }
            }
            self.after = last.unwrap_or(until);
        }
        Ok(())
    }
}

/// The names of the scratch folders that drover made for the task `id`, if they have no files and it is over.
fn empty_folders(home: &Home, tx: &Tx<'_>, id: TaskId) -> Result<Vec<String>> {
    let Some(task) = tx.find_task(id)?.filter(|task| task.state.is_final()) else { return Ok(Vec::new()) };
    let runs = tx.runs(&RunQuery::Of { task: id, last: LATEST_RUNS })?;
    if runs.iter().any(board::Run::is_open) {
        return Ok(Vec::new());
    }
    let names: BTreeSet<String> = runs.iter().map(|run| run.workspace_name(&task)).collect();
    let is_empty = |name: &String| {
        let manifest = Manifest::read(&home.manifest(name));
        manifest.is_some_and(|manifest| {
            manifest.task == task.spec.idempotency_key && !manifest.found && manifest.worktree.is_none()
        }) && contents::has_files(&home.workspace(name)).is_ok_and(|has_files| !has_files)
    };
    Ok(names.into_iter().filter(is_empty).collect())
}
