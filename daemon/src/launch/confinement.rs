//! Which launches are confined, and by whose rules.

use std::path::Path;

use board::Run;
use dispatcher::Start;
use home::Home;
use keeper::protocol::Confinement;
use profiles::{Config, Profile};
use sandbox::{Plan, Role};
use workspaces::confined::WorkspaceKind;

/// The profiles that have a part in `run`: its task's own, and its fallback.
pub fn profiles_of<'c>(config: &'c Config, run: &Run) -> Vec<&'c Profile> {
    [Some(run.own_profile()), run.stands_in_for.as_ref().map(|_| &run.actor)]
        .into_iter()
        .flatten()
        .filter_map(|name| config.profiles.get(name))
        .collect()
}

/// Whether the code that a confined run wrote is run in this launch. A reviewer's checkout has that of the result.
pub fn has_confined_code(start: &Start) -> bool {
    start.run.limits.sandbox
        || (start.run.is_review()
            && start
                .subject
                .as_ref()
                .is_some_and(|result| result.limits.sandbox && result.place.checkout.is_some()))
}

pub fn plan(home: &Home, config: &Config, start: &Start, dir: &Path, drover: &Path) -> Option<Confinement> {
    let Start { run, task, subject, artifacts, .. } = start;
    if !has_confined_code(start) {
        return None;
    }
    // The author's `setup` runs in a reviewer's checkout, and needs what it did before.
    let author = subject.iter().filter(|_| run.is_review()).flat_map(|result| profiles_of(config, result));
    let profiles: Vec<&Profile> = profiles_of(config, run).into_iter().chain(author).collect();
    let private = home.sandboxes().private(&run.workspace_name(task), &task.spec.idempotency_key);
    let mut plan = Plan::new(&profiles, home.sandboxes(), private, drover.into());
    plan.lent = artifacts
        .iter()
        .map(|&result| home.artifacts(result))
        .chain([home.keepers().token_file(run.launch())])
        .collect();
    let role = if run.is_checking() { Role::Verify } else { Role::Worker(run.actor.clone()) };
    let kind = if dir.parent() == Some(&home.workspace("")) {
        WorkspaceKind::Scratch
    } else {
        WorkspaceKind::Folder
    };
    Some(Confinement { plan, kind, role: run.limits.sandbox.then_some(role) })
}
