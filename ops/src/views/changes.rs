//! Choosing what `diff` compares for a task, or for one of its rounds.

use std::path::{Path, PathBuf};

use board::rules::tasks::{bases, contributions};
use board::{Code, Error, Landed, Result, Run, RunId, Task, TaskId, TaskState, Tx};
use home::repositories::repository_of;
use logs::{MaskedStream, Secrets};
use workspaces::Manifest;
use workspaces::diff::{self, Against, Diff, Subject};

use super::output::run_of_task;
use crate::client::OpenHome;

pub struct Changes {
    pub task: TaskId,
    pub target: Option<String>,
    pub diff: Diff,
}

impl Changes {
    pub fn commit(&self) -> Option<String> {
        if let Subject::Commit(commit) = &self.diff.subject { Some(commit.clone()) } else { None }
    }

    /// What `git diff` prints with each set of options. A worktree may hold a secret that no commit would be allowed to.
    pub fn print<const N: usize>(&self, options: [&[&str]; N], secrets: &[String]) -> Result<[Vec<u8>; N]> {
        let secrets = Secrets::new(secrets.to_vec());
        Ok(self.diff.print(options).map_err(|why| git_failed(self.task, why))?.map(|printed| {
            let mut masked = Vec::new();
            MaskedStream::default().push(&secrets, &printed, true, |safe| masked.extend_from_slice(safe));
            masked
        }))
    }
}

fn git_failed(task: TaskId, why: String) -> Error {
    Code::Io.error(format!("cannot tell what task {task} changes: {why}"))
}

/// What the board says of the branch that is asked about.
struct Branch {
    task: Task,
    run: Run,
    is_here: bool,
    /// No later run has had its worktree.
    is_latest: bool,
    /// The commit of the round before that of `run`.
    previous: Option<String>,
    landed: Vec<Landed>,
}

fn branch_of(tx: &Tx<'_>, id: TaskId, round: Option<RunId>) -> Result<Branch> {
    let task = tx.task(id)?;
    let run = match round.map(|run| run_of_task(tx, Some(id), run)).transpose()? {
        Some(run) => Some(run.review.reviews.map_or(Ok(run), |result| tx.run(result))?),
        None => match task
            .review
            .run
            .map(|reviewer| tx.run(reviewer))
            .transpose()?
            .and_then(|run| run.review.reviews)
        {
            Some(result) => Some(tx.run(result)?),
            None => bases::last_run_on_a_branch(tx, &task)?,
        },
    };
    let Some(run) = run.filter(|run| run.place.branch.is_some()) else {
        let who = round.map_or(format!("task {id}"), |run| format!("run {run}"));
        return Code::WrongState.fail(format!("{who} has had no git worktree, so it has no diff"));
    };
    let prerequisites: Vec<TaskId> =
        contributions::direct(tx, &task)?.iter().map(|prerequisite| prerequisite.task).collect();
    let reworked = run.review.reworks.map(|result| tx.run(result)).transpose()?;
    Ok(Branch {
        is_here: !tx.is_elsewhere(&run),
        is_latest: tx
            .runs_of(id)?
            .iter()
            .all(|other| other.id <= run.id || other.place.branch != run.place.branch),
        previous: reworked.as_ref().and_then(Run::commit).map(str::to_owned),
        landed: contributions::landed(&contributions::carried(tx, &task, &prerequisites)?),
        task,
        run,
    })
}

