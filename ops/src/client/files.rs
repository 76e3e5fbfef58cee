//! The caller's files: where its paths start, and which of them a run has changed.

use std::path::{Path, PathBuf};

use board::store::RunQuery;
use board::{Caller, Code, File, Result, Run, RunId, Span, TaskId};
use workspaces::Baseline;

use super::connection::{Client, Reach};
use super::open_home::poke;
use super::poller::Poller;
use crate::brokered::confined_caller;

/// A worker can be quicker than the tick that records its start.
const WORKSPACE_TIMEOUT: Span = Span::seconds(5);

/// The file that `path` names, for a caller whose paths start in `folder`.
pub(super) fn resolve(folder: Option<&Path>, path: &str) -> Result<File> {
    let caller = confined_caller();
    let within = folder
        .or(caller.map(|caller| caller.dir.as_path()))
        .map(|folder| folder.join(profiles::file::expand_home(path)));
    home::resolve_file_within(
        &within.as_deref().map_or(path.into(), Path::to_string_lossy),
        caller.map(|caller| caller.workspace.as_path()),
    )
}

impl Client {
    pub fn resolve_files(&mut self, paths: &[String]) -> Result<Vec<File>> {
        let folder = if paths.is_empty() { None } else { self.workspace()? };
        paths.iter().map(|path| resolve(folder.as_deref(), path)).collect()
    }

    /// The workspace of the caller's run, if that is all that it can reach.
    pub(crate) fn workspace(&mut self) -> Result<Option<PathBuf>> {
        let (Reach::Workspace, Ok(Caller::Run(_))) = (self.reach, self.caller()) else { return Ok(None) };
        if let Some(caller) = confined_caller() {
            return Ok(Some(caller.workspace.clone()));
        }
        let mut poller = Poller::new(Some(WORKSPACE_TIMEOUT));
        loop {
            let run = self.own_run()?;
            if self.read(|tx| Ok(tx.is_elsewhere(&run)))? {
                return Code::NotAllowed.fail(format!(
                    "the workspace of run {} is on the host {}, and this server cannot reach its files; leave them out",
                    run.id, run.place.host
                ));
            }
            if let Some(workspace) = &run.place.workspace {
                return Ok(Some(workspace.into()));
            }
            run.require_live()?;
            poke(&self.home);
            self.collect_exits()?;
            if !poller.wait() {
                return Code::WrongState.fail(format!(
                    "the workspace of run {} is not on the board yet; try again, or leave out the files",
                    run.id
                ));
            }
        }
    }

    /// Notes how the files of a run stand, so that its end can tell which changed.
    pub(crate) fn take_baseline(&mut self, id: RunId) -> Result<()> {
        let (elsewhere, run) = self.read(|tx| tx.run(id).map(|run| (tx.is_elsewhere(&run), run)))?;
        let files = self.read(|tx| tx.task(run.task))?.spec.files;
        // Git must not run in a workspace while a confined run can change it.
        if files.is_empty()
            || !run.state.is_live()
            || elsewhere
            || self.reach == Reach::Nothing
            || run.limits.sandbox
        {
            return Ok(());
        }
        let baseline = match Baseline::load(&self.home.baseline(id)) {
            Some(mut earlier) => {
                earlier.declare(&files);
                earlier
            }
            None => Baseline::take(Path::new(run.place.workspace.as_deref().unwrap_or(".")), &files)
                .backdated(run.started_at),
        };
        baseline.save(&self.home.baseline(id));
        let open = self.read(|tx| tx.runs(&RunQuery::Open))?;
        self.home.forget_baselines(id, &open);
        Ok(())
    }

    /// The files that the caller's live run has changed, if it has a baseline.
    pub(crate) fn changed_files(&mut self) -> Option<Vec<File>> {
        let run = self.own_run().ok().filter(|run| run.state.is_live() && !run.limits.sandbox)?;
        Baseline::load(&self.home.baseline(run.id))?.changed().ok()
    }

    /// Refuses a confined run the files and the output of a task that is not its own, a prerequisite, or one that its profile published.
    pub fn require_within_reach(&mut self, id: TaskId) -> Result<()> {
        let Some(run) = confined_caller().map(|_| self.own_run()).transpose()? else { return Ok(()) };
        let is_related = |tx: &board::Tx<'_>| {
            Ok(id == run.task
                || tx.task(id)?.spec.publisher.as_ref() == Some(&run.actor)
                || tx.prerequisites(run.task)?.iter().any(|(before, _)| *before == id))
        };
        if self.read(is_related)? {
            return Ok(());
        }
        Code::NotAllowed.fail(format!("task {id} is not this run's own, nor a prerequisite, nor one that it published, so its sandbox hides that"))
    }

    /// For a run that has ended. A supervised run's baseline is its daemon's to drop.
    pub(crate) fn forget_baseline(&self, run: &Run) {
        if run.pulled {
            let _ = std::fs::remove_file(self.home.baseline(run.id));
        }
    }
}
