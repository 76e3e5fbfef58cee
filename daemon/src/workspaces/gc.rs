//! One round of clearing up: first the workspaces of finished tasks, then the board's old history.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use board::store::RunQuery;
use board::{Board, Code, Error, Name, Result, TaskId, TaskState, Tx};
use profiles::{Config, Retention};

use super::deed::Deed;
use super::inspection;
use crate::Home;

pub use super::report::{Forgotten, Keep, Kept, Place, Report, Why};

/// What a round is to do.
pub struct Round<'a> {
    pub home: &'a Home,
    pub config: &'a Config,
    pub retention: Retention,
    pub by: Name,
    pub dry_run: bool,
    /// Asked between steps. It may rest, and returns whether to go on.
    pub go_on: &'a dyn Fn() -> bool,
}

/// The folders that profiles, schedules and unfinished tasks work in, each with its user.
type InUse = BTreeMap<PathBuf, String>;

impl Round<'_> {
    pub fn run(&self, board: &mut Board) -> Result<Report> {
        let failed = |error| Error::io("take the lock for clearing up", error);
        let turn = logs::open_private(&self.home.state("gc")).map_err(failed)?;
        let mut report = Report { dry_run: self.dry_run, ..Report::default() };
        while turn.try_lock().is_err() {
            std::thread::sleep(Duration::from_millis(50));
            if !(self.go_on)() {
                return Ok(report);
            }
        }
        if self.clear_workspaces(board, &mut report)?
            && let Some(age) = self.retention.tasks
        {
            self.forget_history(board, age, &mut report)?;
        }
        if board.here().is_some() && !self.dry_run {
            self.expire_copies(board)?;
            self.clear_forgotten_runs(board)?;
        }
        Ok(report)
    }

    /// Returns whether it got through them all.
    fn clear_workspaces(&self, board: &mut Board, report: &mut Report) -> Result<bool> {
        let mut present = names(&self.home.workspace(""));
        present.sort_by_key(|name| (task_of(name), name.clone()));
        let mut in_use = None;
        for name in &present {
            let (dir, deed_path) = (self.home.workspace(name), Deed::path(self.home, name));
            let deed = Deed::read(&deed_path);
            let cut = deed.as_ref().and_then(|deed| deed.worktree.as_ref());
            let place = Place {
                workspace: dir.to_string_lossy().into_owned(),
                task: task_of(name).filter(|_| deed.is_some()),
                branch: cut.map(|cut| cut.branch.clone()),
            };
            let judge =
                |board: &mut Board| board.read(|tx| self.objection(tx, &dir, place.task, deed.as_ref()));
            let mut keep = judge(board)?;
            if keep.is_none() {
                if !(self.go_on)() {
                    return Ok(false);
                }
                keep = inspection::inspect(&dir, cut).err();
            }
            if keep.is_none() {
                // That took time, in which a dependent may have been published.
                keep = judge(board)?.or(self.user_of(board, &dir, &mut in_use)?);
            }
            if keep.is_none() && !self.dry_run {
                keep = inspection::remove(&dir, cut).err();
                if let (None, Some(task)) = (&keep, place.task) {
                    Deed::remove(&deed_path);
                    board.write(|tx| tx.record_removal(&self.by, task, &place.workspace))?;
                }
            }
            match keep {
                Some(why) => report.kept.push(Kept { place, why }),
                None => report.removed.push(place),
            }
        }
        if !self.dry_run {
            self.drop_empty_deeds(board)?;
        }
        Ok(true)
    }

    /// What the board and the deed have against removing `dir`.
    fn objection(
        &self,
        tx: &Tx<'_>,
        dir: &Path,
        task: Option<TaskId>,
        deed: Option<&Deed>,
    ) -> Result<Option<Keep>> {
        let keep = |why: Why, reason: String| Ok(Some(why.because(reason)));
        if let Ok(target) = dir.read_link() {
            return keep(Why::NotOurs, format!("it is a link to {}", target.display()));
        }
        let (Some(id), Some(deed)) = (task, deed.filter(|deed| !deed.found && dir.is_dir())) else {
            return keep(Why::NotOurs, "drover did not make it".into());
        };
        let task = match tx.task(id) {
            Ok(task) if task.spec.idempotency_key == deed.task => task,
            Err(error) if error.code != Code::NoSuchTask => return Err(error),
            Err(_) if tx.here.is_some() && !deed.foreign && tx.task_is_forgotten(id)? => {
                return Ok(self.objection_once_forgotten(dir));
            }
            Ok(_) | Err(_) => {
                if tx.here.is_some() && !deed.foreign && !self.dry_run {
                    let name = dir.file_name().unwrap_or_default().to_string_lossy();
                    let _ = Deed { foreign: true, ..deed.clone() }.write(&Deed::path(self.home, &name));
                }
                return keep(Why::NotOurs, "it was made for a task that is not on this board".into());
            }
        };
        let Some(finished) = task.finished_at else {
            return keep(Why::Unfinished, format!("task {id} is {}", task.state));
        };
        if let Some(dependent) = tx.unfinished_dependent(id)? {
            return keep(Why::Needed, format!("task {dependent} comes after it, and is not finished"));
        }
        if let Some(schedule) = tx.schedule_after(id)? {
            return keep(Why::Needed, format!("the tasks of schedule `{schedule}` come after it"));
        }
        match self.retention.workspaces.map(|age| finished + age) {
            Some(due) if due <= tx.now => Ok(None),
            Some(due) => keep(Why::Recent, format!("it is kept until {due}")),
            None => keep(Why::Recent, "workspaces are kept for ever".into()),
        }
    }

    /// Another host cannot see this one's workspaces, and may forget their tasks. It forgets only what is
    /// finished and needed by nothing, but when that was has gone with it, so the folder's own age counts.
    fn objection_once_forgotten(&self, dir: &Path) -> Option<Keep> {
        let Some(age) = self.retention.workspaces else {
            return Some(Why::Recent.because("workspaces are kept for ever"));
        };
        let untouched = dir.metadata().and_then(|dir| dir.modified()).ok().and_then(|at| at.elapsed().ok());
        (untouched.unwrap_or_default() < Duration::from(age)).then(|| {
            Why::Recent.because(format!("its task is forgotten, but it has changed in the last {age}"))
        })
    }

    /// Whoever else works in `dir`. Finding out reads the whole backlog, so a round does it once at most.
    fn user_of(&self, board: &mut Board, dir: &Path, known: &mut Option<InUse>) -> Result<Option<Keep>> {
        let in_use = match known {
            Some(in_use) => in_use,
            None => known.insert(self.folders_in_use(board)?),
        };
        let real = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        let user = in_use.iter().find(|(folder, _)| folder.starts_with(&real));
        Ok(user.map(|(_, user)| Why::Needed.because(format!("{user} works in it"))))
    }

    fn folders_in_use(&self, board: &mut Board) -> Result<InUse> {
        let mut in_use = InUse::new();
        for profile in self.config.profiles.values() {
            in_use.extend(profile.dir.clone().map(|dir| (dir, format!("profile `{}`", profile.name))));
        }
        for (dir, schedule) in board.read(|tx| tx.schedule_folders())? {
            in_use.insert(dir, format!("schedule `{schedule}`"));
        }
        for &state in TaskState::ALL.iter().filter(|state| !state.is_final()) {
            for ids in board.read(|tx| tx.ids_in(state))?.chunks(1000) {
                for task in board.read(|tx| ids.iter().map(|&id| tx.task(id)).collect::<Result<Vec<_>>>())? {
                    let dir = task.spec.dir.or(task.spec.origin.map(|origin| origin.dir));
                    in_use.extend(dir.map(|dir| (dir.into(), format!("task {}", task.id))));
                }
            }
        }
        for run in board.read(|tx| tx.runs(&RunQuery::Open))? {
            in_use.extend(run.workspace.map(|dir| (dir.into(), format!("task {}", run.task))));
        }
        Ok(in_use.into_iter().filter_map(|(dir, user)| Some((dir.canonicalize().ok()?, user))).collect())
    }

    /// Drops the deeds of folders that somebody has removed. An unfinished task's still vouches for its branch.
    fn drop_empty_deeds(&self, board: &mut Board) -> Result<()> {
        for file in names(&Deed::folder(self.home)) {
            let Some((name, _)) = file.rsplit_once('.') else { continue };
            let Some(id) = task_of(name).filter(|_| self.home.workspace(name).symlink_metadata().is_err())
            else {
                continue;
            };
            match board.read(|tx| tx.task(id)) {
                Ok(task) if !task.state.is_final() => {}
                Err(error) if error.code != Code::NoSuchTask => return Err(error),
                Ok(_) | Err(_) => Deed::remove(&Deed::path(self.home, name)),
            }
        }
        Ok(())
    }
}

pub(super) fn names(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
}

/// A workspace's name starts with its task's id.
pub(super) fn task_of(name: &str) -> Option<TaskId> {
    name.split(['-', '.']).next()?.parse().ok()
}
