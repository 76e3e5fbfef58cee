//! Planning where a run works. Whatever is slow is left to the preparer, under the keeper.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use board::{Base, Fault, LandMethod, Name, Result, Status, text};
use dispatcher::Start;
use home::repositories::{bases_of, repository_of};
use home::{Home, names_in};
use profiles::{Config, Profile};
use workspaces::{
    Commit, Folder, Manifest, Preparation, Purpose, Rework, Work, WorktreePlan, has_moved_to, unstartable,
};

use super::confinement::has_confined_code;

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
    let mut name = start.run.workspace_name(&start.task);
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
    let folder = worktree.map_or(Folder::Scratch, |plan| Folder::Worktree(Box::new(plan)));
    prepare(
        home,
        start,
        &name,
        Work { profile: profile.name.clone(), folder, setup: profile.setup.clone(), setup_env },
    )
}

/// As `plan`, for a run of the `reviewer`. A result in git gets a checkout of its own, with the author's `setup` unless the
/// reviewer has one. Nothing gives a reviewer the author's folder, where its edits would last.
pub fn plan_review(
    home: &Home,
    config: &Config,
    reviewer: &Profile,
    start: &Start,
    setup_env: impl Fn(&Profile) -> Result<BTreeMap<String, String>, Status>,
) -> Result<(PathBuf, Fault, Option<Preparation>), Status> {
    let name = start.run.workspace_name(&start.task);
    let result = start
        .subject
        .as_ref()
        .and_then(|run| Some((run, run.place.checkout.as_ref()?, run.place.branch.clone()?)));
    let (folder, sets_up) = match (result, &reviewer.dir) {
        (Some((result, checkout, branch)), _) => {
            let found =
                checkout.repository.as_deref().filter(|_| result.place.host_id == start.run.place.host_id);
            let repository =
                repository_of(config, &start.task.spec, result.own_profile(), found).or(reviewer.dir.clone());
            let nowhere = format!(
                "this host has no profile `{}`, so the repository is unknown; give the reviewer a `dir`",
                result.own_profile()
            );
            let repository = repository.ok_or_else(|| unstartable(Fault::Profile, nowhere))?;
            let author = config.profiles.get(result.own_profile()).filter(|_| reviewer.setup.is_none());
            let (revision, remote) = (checkout.commit.clone(), result.review.delivery.remote.clone());
            (Folder::Disposable { repository, revision, branch, remote }, author.unwrap_or(reviewer))
        }
        (None, Some(repository)) if reviewer.policy.worktree => {
            let base = reviewer.base.clone().unwrap_or("HEAD".into());
            (
                Folder::Disposable {
                    repository: repository.clone(),
                    revision: base.clone(),
                    branch: base,
                    remote: None,
                },
                reviewer,
            )
        }
        (None, Some(dir)) => return Ok((dir.clone(), Fault::Workspace, None)),
        (None, None) => (Folder::Scratch, reviewer),
    };
    let setup_env = if sets_up.setup.is_some() { setup_env(sets_up)? } else { BTreeMap::new() };
    prepare(
        home,
        start,
        &name,
        Work { profile: sets_up.name.clone(), folder, setup: sets_up.setup.clone(), setup_env },
    )
}

fn prepare(
    home: &Home,
    start: &Start,
    name: &str,
    work: Work,
) -> Result<(PathBuf, Fault, Option<Preparation>), Status> {
    let (dir, slow) = (home.workspace(name), !matches!(work.folder, Folder::Scratch) || work.setup.is_some());
    let (manifest, task) = (home.manifest(name), start.task.spec.idempotency_key.clone());
    let preparation =
        Preparation { manifest, task, purpose: Purpose::Work(work), is_confined: has_confined_code(start) };
    if slow {
        return Ok((dir, Fault::Machine, Some(preparation)));
    }
    preparation.make_scratch(&dir).map(|_| (dir, Fault::Machine, None))
}

/// What is to be done for the launch that commits or verifies the result in `dir`, if that is a worktree.
pub fn plan_check(home: &Home, profile: Option<&Profile>, start: &Start, dir: &Path) -> Option<Preparation> {
    let Start { run, task, .. } = start;
    run.place.branch.as_ref()?;
    let title = text::line(&task.spec.title, 200);
    // A forge closes the issues that a commit's message says it fixes.
    let title =
        if run.review.delivery.land == Some(LandMethod::Pr) { forge::posts::inert(&title) } else { title };
    let message = format!("{title}\n\nDrover-Task: {}\n", task.id);
    let repository = task.spec.dir.as_ref().map(PathBuf::from).or_else(|| profile?.dir.clone());
    let delivery = &run.review.delivery;
    let commit = Commit {
        message,
        repository,
        rounds: home.rounds(task),
        run: run.id,
        push: delivery
            .remote
            .clone()
            .filter(|_| run.shares_its_branch())
            .map(|remote| (remote, start.pushed.clone())),
        list_files: delivery
            .review
            .iter()
            .any(|reviewer| *reviewer != Name::operator())
            .then(|| start.landed.clone()),
    };
    let purpose = if run.checking.uncommitted { Purpose::Commit(commit) } else { Purpose::Verify };
    let manifest = home.manifest(&dir.file_name()?.to_string_lossy());
    Some(Preparation {
        manifest,
        task: task.spec.idempotency_key.clone(),
        purpose,
        is_confined: has_confined_code(start),
    })
}

fn plan_worktree(profile: &Profile, repository: &Path, start: &Start) -> WorktreePlan {
    let spec = &start.task.spec;
    // A task that chooses the repository, or changes how git runs, must not get its whole profile held.
    let overrides =
        spec.dir.is_some() || spec.env.keys().any(|name| name == "PATH" || name.starts_with("GIT_"));
    let repository_fault = if overrides { Fault::Task } else { Fault::Workspace };
    let rework = start.subject.as_ref().and_then(|result| {
        let checkout = result.place.checkout.clone()?;
        let target = start.task.land_request.as_ref().map(|(_, target)| target).or(checkout.target.as_ref());
        let needs_the_target =
            result.sent_back().is_some_and(|judgement| judgement.finding.needs_the_target());
        let (catch_up_with, elsewhere) =
            (target.filter(|_| needs_the_target).cloned(), result.place.host_id != start.run.place.host_id);
        Some(Rework {
            result: result.id,
            checkout,
            elsewhere,
            catch_up_with,
            pull_request: start.pull_request.clone(),
        })
    });
    WorktreePlan {
        repository: spec.dir.as_ref().map_or_else(|| repository.to_owned(), PathBuf::from),
        repository_fault,
        branch: start.task.branch(&start.run.actor),
        bases: bases_of(profile, spec.base.as_ref(), &start.prerequisites),
        base_task: spec.base.as_ref().filter(|base| base.after().is_some()).map(Base::to_string),
        base_fault: if spec.base.is_some() { Fault::Task } else { repository_fault },
        prerequisites: start.prerequisites.clone(),
        landed: start.landed.clone(),
        rework,
        follows_a_failed_check: start.follows_a_failed_check,
    }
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
