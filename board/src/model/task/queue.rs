//! Claimable tasks, grouped by who could take them.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Advice, Agent, Draft, File, HostId, Name, Remedy, Slot, Spec, advice};

/// Everything that decides who may claim a task. Tasks that agree on it form one queue, ordered by
/// priority and then age. A claimant looks only at the heads of the queues that it can serve, so a
/// backlog that cannot start costs nothing and delays nobody.
#[serde_with::apply(bool => #[serde(default, skip_serializing_if = "std::ops::Not::not")])]
#[serde_with::apply(Vec => #[serde(default, skip_serializing_if = "Vec::is_empty")])]
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Queue {
    pub profile: Option<Name>,
    pub needs: Vec<String>,
    /// The tasks carry commands of their own.
    pub command: bool,
    /// The one host of a shared board that may run them.
    pub host: Option<HostId>,
    /// The tasks have a base, which a profile can honour only with a worktree.
    pub based: bool,
    /// Actors who have had their turn at tasks that want several results.
    pub except: Vec<Name>,
    /// A file that was held when each of the tasks last came up. While it is held the queue is passed
    /// over whole; once it is free the queue is like any other, so nothing needs to wake its tasks.
    pub behind: Option<File>,
    /// The tasks' slot, if another slot of its schedule was at work when they last came up. It binds as `behind` does.
    pub out_of_turn: Option<Slot>,
    /// The run in which its one task failed as the probe of a hold.
    pub failed_probe: Option<crate::RunId>,
    /// The tasks wait for a review by the profile.
    pub review: bool,
    /// The tasks were sent back, so they are no new work.
    pub rework: bool,
    /// The tasks are services, which need no seat.
    pub service: bool,
    /// The tasks are backing off, so they are only counted here, and nobody claims them.
    pub resting: bool,
}

impl Queue {
    /// Whether the tasks may run on `host`.
    pub fn is_open_to(&self, host: Option<HostId>) -> bool {
        self.host.is_none() || self.host == host
    }

    /// The needs that `capabilities` does not meet.
    pub fn unmet(&self, capabilities: &[String]) -> Vec<String> {
        self.needs.iter().filter(|need| !capabilities.contains(need)).cloned().collect()
    }

    /// Why `agent` may not pull these tasks, if it may not.
    pub fn why_not_for(&self, agent: &Agent) -> Option<Advice> {
        let unmet = self.unmet(&agent.capabilities);
        match &self.profile {
            _ if self.command => Some("a task with a command is run by the daemon, and never pulled".into()),
            _ if self.review => Some("a review is run by the daemon, and never pulled".into()),
            Some(name) if *name != agent.name => Some(format!("it is for `{name}`").into()),
            _ if !unmet.is_empty() => Some(advice!(
                "it needs {}, which the operator can grant with `{}`",
                unmet.join(", "),
                Remedy::GrantCapability { agent: agent.name.to_string() }
            )),
            _ if self.except.contains(&agent.name) => {
                Some("each of its results must come from a different actor".into())
            }
            Some(_) | None => None,
        }
    }
}

impl Draft {
    /// The queue that its task would join, with `model` for what it leaves unsaid.
    pub fn route(&self, model: &Spec) -> Queue {
        let needs = self.needs.clone().unwrap_or_else(|| model.needs.clone());
        let command = self.command.is_some() || model.command.is_some();
        let named = self.profile.clone().or_else(|| model.profile.clone());
        Queue {
            profile: named.or_else(|| implied_profile(command, &needs)),
            needs,
            command,
            ..Queue::default()
        }
    }

    /// Whether only the host that publishes it may run it.
    pub fn stays_on_its_host(&self) -> bool {
        self.command.is_some() && self.needs.as_ref().is_none_or(Vec::is_empty)
    }
}

/// The profile of a task that names none.
pub(crate) fn implied_profile(has_command: bool, needs: &[String]) -> Option<Name> {
    (has_command && needs.is_empty()).then(Name::shell)
}
