//! Claimable tasks, grouped by who could take them.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::Name;

/// Everything that decides who may claim a task. Tasks that agree on it form one queue, ordered by
/// priority and then age. A claimant looks only at the heads of the queues that it can serve, so a
/// backlog that cannot start costs nothing and delays nobody.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub profile: Option<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// The tasks carry commands of their own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub command: bool,
}

impl Queue {
    /// The needs that `capabilities` does not meet.
    pub fn unmet(&self, capabilities: &[String]) -> Vec<String> {
        self.needs.iter().filter(|need| !capabilities.contains(need)).cloned().collect()
    }
}
