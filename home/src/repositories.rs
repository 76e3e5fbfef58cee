//! Where this host has a task's repository, and which bases apply in it.

use std::path::PathBuf;

use board::{Base, Contribution, Name, Spec};
use profiles::{Config, Profile};
use workspaces::git::Bases;

/// The repository of a task that `profile` has worked on. It is where a run of this host `found` it, unless it has moved since.
pub fn repository_of(config: &Config, spec: &Spec, profile: &Name, found: Option<&str>) -> Option<PathBuf> {
    let found = found.map(PathBuf::from).filter(|dir| dir.is_dir());
    found
        .or_else(|| spec.dir.as_ref().map(PathBuf::from))
        .or_else(|| config.profiles.get(profile)?.dir.clone())
}

/// Those of a task on `profile`, where `own` is the task's. One that starts from another task is for the branch that was chosen
/// for that one, which is then its only prerequisite.
pub fn bases_of(profile: &Profile, own: Option<&Base>, prerequisites: &[Contribution]) -> Bases {
    Bases {
        own: own.and_then(|base| match base {
            Base::Ref(name) => Some(name.clone()),
            Base::Task(_) => prerequisites.first()?.chosen_target.clone(),
        }),
        usual: profile.base.clone(),
        remote: profile.policy.delivery.remote.clone(),
        lands: profile.policy.delivery.land.is_some(),
    }
}
