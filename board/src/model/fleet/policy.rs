//! What the rules need to know of the settings and profiles, and where a task goes.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Name, Queue, Remedy, Result, RunLimits, Span, Verify, advice};

/// The profiles in force, and the settings that bind them all.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fleet {
    pub policies: BTreeMap<Name, Policy>,
    /// Profiles whose file has an error. One that is also in `policies` runs on its last good version.
    pub errors: BTreeMap<Name, String>,
    /// Every error in the files, as a sentence, for the other hosts to tell of.
    pub problems: Vec<String>,
    /// Those who are sent alerts.
    pub receivers: Vec<Subscription>,
    pub max_workers: u32,
    /// How many seats each pool has.
    pub pools: BTreeMap<Name, u32>,
    pub default_profile: Option<Name>,
    pub question_timeout: Span,
    /// An agent that has been silent for this long is stale.
    pub agent_ttl: Span,
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            policies: BTreeMap::new(),
            errors: BTreeMap::new(),
            problems: Vec::new(),
            receivers: Vec::new(),
            max_workers: 64,
            pools: BTreeMap::new(),
            default_profile: None,
            question_timeout: Span::hours(12),
            agent_ttl: Span::minutes(15),
        }
    }
}

/// The part of a profile that the rules apply.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Policy {
    pub capabilities: Vec<String>,
    pub concurrency: u32,
    /// Its concurrency was not chosen but follows from the machine, so on a shared board it binds one host.
    pub per_host: bool,
    /// Each of its tasks gets a git worktree and a branch.
    pub worktree: bool,
    /// The profiles that its runs may give tasks to; `None` for any.
    pub may_publish_to: Option<Vec<Name>>,
    pub limits: RunLimits,
    /// Its `backoff`, if it sets one. A service is otherwise started again sooner than a task is.
    pub service_backoff: Option<Span>,
    /// The pools whose seats and rate limits it shares.
    pub pools: Vec<Name>,
    /// Who takes its tasks while it is held.
    pub fallback: Option<Name>,
    /// How many different tasks failing in a row hold it.
    pub trip_after: Option<u32>,
    pub budget: crate::Budget,
    /// Its agent can be told which model to use.
    pub takes_a_model: bool,
    /// The first, and those that it moves on to as a task fails.
    pub models: Vec<String>,
    /// It has a `setup`.
    pub sets_up: bool,
    pub verify: Option<String>,
    pub verify_timeout: Option<Span>,
    pub delivery: crate::Delivery,
    /// It starts no new task while this many of its results wait for a person.
    pub review_limit: Option<u32>,
    /// Changes when the profile does, so that a hold on the old version can be lifted.
    pub revision: String,
}

impl Policy {
    pub fn has_a_forge(&self) -> bool {
        self.delivery.land == Some(crate::LandMethod::Pr)
    }

    /// The check for a result of a task with this `verify` of its own.
    pub(crate) fn check_for(&self, own: Option<&String>) -> Option<Verify> {
        let timeout = self.verify_timeout.unwrap_or(Verify::USUAL_TIMEOUT);
        own.or(self.verify.as_ref()).map(|command| Verify { command: command.clone(), timeout })
    }
}

/// Why no profile will take a task.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Unroutable {
    #[error("there is no profile `{0}`: profiles/{0}.toml does not exist")]
    Missing(Name),
    #[error("profile `{0}` has an error: {1}")]
    Invalid(Name, String),
    #[error("profile `{0}` lacks what the task needs: {needs}", needs = .1.join(", "))]
    Lacks(Name, Vec<String>),
    #[error("profile `{0}` runs a command of its own, so it cannot run a task's command")]
    RunsItsOwn(Name),
    #[error("profile `{0}` runs each task's command, and the task has none")]
    WantsCommand(Name),
    #[error("the task has a base, and `{0}` makes no worktree to cut from it")]
    NoWorktree(Name),
    #[error("no profile has all that the task needs: {}", .0.join(", "))]
    NobodyCapable(Vec<String>),
    #[error("the task names no profile, and drover.toml sets no default_profile")]
    NoDefault,
    #[error("each result must come from a different actor, and `{0}` has had its turn")]
    HadItsTurn(Name),
}

impl Fleet {
    /// The profiles that may claim the tasks of `queue`: never none.
    pub fn takers(&self, queue: &Queue) -> Result<Vec<&Name>, Unroutable> {
        let named = match &queue.profile {
            Some(name) => name,
            None if queue.needs.is_empty() => self.default_profile.as_ref().ok_or(Unroutable::NoDefault)?,
            None => {
                let capable: Vec<&Name> =
                    self.policies.keys().filter_map(|name| self.fit(name, queue).ok()).collect();
                return if capable.is_empty() {
                    let mut misfits = self.policies.keys().filter_map(|name| self.fit(name, queue).err());
                    let nearly = misfits.find(|why| matches!(why, Unroutable::NoWorktree(_)));
                    Err(nearly.unwrap_or_else(|| Unroutable::NobodyCapable(queue.needs.clone())))
                } else {
                    Ok(capable)
                };
            }
        };
        Ok(vec![self.fit(named, queue)?])
    }

