//! All that is decided about a sandbox before its workspace exists.

use std::collections::BTreeMap;
use std::path::PathBuf;

use board::Name;
use profiles::agent::AgentNeeds;
use profiles::{Profile, SandboxRules};
use serde::{Deserialize, Serialize};

use crate::{PROXY_VARIABLES, SandboxFolders};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Plan {
    pub rules: SandboxRules,
    /// The profile that a refusal tells the operator to change.
    pub profile: Name,
    pub folders: SandboxFolders,
    pub private: PathBuf,
    pub agents: Vec<AgentAccess>,
    /// Paths in the home that it may read if they are there: artifacts, and its token's file.
    pub lent: Vec<PathBuf>,
    /// This program, where a worker's `PATH` has it.
    pub drover: PathBuf,
    /// The environment of drover's own processes outside. Nothing of a profile's is in it, since that may name the workspace.
    pub outside: BTreeMap<String, String>,
    /// The daemon's own proxy settings.
    pub proxy: BTreeMap<String, String>,
    /// It is made with Seatbelt, and not with bubblewrap.
    #[serde(default)]
    pub is_seatbelt: bool,
}

/// What the agent of one profile gets, and nothing else does.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AgentAccess {
    pub profile: Name,
    pub needs: AgentNeeds,
    pub keys: Vec<String>,
    pub args: Vec<String>,
}

impl Plan {
    /// For a task that `profiles` have a part in, its own first. It may reach what any of them allows.
    pub fn new(profiles: &[&Profile], folders: SandboxFolders, private: PathBuf, drover: PathBuf) -> Self {
        let access = |profile: &&Profile| {
            let needs = profile.agent.as_ref()?.sandbox.clone();
            Some(AgentAccess {
                profile: profile.name.clone(),
                needs,
                keys: profile.agent_keys.clone(),
                args: profile.args.clone(),
            })
        };
        let mut outside = sys::clean_environment();
        let search = outside
            .get("PATH")
            .map_or(sys::DEFAULT_PATH, String::as_str)
            .split(':')
            .filter(|folder| folder.starts_with('/'));
        outside.insert("PATH".into(), search.collect::<Vec<_>>().join(":"));
        let confining = profiles.iter().find(|profile| profile.sandbox.is_some()).or(profiles.first());
        Self {
            rules: SandboxRules::union(profiles.iter().filter_map(|profile| profile.sandbox.as_ref())),
            profile: confining.map_or_else(Name::shell, |profile| profile.name.clone()),
            folders,
            private,
            agents: profiles.iter().filter_map(access).collect(),
            lent: Vec::new(),
            drover,
            outside,
            is_seatbelt: sys::uses_seatbelt(),
            proxy: PROXY_VARIABLES
                .iter()
                .filter_map(|&name| Some((name.into(), std::env::var(name).ok()?)))
                .collect(),
        }
    }
}
