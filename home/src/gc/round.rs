//! One round of clearing up: first the workspaces of finished tasks, then the board's old history.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use board::rules::retention;
use board::rules::schedules::prerequisites;
use board::{Board, Code, Error, Name, Result, TaskId, Time, Tx};
use profiles::{Config, Retention, WorkspaceRetention};
use workspaces::removal::{self, KeepCode, KeepReason, LandedWork, contents};
use workspaces::{Manifest, disposable};

use super::in_use::WorkspaceUsers;
use super::report::{Kept, Workspace};
use super::{DiskUsage, Report};
use crate::{Home, names_in, task_of_workspace};

/// How long a round waits for another to end.
const LOCK_TIMEOUT: Duration = Duration::from_secs(300);

/// What a round is to do.
pub struct Round<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
    pub retention: Retention,
    pub by: Name,
    pub dry_run: bool,
    /// Asked between steps. It may rest, and returns whether to go on.
    pub keep_going: &'a dyn Fn() -> bool,
}

/// What a workspace has, as far as its retention depends on that.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Nothing,
    Files,
    Worktree,
}

/// Why a workspace was not removed.
enum NotRemoved {
    Keep(KeepReason),
    Leaving,
    Board(Error),
}

impl From<KeepReason> for NotRemoved {
    fn from(why: KeepReason) -> Self {
        Self::Keep(why)
    }
}

impl From<Error> for NotRemoved {
    fn from(error: Error) -> Self {
        Self::Board(error)
    }
}

