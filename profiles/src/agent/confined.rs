//! The `[agent.sandbox]` table: what an agent itself needs inside a sandbox, and its commands' checks do not.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Template;
use crate::NetworkRule;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AgentNeeds {
    /// Its provider's hosts.
    pub hosts: Vec<NetworkRule>,
    /// The names that a base URL is given under: in a variable, in `args`, or in one of its settings files.
    pub base_urls: Vec<String>,
    pub folders: Vec<AgentFolder>,
}

/// A folder that the agent keeps its state in. Each task gets an empty one in its place.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentFolder {
    /// Its placeholders are the worker's variables, and the first path that has them all is the folder.
    pub path: Vec<Template>,
    /// What the agent finds there as the user has it. No change to these is kept.
    #[serde(default)]
    pub settings: Vec<Template>,
    /// The files that it shares with the user's own, since it renews the tokens in them.
    #[serde(default)]
    pub login: Vec<Template>,
    /// Files that are there, and empty.
    #[serde(default)]
    pub empty: Vec<PathBuf>,
    /// Nothing in it can be written.
    #[serde(default)]
    pub read_only: bool,
}

impl AgentNeeds {
    /// This, and all that `preset` needs.
    pub(super) fn over(self, preset: Self) -> Self {
        Self {
            hosts: [preset.hosts, self.hosts].concat(),
            base_urls: [preset.base_urls, self.base_urls].concat(),
            folders: [preset.folders, self.folders].concat(),
        }
    }
}
