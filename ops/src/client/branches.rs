//! Asking git about the branch of a task that a person approves or lands.

use board::rules::tasks::{bases, contributions};
use board::{Action, BranchTip, Code, Remedy, Result, TaskId, TaskState, advice, text, view};
use home::repositories::{bases_of, repository_of};
use workspaces::diff;
use workspaces::git::Bases;

use super::connection::Client;

/// `None` if the board is going to refuse the task, which it says better than git would.
pub(crate) fn tip_to_land(client: &mut Client, id: TaskId, dry_run: bool) -> Result<Option<BranchTip>> {
    let caller = client.caller()?;
    let (task, run, is_here, prerequisites) = client.read(|tx| {
        let task = tx.task(id)?;
        let may_land = view::allowed_actions(tx, &caller, &task)?.contains(&Action::Land);
        let run = bases::last_run_on_a_branch(tx, &task)?.filter(|_| may_land);
        let is_here = run.as_ref().is_some_and(|run| !tx.is_elsewhere(run));
        let prerequisites =
            if task.spec.base.is_some() { contributions::direct(tx, &task)? } else { Vec::new() };
        Ok((task, run, is_here, prerequisites))
    })?;
    let Some((run, branch)) = run.and_then(|run| run.place.branch.clone().map(|branch| (run, branch))) else {
        return Ok(None);
    };
    let refuse = |why: String| Code::InvalidInput.error(why).within(format_args!("task {id}"));
    let (opened, checkout) = (client.open()?, run.place.checkout.clone().unwrap_or_default());
    let profile = opened.config.profiles.get(run.own_profile());
    let profile = profile.ok_or_else(|| {
        refuse(format!("its profile, `{}`, has its check, and cannot be read here", run.own_profile()))
    })?;
    let repository = repository_of(
        &opened.config,
        &task.spec,
        &profile.name,
        checkout.repository.as_deref().filter(|_| is_here),
    );
    let repository = repository.ok_or_else(|| refuse("its repository is unknown".into()))?;

    // Without a `base`, it is for the branch that was checked out when it began.
    let began_on = checkout
        .target
        .map(|target| target.branch)
        .or(Some(checkout.base).filter(|_| task.spec.base.is_none()));
    let usual = bases_of(profile, task.spec.base.as_ref(), &prerequisites);
    let bases =
        Bases { usual: usual.usual.or(began_on).filter(|base| !base.is_empty()), lands: true, ..usual };
    let target = bases.check(&repository).map_err(|error| error.within(format_args!("task {id}")))?;
    let target = target.ok_or_else(|| refuse("it has no branch to land on".into()))?;
    workspaces::git::require_merge_tree(&repository).map_err(refuse)?;

    if let Some(dir) =
        run.place.workspace.as_deref().map(std::path::Path::new).filter(|dir| is_here && dir.is_dir())
    {
        let manifest = opened.home.manifest(&dir.file_name().unwrap_or_default().to_string_lossy());
        opened
            .home
            .sandboxes()
            .settle(dir)
            .and_then(|()| diff::require_committed(dir, &manifest))
            .map_err(|why| Code::WrongState.error(why).within(format_args!("task {id}")))?;
    }
    // A branch that another host has worked on since is out of date here.
    let remote = run.review.delivery.remote.as_deref().filter(|_| run.shares_its_branch());
    let local = format!("refs/heads/{branch}");
    let revisions = if is_here { [Some(local.as_str()), run.commit()] } else { [run.commit(), None] };
    let find = |revision| diff::find_commit(&repository, remote, revision, &branch).transpose();
    let commit = revisions.into_iter().flatten().find_map(find).transpose().map_err(refuse)?;
    let commit =
        commit.ok_or_else(|| refuse(format!("its branch, {branch}, is not in {}", repository.display())))?;
    let (checked, tip) = (run.commit().filter(|_| run.has_result()), workspaces::git::revision_of(&target));
    if checked != Some(&commit) {
        let from: Vec<&str> = checked.into_iter().chain([tip.as_str()]).collect();
        workspaces::require_no_new_markers(&repository, &commit, &from).map_err(refuse)?;
    }
    if run.commit() != Some(&commit) {
        if !dry_run {
            let name = format!("by-hand-{}", text::short_commit(&commit));
            opened.home.rounds(&task).keep(&repository, &name, &commit).map_err(refuse)?;
        }
        client.warnings.push(format!(
            "{branch} has moved since task {id} last ran; its tip, {}, is what lands",
            text::short_commit(&commit)
        ));
    }
    Ok(Some(BranchTip { task: id, run: run.id, commit, target }))
}

/// Refuses to approve a result for landing when its branch has moved on, as after a repair by hand, which would be left out.
pub(crate) fn refuse_later_commits(client: &mut Client, id: TaskId) -> Result<()> {
    let result = client.read(|tx| {
        let task = tx.task(id)?;
        let landing = task.landing.filter(|_| task.state == TaskState::Review && task.spec.runs == 1);
        Ok(landing.map(|landing| tx.run(landing.result)).transpose()?.filter(|run| !tx.is_elsewhere(run)))
    })?;
    let Some((branch, checkout)) = result.and_then(|run| run.place.branch.zip(run.place.checkout)) else {
        return Ok(());
    };
    let find = |repository: &String| {
        diff::find_commit(repository.as_ref(), None, &format!("refs/heads/{branch}"), &branch).ok()?
    };
    if checkout.repository.as_ref().and_then(find).is_none_or(|tip| tip == checkout.commit) {
        return Ok(());
    }
    Code::WrongState.fail(advice!(
        "{branch} has moved since task {id} handed in its result; `{}` lands the branch as it is now, and {} {} approves the result alone",
        Remedy::Land { task: id.0 },
        Remedy::Give { option: "commit" },
        text::short_commit(&checkout.commit)
    ))
}
