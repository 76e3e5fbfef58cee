//! Making drafts ready for the board, whichever front end they came through.

use std::collections::BTreeSet;
use std::path::PathBuf;

use board::{Draft, Error, Origin, Queue, Result, Spec, TaskId, Tx};
use home::repositories::bases_of;
use profiles::{Config, Profile};

use super::connection::Client;
use super::files::resolve;
use crate::input::origin;

/// Resolves the paths in `drafts`, checks their repositories, and gives their origin. With `edited`, they change that task.
pub(crate) fn prepare(
    client: &mut Client,
    drafts: &mut [Draft],
    edited: Option<TaskId>,
) -> Result<Option<Origin>> {
    client.refuse_ended_run()?;
    // The board would refuse it, but only after git had looked there.
    if crate::brokered::confined_caller().is_some() && drafts.iter().any(|draft| draft.dir.is_some()) {
        return board::Code::NotAllowed.fail("a confined run cannot give a task a folder");
    }
    let folder = if drafts.iter().any(|draft| draft.files.is_some()) { client.workspace()? } else { None };
    for Draft { dir, files, place, .. } in drafts.iter_mut() {
        *dir = dir.as_deref().map(profiles::file::expand_home);
        for file in files.iter_mut().flatten() {
            *file = resolve(folder.as_deref(), &file.key()).map_err(within(place))?;
        }
    }
    check_repositories(client, drafts, edited)?;
    origin(drafts)
}

fn within(place: &Option<String>) -> impl Fn(Error) -> Error {
    move |error| place.iter().fold(error, Error::within)
}

/// The first of `routes` that neither a profile nor an agent would take, with the reason.
pub(crate) fn first_unroutable(
    tx: &Tx<'_>,
    routes: impl Iterator<Item = Result<Queue>>,
) -> Result<Option<(usize, String)>> {
    let agents = tx.agents()?;
    for (nth, route) in routes.enumerate() {
        let route = route?;
        if let (Err(why), false) =
            (tx.fleet.takers(&route), agents.iter().any(|agent| route.why_not_for(agent).is_none()))
        {
            return Ok(Some((nth, why.to_string())));
        }
    }
    Ok(None)
}

/// Refuses a draft whose `base` or `dir` could not give it a worktree. Git is asked only when one of those is given.
fn check_repositories(client: &mut Client, drafts: &[Draft], edited: Option<TaskId>) -> Result<()> {
    let opened = client.open()?;
    let mut checked = BTreeSet::new();
    for draft in drafts.iter().filter(|draft| draft.base.is_some() || draft.dir.is_some()) {
        let model = edited.or(draft.like).map(|id| opened.read(|tx| tx.task(id))).transpose()?;
        let model = model.map(|task| task.spec).unwrap_or_default();
        let (base, dir) = (
            draft.base.as_ref().or(model.base.as_ref()),
            draft.dir.as_ref().or(model.dir.as_ref()).map(PathBuf::from),
        );
        for profile in worktree_takers(&opened.config, draft, &model) {
            let (bases, Some(repository)) =
                (bases_of(profile, base, &[]), dir.clone().or(profile.dir.clone()))
            else {
                continue;
            };
            if (dir.is_some() || bases.own.is_some()) && checked.insert((repository.clone(), bases.clone())) {
                // Without a base of its own, the task may be for a repository that does not have the profile's yet.
                let checked = if bases.own.is_some() {
                    bases.check(&repository).map(drop)
                } else {
                    workspaces::git::check_repository(&repository)
                };
                checked.map_err(within(&draft.place))?;
            }
        }
    }
    Ok(())
}

/// The worktree profiles that could take the task.
fn worktree_takers<'c>(config: &'c Config, draft: &Draft, model: &Spec) -> Vec<&'c Profile> {
    if !config.profiles.values().any(|profile| profile.policy.worktree) {
        return Vec::new();
    }
    let route = draft.route(model);
    let fleet = config.fleet();
    let takers =
        fleet.takers(&route).unwrap_or_default().into_iter().filter_map(|name| config.profiles.get(name));
    takers.filter(|profile| profile.policy.worktree).collect()
}

/// What git has against each worktree profile's repository and base.
pub fn problems(config: &Config) -> Vec<String> {
    let problem =
        |profile: &Profile| Some(format!("profiles/{}.toml: {}", profile.name, repository_problem(profile)?));
    config.profiles.values().filter(|profile| profile.policy.worktree).filter_map(problem).collect()
}

/// What git has against the repository and the base of one worktree profile.
pub fn repository_problem(profile: &Profile) -> Option<String> {
    let (repository, bases) = (profile.dir.as_ref()?, bases_of(profile, None, &[]));
    let too_old = || workspaces::git::require_merge_tree(repository).err().filter(|_| bases.lands);
    bases.check(repository).err().map(|error| error.message).or_else(too_old)
}