impl Round<'_> {
    pub fn run(&self, board: &mut Board) -> Result<Report> {
        let failed = |error| Error::io("take the lock for clearing up", error);
        let lock = sys::open_private(&self.home.state("gc")).map_err(failed)?;
        let mut report = Report { dry_run: self.dry_run, ..Report::default() };
        let began = Instant::now();
        while lock.try_lock().is_err() {
            if began.elapsed() > LOCK_TIMEOUT {
                return Code::Timeout
                    .fail("another `drover gc`, or the daemon's own, is still at work; try again later");
            }
            std::thread::sleep(Duration::from_millis(50));
            if !(self.keep_going)() {
                return Ok(report);
            }
        }
        // Git is about to look at the workspaces, so even a dry run does this.
        self.home.sandboxes().settle_all();
        if self.clear_workspaces(board, &mut report)?
            && let Some(age) = self.retention.tasks
        {
            self.forget_history(board, age, &mut report)?;
        }
        if !self.dry_run {
            self.forget_rounds(board)?;
            self.clear_sandboxes(board)?;
        }
        if board.here().is_some() && !self.dry_run {
            self.expire_copies(board)?;
            self.clear_forgotten_runs(board)?;
        }
        Ok(report)
    }

    /// Returns whether it got through them all.
    fn clear_workspaces(&self, board: &mut Board, report: &mut Report) -> Result<bool> {
        let mut present = names_in(&self.home.workspace(""));
        present.sort_by_key(|name| (task_of_workspace(name), name.clone()));
        let mut users = WorkspaceUsers::new(self.home, self.config);
        for name in &present {
            let (dir, manifest_path) = (self.home.workspace(name), self.home.manifest(name));
            let manifest = Manifest::read(&manifest_path);
            let info = manifest.as_ref().and_then(|manifest| manifest.worktree.as_ref());
            let place = Workspace {
                workspace: dir.to_string_lossy().into_owned(),
                task: task_of_workspace(name).filter(|_| manifest.is_some()),
                branch: info.map(|info| info.branch.clone()),
            };
            match self.clear_workspace(board, &mut users, &dir, manifest.as_ref(), place.task) {
                Ok(()) => {
                    if let Some(task) = place.task.filter(|_| !self.dry_run) {
                        Manifest::remove(&manifest_path);
                        board.write(|tx| retention::record_removal(tx, &self.by, task, &place.workspace))?;
                    }
                    report.removed.push(place);
                }
                Err(NotRemoved::Keep(why)) => report.kept.push(Kept { place, why }),
                Err(NotRemoved::Leaving) => return Ok(false),
                Err(NotRemoved::Board(error)) => return Err(error),
            }
        }
        if !self.dry_run {
            self.drop_unused_manifests(board)?;
            DiskUsage::record(self.home, self.keep_going);
        }
        Ok(true)
    }

    /// Removes `dir`, or in a dry run finds that it would.
    fn clear_workspace(
        &self,
        board: &mut Board,
        users: &mut WorkspaceUsers<'_>,
        dir: &Path,
        manifest: Option<&Manifest>,
        task: Option<TaskId>,
    ) -> Result<(), NotRemoved> {
        let (info, began) = (manifest.and_then(|manifest| manifest.worktree.as_ref()), SystemTime::now());
        let is_disposable = manifest.is_some_and(|manifest| manifest.disposable);
        let judge = |board: &mut Board| {
            let holds = match info {
                _ if is_disposable => Holds::Nothing,
                Some(_) => Holds::Worktree,
                None if contents::has_files(dir).unwrap_or(true) => Holds::Files,
                None => Holds::Nothing,
            };
            let keep = board.read(|tx| self.reason_to_keep(tx, dir, task, manifest, holds))?;
            keep.map_or(Ok(holds), |why| Err(NotRemoved::Keep(why)))
        };
        let holds = judge(board)?;
        if !(self.keep_going)() {
            return Err(NotRemoved::Leaving);
        }
        if is_disposable {
            return if self.dry_run {
                Ok(())
            } else {
                Ok(disposable::remove(dir).map_err(KeepReason::from)?)
            };
        }
        let unchanged =
            |holds| if holds == Holds::Nothing { Ok(()) } else { self.require_unchanged(dir, began) };
        unchanged(holds)?;
        let rounds = board.read(|tx| task.map_or(Ok(None), |task| landed_rounds(tx, task)))?;
        let manifest_path = self.home.manifest(&dir.file_name().unwrap_or_default().to_string_lossy());
        let landed = rounds.as_ref().map(|rounds| LandedWork { rounds, manifest: &manifest_path });
        let worktree = removal::check(dir, info, landed)?;
        // That took time, in which a dependent may have been published or a file written.
        users.reason_to_keep(board, dir)?.map_or(Ok(()), Err)?;
        unchanged(judge(board)?)?;
        if self.dry_run { Ok(()) } else { Ok(removal::remove(dir, worktree.as_ref())?) }
    }

    /// What the board and the manifest have against removing `dir`.
    fn reason_to_keep(
        &self,
        tx: &Tx<'_>,
        dir: &Path,
        task: Option<TaskId>,
        manifest: Option<&Manifest>,
        holds: Holds,
    ) -> Result<Option<KeepReason>> {
        let keep = |why: KeepCode, reason: String| Ok(Some(why.because(reason)));
        if let Ok(target) = dir.read_link() {
            return keep(KeepCode::NotOurs, format!("it is a link to {}", target.display()));
        }
        let (Some(id), Some(manifest)) = (task, manifest.filter(|manifest| !manifest.found && dir.is_dir()))
        else {
            return keep(KeepCode::NotOurs, "drover did not make it".into());
        };
        let task = match tx.task(id) {
            Ok(task) if task.spec.idempotency_key == manifest.task => task,
            Err(error) if error.code != Code::NoSuchTask => return Err(error),
            Err(_) if tx.here.is_some() && !manifest.foreign && retention::task_is_forgotten(tx, id)? => {
                // Another host cannot see this one's workspaces, and may forget their tasks. It forgets only what
                // is finished and needed by nothing, so the folder's own age is all that is left to go by.
                return Ok(self.too_soon(tx, None, holds));
            }
            Ok(_) | Err(_) => {
                if tx.here.is_some() && !manifest.foreign && !self.dry_run {
                    let name = dir.file_name().unwrap_or_default().to_string_lossy();
                    let _ = Manifest { foreign: true, ..manifest.clone() }.write(&self.home.manifest(&name));
                }
                return keep(KeepCode::NotOurs, "it was made for a task that is not on this board".into());
            }
        };
        let Some(finished) = task.finished_at else {
            return keep(KeepCode::Unfinished, format!("task {id} is {}", task.state));
        };
        if holds == Holds::Nothing {
            return Ok(None);
        }
        if let Some(dependent) = retention::unfinished_dependent(tx, id)? {
            return keep(KeepCode::Needed, format!("task {dependent} comes after it, and is not finished"));
        }
        if let Some(schedule) = prerequisites::schedule_after(tx, id)? {
            return keep(KeepCode::Needed, format!("the tasks of schedule `{schedule}` come after it"));
        }
        Ok(self.too_soon(tx, Some(finished), holds))
    }

    /// What the retention has against removing a workspace whose task ended at `finished`, if that is known.
    fn too_soon(&self, tx: &Tx<'_>, finished: Option<Time>, holds: Holds) -> Option<KeepReason> {
        let age = match (holds, self.retention.workspaces) {
            (Holds::Nothing, _) => return None,
            (Holds::Files, WorkspaceRetention::Unset) => {
                let reason = "it has files, which go only by `retention.workspaces` or `--workspaces`";
                return Some(KeepCode::Files.because(reason));
            }
            (Holds::Files | Holds::Worktree, retention) => retention.age(),
        };
        let Some(age) = age else { return Some(KeepCode::Recent.because("workspaces are kept for ever")) };
        let due = finished.map(|finished| finished + age).filter(|&due| due > tx.now)?;
        Some(KeepCode::Recent.because(format!("it is kept until {due}")))
    }

    /// Refuses a workspace in which anything has changed within the retention time before `now`.
    fn require_unchanged(&self, dir: &Path, now: SystemTime) -> Result<(), KeepReason> {
        let age = self.retention.workspaces.age().unwrap_or_default();
        let since = now.checked_sub(age.into()).unwrap_or(SystemTime::UNIX_EPOCH);
        let Some(path) = contents::changed_after(dir, since)? else { return Ok(()) };
        KeepCode::Recent.keep(format!("{} has changed in the last {age}", path.display()))
    }

    /// Drops the manifests of folders that somebody has removed. An unfinished task's still vouches for its branch.
    fn drop_unused_manifests(&self, board: &mut Board) -> Result<()> {
        for file in names_in(&self.home.manifests()) {
            let Some((name, _)) = file.rsplit_once('.') else { continue };
            let is_gone = || self.home.workspace(name).symlink_metadata().is_err();
            let Some(id) = task_of_workspace(name).filter(|_| is_gone()) else { continue };
            match board.read(|tx| tx.task(id)) {
                Ok(task) if !task.state.is_final() => {}
                Err(error) if error.code != Code::NoSuchTask => return Err(error),
                Ok(_) | Err(_) => Manifest::remove(&self.home.manifest(name)),
            }
        }
        Ok(())
    }
}

/// If `task` has landed: the commits of its results that were sent back, and then the one that landed.
fn landed_rounds(tx: &Tx, task: TaskId) -> Result<Option<Vec<String>>> {
    let Some(landed) = tx.find_task(task)?.and_then(|task| task.landed) else { return Ok(None) };
    let runs = tx.runs_of(task)?;
    let sent_back = runs.iter().filter(|run| run.sent_back().is_some()).filter_map(|run| run.commit());
    Ok(Some(sent_back.map(String::from).chain([landed.source]).collect()))
}
