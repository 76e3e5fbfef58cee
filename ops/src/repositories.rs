//! Asking git about a base or a repository when it is given. No other command pays for that.

use std::collections::BTreeSet;
use std::path::PathBuf;

use board::{Base, Draft, Result, Spec, TaskId};
use profiles::Config;

use crate::Opened;

/// Refuses a draft whose `base` or `dir` could not give it a worktree. With `edited`, the drafts change that task.
pub fn check_drafts(opened: &mut Opened, drafts: &[Draft], edited: Option<TaskId>) -> Result<()> {
    let mut checked = BTreeSet::new();
    for draft in drafts.iter().filter(|draft| draft.base.is_some() || draft.dir.is_some()) {
        let model = edited.or(draft.like).map(|id| opened.read(|tx| tx.task(id))).transpose()?;
        let model = model.map(|task| task.spec).unwrap_or_default();
        let base = match draft.base.clone().or(model.base.clone()) {
            Some(Base::Ref(name)) => Some(name),
            Some(Base::Task(_)) | None => None,
        };
        let dir = draft.dir.as_ref().or(model.dir.as_ref()).map(PathBuf::from);
        for usual in repositories(&opened.config, draft, &model) {
            let repository = dir.clone().unwrap_or(usual);
            if (dir.is_some() || base.is_some()) && checked.insert((repository.clone(), base.clone())) {
                workspaces::git::check_repository(&repository, base.as_deref())
                    .map_err(|error| draft.place.iter().fold(error, |error, place| error.within(place)))?;
            }
        }
    }
    Ok(())
}

/// Those of the worktree profiles that could take the task.
fn repositories(config: &Config, draft: &Draft, model: &Spec) -> Vec<PathBuf> {
    if !config.profiles.values().any(|profile| profile.policy.worktree) {
        return Vec::new();
    }
    let route = draft.route(model);
    let fleet = config.fleet();
    let takers =
        fleet.takers(&route).unwrap_or_default().into_iter().filter_map(|name| config.profiles.get(name));
    takers.filter(|profile| profile.policy.worktree).filter_map(|profile| profile.dir.clone()).collect()
}

/// What git has against each worktree profile's repository and base.
pub fn problems(config: &Config) -> Vec<String> {
    let problem = |profile: &profiles::Profile| {
        let base = profile.base.as_deref().unwrap_or("HEAD");
        let error = workspaces::git::check_repository(profile.dir.as_ref()?, Some(base)).err()?;
        Some(format!("profiles/{}.toml: {error}", profile.name))
    };
    config.profiles.values().filter(|profile| profile.policy.worktree).filter_map(problem).collect()
}