impl OpenHome {
    /// With `whole`, it is all that the result of `round` would bring, and not only what that round changed.
    pub fn changes(&mut self, id: TaskId, round: Option<RunId>, whole: bool) -> Result<Changes> {
        let Branch { task, run, is_here, is_latest, previous, landed } =
            self.read(|tx| branch_of(tx, id, round))?;
        let worktree = self.worktree_of(&task, &run).filter(|_| is_here && is_latest);
        worktree
            .iter()
            .try_for_each(|(dir, ..)| self.home.sandboxes().settle(dir))
            .map_err(|why| git_failed(id, why))?;
        let in_worktree = worktree.as_ref().map(|(_, _, manifest)| manifest.checkout());
        let not_yet = || {
            Code::WrongState
                .error(format!("run {} has no commit that this host can see, and no worktree here", run.id))
        };
        let checkout = if run.is_open() {
            in_worktree.or(run.place.checkout.clone())
        } else {
            run.place.checkout.clone().or(in_worktree)
        }
        .ok_or_else(not_yet)?;
        let repository = repository_of(
            &self.config,
            &task.spec,
            run.own_profile(),
            checkout.repository.as_deref().filter(|_| is_here),
        );
        let repository = repository
            .ok_or_else(|| git_failed(id, format!("this host has no profile `{}`", run.own_profile())))?;
        let (remote, branch) =
            (run.review.delivery.remote.as_deref(), run.place.branch.clone().unwrap_or_default());
        let find = |revision: &str, branch: &str| {
            diff::find_commit(&repository, remote, revision, branch).map_err(|why| git_failed(id, why))
        };
        let commit = |revision: &str, branch: &str| {
            let missing = || git_failed(id, format!("{revision} is not in {}", repository.display()));
            find(revision, branch)?.map(Subject::Commit).ok_or_else(missing)
        };
        let target = task
            .landing
            .as_ref()
            .map(|landing| &landing.target)
            .or(task.landed.as_ref().map(|landed| &landed.target));
        let checkout = board::Checkout { target: target.cloned().or(checkout.target), ..checkout };
        let in_progress = worktree.map(|(dir, manifest, _)| Subject::Worktree { dir, manifest });
        let (subject, against) = match (round, &task.landed) {
            (Some(_), _) if whole => {
                (commit(&checkout.commit, &branch)?, Against::target_of(&checkout, landed))
            }
            (Some(_), _) => {
                let subject = in_progress
                    .filter(|_| run.is_open())
                    .map_or_else(|| commit(&checkout.commit, &branch), Ok)?;
                let base_commit = checkout.base_commit.clone();
                (
                    subject,
                    previous.map_or(Against::Commit(base_commit.clone()), |previous| Against::Round {
                        previous,
                        base_commit,
                        landed,
                    }),
                )
            }
            (None, Some(Landed { commit: arrived, onto: Some(onto), target, .. })) => {
                (commit(arrived, &target.branch)?, Against::Commit(onto.clone()))
            }
            (None, Some(landed)) => {
                (commit(&landed.source, &branch)?, Against::Commit(checkout.base_commit.clone()))
            }
            (None, None) => {
                let subject = match (&task.landing, in_progress) {
                    (Some(landing), _) if task.state != TaskState::Blocked => {
                        commit(&landing.commit, &branch)?
                    }
                    _ if matches!(task.state, TaskState::Review | TaskState::Done) => {
                        commit(&checkout.commit, &branch)?
                    }
                    (_, Some(worktree)) => worktree,
                    (_, None) if is_here => commit(&format!("refs/heads/{branch}"), &branch)
                        .or_else(|_| commit(&checkout.commit, &branch))?,
                    (_, None) => commit(&checkout.commit, &branch)?,
                };
                (subject, Against::target_of(&checkout, landed))
            }
        };
        Ok(Changes {
            task: id,
            target: checkout.target.map(|target| target.branch),
            diff: Diff { repository, subject, against },
        })
    }

    /// The worktree of `run` with its manifest's path and content, if it is made and still there.
    fn worktree_of(&self, task: &Task, run: &Run) -> Option<(PathBuf, PathBuf, workspaces::WorktreeInfo)> {
        let dir = Path::new(run.place.workspace.as_ref()?);
        let path = self.home.manifest(&dir.file_name()?.to_string_lossy());
        let manifest = Manifest::read(&path).filter(|manifest| manifest.task == task.spec.idempotency_key)?;
        Some((dir.to_owned(), path, manifest.worktree.filter(|info| info.whole && dir.is_dir())?))
    }
}
