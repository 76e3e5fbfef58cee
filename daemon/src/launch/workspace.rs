//! Planning where a run works. Whatever is slow is left to the preparer, under the keeper.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use board::{Base, Fault, Result, Status, text};
use dispatcher::Start;
use home::{Home, names_in};
use profiles::Profile;
use workspaces::{Manifest, Preparation, Purpose, Work, WorktreePlan, has_moved_to};

/// The folder for `start`, who is to blame if it is missing, and what must first be done there. It goes by the task's own
/// `profile`, whoever supplies the worker. A scratch folder that needs no setup is made at once. `setup` gets
/// `setup_env` over the worker's environment.
pub fn plan(
    home: &Home,
    profile: &Profile,
    start: &Start,
    setup_env: BTreeMap<String, String>,
) -> Result<(PathBuf, Fault, Option<Preparation>), Status> {
    let spec = &start.task.spec;
    let given = |dir: PathBuf, fault| Ok((dir, fault, None));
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
        if (start.run.attempt > 1 || start.run.launches > 1) && !home.manifest(&name).exists() {
            name = earlier_name(home, &stem, &spec.idempotency_key, worktree).unwrap_or(name);
        }
    }
    let dir = home.workspace(&name);
    let slow = worktree.is_some() || profile.setup.is_some();
    let work = Work { profile: profile.name.clone(), worktree, setup: profile.setup.clone(), setup_env };
    let (manifest, task) = (home.manifest(&name), spec.idempotency_key.clone());
    let preparation = Preparation { manifest, task, purpose: Purpose::Work(work) };
    if slow {
        return Ok((dir, Fault::Machine, Some(preparation)));
    }
    preparation.make_scratch(&dir).and_then(|_| given(dir, Fault::Machine))
}

/// What is to be done for the launch that commits or verifies the result in `dir`, if that is a worktree.
pub fn plan_check(home: &Home, profile: Option<&Profile>, start: &Start, dir: &Path) -> Option<Preparation> {
    let Start { run, task, .. } = start;
    run.place.branch.as_ref()?;
    let message = format!("{}\n\nDrover-Task: {}\n", text::line(&task.spec.title, 200), task.id);
    let repository = task.spec.dir.as_ref().map(PathBuf::from).or_else(|| profile?.dir.clone());
    let purpose =
        if run.checking.uncommitted { Purpose::Commit { message, repository } } else { Purpose::Verify };
    let manifest = home.manifest(&dir.file_name()?.to_string_lossy());
    Some(Preparation { manifest, task: task.spec.idempotency_key.clone(), purpose })
}

fn plan_worktree(profile: &Profile, repository: &Path, start: &Start) -> WorktreePlan {
    let spec = &start.task.spec;
    // A task that chooses the repository, or changes how git runs, must not get its whole profile held.
    let overrides =
        spec.dir.is_some() || spec.env.keys().any(|name| name == "PATH" || name.starts_with("GIT_"));
    let repository_fault = if overrides { Fault::Task } else { Fault::Workspace };
    let usual = profile.base.clone().unwrap_or_else(|| "HEAD".into());
    let (base, revision, base_fault) = match &spec.base {
        Some(Base::Ref(name)) => (name.clone(), Some(name.clone()), Fault::Task),
        Some(task @ Base::Task(_)) => (task.to_string(), start.base.clone(), Fault::Task),
        None => (usual.clone(), Some(usual), repository_fault),
    };
    let repository = spec.dir.as_ref().map_or_else(|| repository.to_owned(), PathBuf::from);
    let branch = start.task.branch(&start.run.actor);
    WorktreePlan { repository, repository_fault, branch, base, revision, base_fault }
}

/// The name, which starts with `stem`, of the workspace that was made for `plan` before its repository was moved or
/// renamed. `task` is the task's key. This starts no git, since the daemon's loop calls it.
fn earlier_name(home: &Home, stem: &str, task: &str, plan: &WorktreePlan) -> Option<String> {
    let manifests = names_in(&home.manifests());
    let candidates =
        manifests.iter().filter(|file| file.starts_with(stem)).filter_map(|file| file.strip_suffix(".deed"));
    candidates.map(str::to_owned).find(|name| {
        let manifest = Manifest::read(&home.manifest(name)).filter(|manifest| manifest.task == task);
        let info = manifest.and_then(|manifest| manifest.worktree).filter(|info| info.branch == plan.branch);
        info.is_some_and(|info| has_moved_to(&info, &home.workspace(name), &plan.repository))
    })
}
