//! What the board remembers of a profile: whether it is paused or held, and why it is idle.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::record::Shelf;
use crate::{Fleet, HostId, Name, RunId, Span, Spend, TaskId, Time, record};

/// A profile's standing.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ProfileState {
    pub name: Name,
    pub paused: bool,
    /// The hold that binds the host which read this.
    pub hold: Option<Hold>,
    /// On a shared board, the holds that bind one host each, besides `hold`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub local: BTreeMap<HostId, Hold>,
    /// The hosts whose daemons lack one of its secrets. No run may probe that, so it is apart from `hold`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing_secrets: Vec<MissingSecret>,
    /// The reason for being idle that its log last gave, so that only a change is logged.
    pub idle: Option<String>,
    /// The different tasks that have failed on it since its last result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<TaskId>,
    pub(crate) day: Option<DaySpend>,
    /// The few days before that on which it spent anything, newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) earlier_days: Vec<DaySpend>,
    /// How many of its results wait for a person.
    #[serde(default)]
    pub awaiting_review: u32,
    /// The hosts that its runs were refused, and that the operator has been told of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub denied: Vec<String>,
}

/// One daemon's word that it cannot give a profile its secrets.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MissingSecret {
    pub host: Option<HostId>,
    pub reason: String,
}

/// What a profile spent on one day.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct DaySpend {
    pub began: Time,
    pub spent: Spend,
    /// How much of that no longer counts against its budget.
    pub forgiven: Spend,
}

impl ProfileState {
    /// The standing of a profile to which nothing has happened.
    pub fn new(name: Name) -> Self {
        Self {
            name,
            paused: false,
            hold: None,
            local: BTreeMap::new(),
            missing_secrets: Vec::new(),
            idle: None,
            failed: Vec::new(),
            day: None,
            earlier_days: Vec::new(),
            awaiting_review: 0,
            denied: Vec::new(),
        }
    }

    /// Which secrets the daemon of `host` lacks for it, as a sentence.
    pub fn missing_secret_on(&self, host: Option<HostId>) -> Option<&str> {
        self.missing_secrets.iter().find(|missing| missing.host == host).map(|missing| &*missing.reason)
    }

    /// The stored standing, as it binds `host`.
    pub fn seen_from(mut self, host: Option<HostId>) -> Self {
        self.hold = self.hold.or_else(|| self.local.remove(&host?));
        self
    }

    /// The standing that was seen from `host`, as it is stored.
    pub fn to_stored(&self, host: Option<HostId>) -> Self {
        let mut stored = self.clone();
        if let Some(host) = host {
            stored.local.extend(stored.hold.take_if(|hold| hold.cause.is_local()).map(|hold| (host, hold)));
        }
        stored
    }

    /// Its hold, if that binds `profile`: it is that profile's own, or a rate limit on one of its pools.
    pub fn hold_on(&self, profile: &Name, fleet: &Fleet) -> Option<&Hold> {
        let pooled = || fleet.pools_of(&self.name).iter().any(|pool| fleet.pools_of(profile).contains(pool));
        self.hold
            .as_ref()
            .filter(|hold| self.name == *profile || (hold.cause == HoldCause::RateLimited && pooled()))
    }
}

record!(ProfileState, Shelf::Profile, key: |it| it.name.to_string());

/// A pause that drover imposed on a profile. At `until`, one run probes whether it is still needed.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub cause: HoldCause,
    pub reason: String,
    pub until: Time,
    pub length: Span,
    pub probe: Option<RunId>,
    /// The version of the profile that earned it.
    pub revision: String,
    /// What is to blame, if a worker could not be started.
    pub fault: Option<crate::Fault>,
}

/// What holds a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum HoldCause {
    /// Its program cannot be started.
    Broken,
    RateLimited,
    /// Its agent's provider gave some other error.
    Provider,
    /// Too many different tasks have failed on it in a row.
    Tripped,
    /// Its agent's login was refused.
    Unauthenticated,
    /// It has spent its budget for the day. This needs no probe.
    Budget,
    /// One of its secrets has no value. Only events have this cause: see [`MissingSecret`].
    MissingSecret,
}

impl HoldCause {
    /// Whether it says something about one machine, and nothing about the others.
    pub fn is_local(self) -> bool {
        match self {
            Self::Broken | Self::Unauthenticated | Self::MissingSecret => true,
            Self::RateLimited | Self::Provider | Self::Tripped | Self::Budget => false,
        }
    }
}

/// Present while the whole fleet is paused.
#[derive(Debug, Serialize, Deserialize)]
pub struct FleetPause {
    pub since: Time,
}

impl FleetPause {
    pub const KEY: &str = "pause";
}

record!(FleetPause, Shelf::Fleet, key: |_| Self::KEY.into());
