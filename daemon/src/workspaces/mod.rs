//! The folders that drover makes for tasks: planning one, preparing it, and clearing it away.
//!
//! The daemon's loop only plans. Whatever is slow is done by the [`preparer`], under the run's keeper,
//! or by [`gc`], on a thread of its own. A deed in the home says that drover made a folder, and
//! nothing without one is ever removed.

mod deed;
pub mod gc;
mod history;
mod inspection;
pub(crate) mod preparer;
mod report;
mod shared;
pub(crate) mod sweeper;
mod worktree;

use std::path::{Path, PathBuf};

use board::{Base, Checkout, Code, Fault, Name, Result, Status, Tx};
use dispatcher::Start;
use profiles::Profile;
use serde::{Deserialize, Serialize};

use crate::Home;
use crate::git::Git;
use crate::keeper::start::machine_fault;
use deed::Deed;

pub use preparer::{ARGUMENT, run as prepare};

/// What must be done to a workspace before a worker can start in it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Preparation {
    deed: PathBuf,
    /// The task's idempotency key.
    task: String,
    profile: Name,
    worktree: Option<worktree::Plan>,
    setup: Option<String>,
}

/// Where a worker runs.
pub(crate) struct Workspace {
    pub dir: PathBuf,
    /// Who is to blame if that folder is missing.
    pub fault: Fault,
    pub preparation: Option<Preparation>,
}

/// The workspace for `start`. A scratch folder that needs no setup is made at once.
pub(crate) fn plan(home: &Home, profile: &Profile, start: &Start) -> Result<Workspace, Status> {
    let spec = &start.task.spec;
    let given = |dir: PathBuf, fault| Ok(Workspace { dir, fault, preparation: None });
    let mut name = start.task.workspace_name(&profile.name);
    let worktree = match (&spec.dir, &profile.dir, &spec.origin) {
        (_, Some(repository), _) if profile.policy.worktree => {
            Some(plan_worktree(profile, repository, start))
        }
        _ if spec.base.is_some() => {
            let error =
                format!("the task has a base, and `{}` makes no worktree to cut from it", profile.name);
            return Err(Status::Unstartable { fault: Fault::Task, error });
        }
        (Some(dir), _, _) => return given(dir.into(), Fault::Task),
        (None, Some(dir), _) => return given(dir.clone(), Fault::Profile),
        (None, None, Some(origin)) if !profile.scratch => {
            return given(origin.dir.clone().into(), Fault::Task);
        }
        (None, None, _) => None,
    };
    // A task that moves to another profile may have had a scratch folder, or another repository.
    if let Some(worktree) = &worktree {
        let repository = worktree.repository.file_name().unwrap_or_default().to_string_lossy();
        name = format!("{name}.{}", repository.chars().take(40).collect::<String>());
    }
    let dir = home.workspace(&name);
    let preparation = Preparation {
        deed: Deed::path(home, &name),
        task: spec.idempotency_key.clone(),
        profile: profile.name.clone(),
        worktree,
        setup: profile.setup.clone(),
    };
    if preparation.worktree.is_some() || preparation.setup.is_some() {
        return Ok(Workspace { dir, fault: Fault::Profile, preparation: Some(preparation) });
    }
    preparation.make_scratch(&dir).and_then(|_| given(dir, Fault::Profile))
}

fn plan_worktree(profile: &Profile, repository: &Path, start: &Start) -> worktree::Plan {
    let spec = &start.task.spec;
    // A task that chooses the repository, or changes how git runs, must not get its whole profile held.
    let meddles =
        spec.dir.is_some() || spec.env.keys().any(|name| name == "PATH" || name.starts_with("GIT_"));
    let repository_fault = if meddles { Fault::Task } else { Fault::Profile };
    let usual = profile.base.clone().unwrap_or_else(|| "HEAD".into());
    let (base, revision, base_fault) = match &spec.base {
        Some(Base::Ref(name)) => (name.clone(), Some(name.clone()), Fault::Task),
        Some(task @ Base::Task(_)) => (task.to_string(), start.base.clone(), Fault::Task),
        None => (usual.clone(), Some(usual), repository_fault),
    };
    worktree::Plan {
        repository: spec.dir.as_ref().map_or_else(|| repository.to_owned(), PathBuf::from),
        repository_fault,
        branch: start.task.branch(&profile.name),
        base,
        revision,
        base_fault,
    }
}

impl Preparation {
    /// The workspace's deed, unless it has none or that is another board's.
    fn deed(&self) -> Option<Deed> {
        Deed::read(&self.deed).filter(|deed| deed.task == self.task)
    }

    /// A folder that was there before is used, but does not become drover's to remove.
    fn make_scratch(&self, dir: &Path) -> Result<Deed, Status> {
        if dir.is_dir() {
            return Ok(self.deed().unwrap_or_else(|| Deed { found: true, ..Deed::new(&self.task) }));
        }
        let deed = Deed::new(&self.task);
        deed.write(&self.deed)?;
        logs::create_private_dir(dir)
            .map_err(|error| machine_fault(&format!("create {}", dir.display()), error))?;
        Ok(deed)
    }

    /// Where the worktree at `dir` stands, if this is one and it was made. `env` is its worker's.
    pub fn checkout(&self, dir: &Path, env: &[String]) -> Option<Checkout> {
        let cut = self.deed()?.worktree.filter(|cut| cut.whole)?;
        crate::git::serve_run(
            &env.iter()
                .filter_map(|variable| variable.split_once('='))
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        );
        let (commit, branch) = Git::at(dir).head().ok()?;
        Some(Checkout { branch, commit, base: cut.base, base_commit: cut.base_commit })
    }
}

/// A scratch folder that drover made.
pub(crate) struct Scratch {
    name: String,
    /// Its task is on the board that was asked.
    pub belongs: bool,
}

impl Scratch {
    /// The folder, and its deed.
    pub fn paths_in(&self, home: &Home) -> [PathBuf; 2] {
        [home.workspace(&self.name), Deed::path(home, &self.name)]
    }
}

/// The scratch folders in `home`. A worktree is never taken for another task's, and git knows it by its path, so
/// none is among them.
pub(crate) fn scratch_folders(home: &Home, tx: &Tx<'_>) -> Result<Vec<Scratch>> {
    let mut folders = Vec::new();
    for name in gc::names(&home.workspace("")) {
        let deed = Deed::read(&Deed::path(home, &name)).filter(|deed| deed.worktree.is_none() && !deed.found);
        if let (Some(deed), Some(id)) = (deed, gc::task_of(&name)) {
            let belongs = tx.find_task(id)?.is_some_and(|task| task.spec.idempotency_key == deed.task);
            folders.push(Scratch { name, belongs });
        }
    }
    Ok(folders)
}

/// Removes what it can of a folder that has been copied, even where it is read-only.
pub(crate) fn discard(folder: &Path) {
    let _ = inspection::remove(folder, None);
}

/// Refuses a folder that is not a repository, and a `base` that names no commit in it. This starts git.
pub fn check(repository: &Path, base: Option<&str>) -> Result<()> {
    let git = Git::at(repository);
    let checked = git.open().and_then(|_| base.map(|base| git.require_commit(base)).transpose());
    checked.map(drop).map_err(|why| Code::InvalidInput.error(why))
}
