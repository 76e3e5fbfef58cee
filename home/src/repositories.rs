//! Where this host has a task's repository, and which bases apply in it.

use std::path::PathBuf;

use board::{Base, Name, Spec};
use profiles::{Config, Profile};
use workspaces::git::Bases;

/// The repository of a task that `profile` has worked on. It is where a run of this host `found` it, unless it has moved since.
pub fn repository_of(config: &Config, spec: &Spec, profile: &Name, found: Option<&str>) -> Option<PathBuf> {
    let found = found.map(PathBuf::from).filter(|dir| dir.is_dir());
    found
        .or_else(|| spec.dir.as_ref().map(PathBuf::from))
        .or_else(|| config.profiles.get(profile)?.dir.clone())
}

/// Those of a task on `profile`, where `own` is the task's.
pub fn bases_of(profile: &Profile, own: Option<&Base>) -> Bases {
    Bases {
        own: own.and_then(|base| if let Base::Ref(name) = base { Some(name.clone()) } else { None }),
        usual: profile.base.clone(),
        remote: profile.policy.delivery.remote.clone(),
        lands: profile.policy.delivery.land.is_some(),
    }
}
