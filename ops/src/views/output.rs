//! Reaching what a run left, its log and its artifacts, on whichever host it ran.

use std::path::PathBuf;

use board::rules::log_ends;
use board::{Artifact, Code, Error, LogEnd, Result, Run, RunId, TaskId, Tx, text};
use logs::{End, Source};

use crate::client::OpenHome;

/// A run's output, as far as this host can read it.
pub struct Log {
    pub source: Source,
    /// The host that has the whole of it, if that is not this one.
    pub elsewhere: Option<String>,
}

impl OpenHome {
    /// The log itself if it is here, and else the end of it that a shared board has.
    pub fn log(&mut self, run: &Run) -> Result<Log> {
        let folder = self.home.run_log(run.id);
        let here = self.board.here();
        let elsewhere = (here.is_some() && run.place.host_id != here).then(|| run.place.host.clone());
        if here.is_none() || (elsewhere.is_none() && (run.is_open() || folder.exists())) {
            return Ok(Log { source: Source::Folder(folder), elsewhere });
        }
        let end = self.board.read(|tx| log_ends::log_end(tx, run.id))?;
        let end = end.map(|LogEnd { from, bytes, times }| End { from, bytes, times });
        Ok(Log { source: Source::End(end.unwrap_or_default()), elsewhere })
    }

    /// This home's copy of an artifact, fetched from a shared board if need be.
    pub fn fetch_artifact(&mut self, run: RunId, artifact: &Artifact) -> Result<PathBuf> {
        let copy = self.home.artifact(run, artifact);
        if copy.is_file() {
            return Ok(copy);
        }
        let name = text::quote(&artifact.name);
        let content = self.board.download(run, artifact)?.ok_or_else(|| {
            Code::NoSuchArtifact
                .error(format!("run {run} has no artifact {name} any more: its copy has been removed"))
        })?;
        home::store_artifact(&copy, &content)
            .map_err(|error| Error::io(format_args!("keep a copy of {name}"), error))?;
        Ok(copy)
    }
}

/// A run, which must be one of `task` if that is given.
pub fn run_of_task(tx: &Tx<'_>, task: Option<TaskId>, id: RunId) -> Result<Run> {
    let (task, run) = (task.map(|task| tx.task(task)).transpose()?, tx.run(id)?);
    match task.map(|task| task.id).filter(|&task| task != run.task) {
        Some(task) => {
            Code::NoSuchRun.fail(format!("run {id} belongs to task {}, not to task {task}", run.task))
        }
        None => Ok(run),
    }
}

/// The artifacts of a task's runs, or of one of them, oldest first.
pub fn artifacts(tx: &Tx<'_>, task: TaskId, run: Option<RunId>) -> Result<Vec<(Run, Artifact)>> {
    let runs = match run {
        Some(run) => vec![run_of_task(tx, Some(task), run)?],
        None => tx.runs_of(tx.task(task)?.id)?,
    };
    let each = |mut run: Run| {
        let artifacts = std::mem::take(&mut run.result.artifacts);
        // Only who made it is wanted, and these can be large.
        (run.result.summary, run.result.data) = (None, None);
        artifacts.into_iter().map(move |artifact| (run.clone(), artifact))
    };
    Ok(runs.into_iter().flat_map(each).collect())
}

/// The `nth`, from 1, of the artifacts called `name` in `run`, or else in the latest result that has one.
pub fn artifact(
    tx: &Tx<'_>,
    task: TaskId,
    run: Option<RunId>,
    name: &str,
    nth: usize,
) -> Result<(RunId, Artifact)> {
    let all = artifacts(tx, task, run)?;
    let named = || all.iter().filter(|(_, artifact)| artifact.name == name);
    let latest = named().map(|(run, _)| (run.has_result(), run.id)).max().map(|(_, run)| run);
    let found = named().filter(|(run, _)| Some(run.id) == latest).nth(nth.saturating_sub(1));
    found.map(|(run, artifact)| (run.id, artifact.clone())).ok_or_else(|| {
        let whose = run.or(latest).map_or(format!("task {task}"), |run| format!("run {run}"));
        Code::NoSuchArtifact.error(match latest {
            _ if all.is_empty() => format!("{whose} has no artifacts"),
            Some(_) => format!("{whose} has fewer than {nth} artifacts called {}", text::quote(name)),
            None => {
                let hint = text::suggest(name, all.iter().map(|(_, artifact)| artifact.name.as_str()));
                format!("{whose} has no artifact {}; {hint}", text::quote(name))
            }
        })
    })
}
