//! Who else works in a workspace: a profile, a schedule or a task that names it, or a live process.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use board::rules::schedules::orders;
use board::store::RunQuery;
use board::{Board, Result, TaskState};
use profiles::Config;
use workspaces::removal::{KeepCode, KeepReason};

use crate::Home;

/// Looking at every process takes a while, so one look serves the workspaces that are judged in this time.
const FRESH_FOR: Duration = Duration::from_millis(200);

/// Paths that are in use, each with its user.
type InUse = BTreeMap<PathBuf, String>;

pub struct WorkspaceUsers<'a> {
    home: &'a Home,
    config: &'a Config,
    /// Finding these reads the whole backlog, so it is done once at most.
    named: Option<InUse>,
    open: Option<(InUse, Instant)>,
}

impl<'a> WorkspaceUsers<'a> {
    pub fn new(home: &'a Home, config: &'a Config) -> Self {
        Self { home, config, named: None, open: None }
    }

    pub fn reason_to_keep(&mut self, board: &mut Board, dir: &Path) -> Result<Option<KeepReason>> {
        let real = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
        // What is within a folder sorts directly after it.
        let user = |in_use: &InUse| {
            let (path, user) = in_use.range(real.clone()..).next()?;
            path.starts_with(&real).then(|| user.clone())
        };
        let named = match &mut self.named {
            Some(named) => named,
            unknown => unknown.insert(named_folders(self.config, board)?),
        };
        if let Some(user) = user(named) {
            return Ok(Some(KeepCode::Needed.because(format!("{user} works in it"))));
        }
        self.open.take_if(|(_, seen)| seen.elapsed() > FRESH_FOR);
        let (open, _) = self.open.get_or_insert_with(|| (open_paths(self.home), Instant::now()));
        Ok(user(open).map(|user| KeepCode::InUse.because(format!("{user} is using it"))))
    }
}

fn open_paths(home: &Home) -> InUse {
    let work = home.workspace("").canonicalize().unwrap_or_else(|_| home.workspace(""));
    let of_process = |process: sys::Process| {
        let paths = sys::paths_in_use(process.pid).filter(|path| path.starts_with(&work));
        paths.map(move |path| (path, format!("pid {}", process.pid)))
    };
    sys::other_processes().flat_map(of_process).collect()
}

fn named_folders(config: &Config, board: &mut Board) -> Result<InUse> {
    let mut in_use = InUse::new();
    for profile in config.profiles.values() {
        in_use.extend(profile.dir.clone().map(|dir| (dir, format!("profile `{}`", profile.name))));
    }
    for (dir, schedule) in board.read(orders::schedule_folders)? {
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
        in_use.extend(run.place.workspace.map(|dir| (dir.into(), format!("task {}", run.task))));
    }
    Ok(in_use.into_iter().filter_map(|(dir, user)| Some((dir.canonicalize().ok()?, user))).collect())
}
