//! The folders that drover makes for tasks: planning one, preparing it, and clearing it away.
//!
//! The daemon's loop only plans. Whatever is slow is done by the [`preparer`], under the run's keeper,
//! or by [`gc`], on a thread of its own. A deed in the home says that drover made a folder, and
//! nothing without one is ever removed.

mod by_products;
mod commit;
mod deed;
pub mod gc;
mod git_locks;
mod history;
mod inspection;
pub mod inspector;
mod moved;
pub mod preparer;
mod report;
mod shared;
mod submodules;
pub(crate) mod sweeper;
mod uncommitted;
mod unfit;
mod worktree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use board::{Base, Code, Fault, Name, Result, Status, Tx, text};
use dispatcher::Start;
use profiles::Profile;
use serde::{Deserialize, Serialize};

use crate::Home;
use crate::git::Git;
use crate::shortage::machine_fault;
use deed::{Cut, Deed};

/// What must be done in a workspace that drover makes, before or in place of a launch's command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Preparation {
    deed: PathBuf,
    /// The task's idempotency key.
    task: String,
    purpose: Purpose,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
enum Purpose {
    Work(Work),
    /// The `repository` is where the task and its profile now say that it is.
    Commit {
        message: String,
        repository: Option<PathBuf>,
    },
    Verify,
}

/// The workspace that a worker is to find.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Work {
    profile: Name,
    worktree: Option<worktree::Plan>,
    setup: Option<String>,
    /// What `setup` gets over the worker's environment, when the worker is of another profile.
    setup_env: BTreeMap<String, String>,
}

/// Where a worker runs.
pub(crate) struct Workspace {
    pub dir: PathBuf,
    /// Who is to blame if that folder is missing.
    pub fault: Fault,
    pub preparation: Option<Preparation>,
}

/// The workspace for `start`, by its task's own `profile`, whoever supplies the worker. A scratch folder that needs
/// no setup is made at once. `setup` gets `setup_env` over the worker's environment.
pub(crate) fn plan(
    home: &Home,
    profile: &Profile,
    start: &Start,
    setup_env: BTreeMap<String, String>,
) -> Result<Workspace, Status> {
    let spec = &start.task.spec;
    let given = |dir: PathBuf, fault| Ok(Workspace { dir, fault, preparation: None });
    let mut name = start.task.workspace_name(&start.run.actor);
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
        (None, Some(dir), _) => return given(dir.clone(), Fault::Workspace),
        (None, None, Some(origin)) if !profile.scratch => {
            return given(origin.dir.clone().into(), Fault::Task);
        }
        (None, None, _) => None,
    };
    // A task that moves to another profile may have had a scratch folder, or another repository.
    if let Some(worktree) = &worktree {
        let repository = worktree.repository.file_name().unwrap_or_default().to_string_lossy();
        let stem = format!("{name}.");
        name = format!("{stem}{}", repository.chars().take(40).collect::<String>());
        if (start.run.attempt > 1 || start.run.launches > 1) && !Deed::path(home, &name).exists() {
            name = moved::earlier_name(
                home,
                &stem,
                &spec.idempotency_key,
                &worktree.branch,
                &worktree.repository,
            )
            .unwrap_or(name);
        }
    }
    let dir = home.workspace(&name);
    let slow = worktree.is_some() || profile.setup.is_some();
    let work = Work { profile: profile.name.clone(), worktree, setup: profile.setup.clone(), setup_env };
    let preparation = Preparation {
        deed: Deed::path(home, &name),
        task: spec.idempotency_key.clone(),
        purpose: Purpose::Work(work),
    };
    if slow {
        return Ok(Workspace { dir, fault: Fault::Machine, preparation: Some(preparation) });
    }
    preparation.make_scratch(&dir).and_then(|_| given(dir, Fault::Machine))
}

/// What is to be done for the launch that commits or verifies the result in `dir`, if that is a worktree.
pub(crate) fn plan_check(
    home: &Home,
    profile: Option<&Profile>,
    start: &Start,
    dir: &Path,
) -> Option<Preparation> {
    let Start { run, task, .. } = start;
    run.branch.as_ref()?;
    let message = format!("{}\n\nDrover-Task: {}\n", text::line(&task.spec.title, 200), task.id);
    let repository = task.spec.dir.as_ref().map(PathBuf::from).or_else(|| profile?.dir.clone());
    Some(Preparation {
        deed: Deed::path(home, &dir.file_name()?.to_string_lossy()),
        task: task.spec.idempotency_key.clone(),
        purpose: if run.uncommitted { Purpose::Commit { message, repository } } else { Purpose::Verify },
    })
}

fn plan_worktree(profile: &Profile, repository: &Path, start: &Start) -> worktree::Plan {
    let spec = &start.task.spec;
    // A task that chooses the repository, or changes how git runs, must not get its whole profile held.
    let meddles =
        spec.dir.is_some() || spec.env.keys().any(|name| name == "PATH" || name.starts_with("GIT_"));
    let repository_fault = if meddles { Fault::Task } else { Fault::Workspace };
    let usual = profile.base.clone().unwrap_or_else(|| "HEAD".into());
    let (base, revision, base_fault) = match &spec.base {
        Some(Base::Ref(name)) => (name.clone(), Some(name.clone()), Fault::Task),
        Some(task @ Base::Task(_)) => (task.to_string(), start.base.clone(), Fault::Task),
        None => (usual.clone(), Some(usual), repository_fault),
    };
    worktree::Plan {
        repository: spec.dir.as_ref().map_or_else(|| repository.to_owned(), PathBuf::from),
        repository_fault,
        branch: start.task.branch(&start.run.actor),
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

    fn has_worktree(&self) -> bool {
        match &self.purpose {
            Purpose::Work(work) => work.worktree.is_some(),
            Purpose::Commit { .. } | Purpose::Verify => true,
        }
    }

    /// How its worktree was made, if it was.
    fn cut(&self) -> Option<Cut> {
        self.deed()?.worktree.filter(|cut| cut.whole)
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