    fn fit(&self, name: &Name, queue: &Queue) -> Result<&Name, Unroutable> {
        let Some((name, policy)) = self.policies.get_key_value(name) else {
            return Err(match self.errors.get(name) {
                Some(error) => Unroutable::Invalid(name.clone(), error.clone()),
                None => Unroutable::Missing(name.clone()),
            });
        };
        let unmet = queue.unmet(&policy.capabilities);
        match (policy.limits.shell, queue.command) {
            (false, true) => Err(Unroutable::RunsItsOwn(name.clone())),
            (true, false) => Err(Unroutable::WantsCommand(name.clone())),
            _ if !unmet.is_empty() => Err(Unroutable::Lacks(name.clone(), unmet)),
            _ if queue.except.contains(name) => Err(Unroutable::HadItsTurn(name.clone())),
            _ if queue.based && !policy.worktree => Err(Unroutable::NoWorktree(name.clone())),
            _ => Ok(name),
        }
    }

    /// The profiles that take over from `name` in turn, as far as they can run the tasks of `queue`. They supply
    /// only the worker, so they need make no worktree.
    pub fn fallbacks(&self, name: &Name, queue: &Queue) -> Vec<&Name> {
        let (mut chain, mut last, queue) = (Vec::new(), name, &Queue { based: false, ..queue.clone() });
        while let Some(next) = self.policies.get(last).and_then(|policy| policy.fallback.as_ref())
            && let Ok(next) = self.fit(next, queue)
            && next != name
            && !chain.contains(&next)
        {
            chain.push(next);
            last = next;
        }
        chain
    }

    /// The profile whose sandbox a confined `run` is in: its task's own, unless only its fallback has one.
    pub fn confining_profile<'r>(&self, run: &'r crate::Run) -> &'r Name {
        let own = run.own_profile();
        if self.policies.get(own).is_some_and(|policy| policy.limits.sandbox) { own } else { &run.actor }
    }

    /// The pools of a profile.
    pub fn pools_of(&self, name: &Name) -> &[Name] {
        self.policies.get(name).map_or(&[], |policy| &policy.pools)
    }

    /// Whether a profile has this name, even one whose file has an error.
    pub fn knows(&self, name: &Name) -> bool {
        self.policies.contains_key(name) || self.errors.contains_key(name)
    }

    /// Refuses a caller who gives a profile's name as its own.
    pub fn refuse_as_agent(&self, name: &Name) -> crate::Result<()> {
        if !self.knows(name) {
            return Ok(());
        }
        crate::Code::NameTaken.fail(advice!(
            "`{name}` is a profile, and only its runs' tokens speak for it; choose another name for {}",
            Remedy::Give { option: "as" }
        ))
    }

    /// Every profile's name, in order.
    pub fn names(&self) -> Vec<&Name> {
        let mut names: Vec<&Name> = self.policies.keys().chain(self.errors.keys()).collect();
        names.sort();
        names.dedup();
        names
    }
}

/// A fleet's profiles by their capabilities, for routing many queues without trying every profile on each.
pub struct Routes<'a> {
    fleet: &'a Fleet,
    capable: OnceCell<HashMap<&'a str, Vec<&'a Name>>>,
}

impl<'a> Routes<'a> {
    pub fn new(fleet: &'a Fleet) -> Self {
        Self { fleet, capable: OnceCell::new() }
    }

    /// As [`Fleet::takers`], but with no reason if there are none.
    pub fn takers(&self, queue: &Queue) -> Option<Vec<&'a Name>> {
        let (None, Some(need)) = (&queue.profile, queue.needs.first()) else {
            return self.fleet.takers(queue).ok();
        };
        let capable = self.capable.get_or_init(|| {
            let mut capable = HashMap::<_, Vec<_>>::new();
            for (name, policy) in &self.fleet.policies {
                let distinct = BTreeSet::from_iter(&policy.capabilities);
                distinct.into_iter().for_each(|has| capable.entry(has.as_str()).or_default().push(name));
            }
            capable
        });
        let fitting = capable.get(need.as_str())?.iter().filter_map(|name| self.fleet.fit(name, queue).ok());
        Some(Vec::from_iter(fitting)).filter(|takers| !takers.is_empty())
    }
}

/// What the board needs to know of a receiver. Its address may be a secret, and is never stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    /// Changes when its address does.
    pub key: String,
    pub name: Name,
    pub on: Vec<String>,
    /// It gets one alert for all that happens within this time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Span>,
}
