//! The machines that runs happen on, and what a shared board remembers of each.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::model::record::Shelf;
use crate::{HostId, Mutation, Span, Time, record};

/// The machine that a daemon's processes are on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Host {
    /// For people to read: nothing depends on it, since it can change.
    pub name: String,
    pub boot: String,
    /// Only on a shared board.
    pub session: Option<HostSession>,
}

/// How a daemon holds its host's place on a shared board.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostSession {
    /// Random, and new for each daemon.
    pub daemon: u64,
    /// Differs between a home and a copy of it, and after a restart of the machine.
    pub place: String,
    /// When the file with the host's id was made, if that is known. A copy of the home has a later one.
    pub born: Option<Time>,
    pub lease: HostLease,
    /// For how long, by its own steady clock, it has watched the board with no gap and no step of the board's clock.
    pub watched: Span,
}

/// The longest loss of the board that costs a host no run, and the deadlines that follow from it.
/// Each counts from the start of the last renewal.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostLease(pub Span);

impl HostLease {
    pub fn renew_every(self) -> Span {
        Span::from_millis(self.0.millis() / 12).max(Span::seconds(1))
    }

    /// An outage may begin just before a renewal, and reconnecting takes a moment, so each gets a step.
    pub fn terminate_after(self) -> Span {
        self.plus_steps(2)
    }

    pub fn kill_after(self) -> Span {
        self.plus_steps(3)
    }

    /// When others may take its runs. The last two steps are for a busy machine to carry out the killing.
    pub fn ends_after(self) -> Span {
        self.plus_steps(if Mutation::EndAHostsLeaseEarly.is_on() { 0 } else { 5 })
    }

    fn plus_steps(self, steps: i64) -> Span {
        Span::from_millis(self.0.millis().saturating_add(steps * self.renew_every().millis()))
    }
}

/// A host on which a daemon has run.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HostState {
    pub id: HostId,
    pub name: String,
    pub release: Option<String>,
    /// The newest format of the board that its release knows. It is 0 for one that did not record this.
    #[serde(default)]
    pub format: usize,
    pub daemon: u64,
    pub place: String,
    pub born: Option<Time>,
    pub lease: HostLease,
    pub joined_at: Time,
    /// The last renewal.
    pub seen_at: Time,
    pub lease_expires_at: Time,
    /// The time of the last extension that is part of those two.
    pub extended_at: Option<Time>,
    /// The operator has told it to take no new task.
    pub drained: bool,
    /// Its daemon has been told to stop, and so takes none either.
    pub stopping: bool,
    pub gone: Option<Departure>,
}

/// A renewal of a host's lease that did not wait for the writers' lock. It is a record of its own, so that
/// whoever has the lock cannot write an older lease over it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LeaseExtension {
    pub host: HostId,
    pub place: String,
    pub at: Time,
    pub until: Time,
}

record!(LeaseExtension, Shelf::Extension, key: |it| it.host.to_string());

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Departure {
    Stopped,
    /// Another host has taken its runs.
    Lost,
}

/// Where a host stands. Scripts depend on these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum HostStanding {
    Up,
    Draining,
    /// It has missed renewals, and its lease has not run out yet.
    Silent,
    Lost,
    Stopped,
}

impl HostStanding {
    /// Whether its daemon is ticking, as far as anyone can tell.
    pub fn is_present(self) -> bool {
        match self {
            Self::Up | Self::Draining => true,
            Self::Silent | Self::Lost | Self::Stopped => false,
        }
    }
}

impl HostState {
    /// The release of drover that it runs. The first did not record this.
    pub fn release(&self) -> &str {
        self.release.as_deref().unwrap_or("0.1.0")
    }

    /// Whether the home at `place` holds this lease.
    pub(crate) fn is_held_at(&self, place: &str) -> bool {
        self.place == place && self.gone != Some(Departure::Lost)
    }

    /// Each extension counts once, so that a lease that was then moved back with the clock stays there.
    pub(crate) fn extend(&mut self, extension: &LeaseExtension) {
        if self.is_held_at(&extension.place) && self.extended_at.replace(extension.at) != Some(extension.at) {
            self.seen_at = self.seen_at.max(extension.at);
            self.lease_expires_at = self.lease_expires_at.max(extension.until);
        }
    }

    pub fn standing(&self, now: Time) -> HostStanding {
        match self.gone {
            Some(Departure::Stopped) => HostStanding::Stopped,
            Some(Departure::Lost) => HostStanding::Lost,
            None if now >= self.lease_expires_at => HostStanding::Lost,
            None if now.since(self.seen_at).millis() > 3 * self.lease.renew_every().millis() + 1000 => {
                HostStanding::Silent
            }
            None if self.drained || self.stopping => HostStanding::Draining,
            None => HostStanding::Up,
        }
    }
}

record!(HostState, Shelf::Host, key: |it| it.id.to_string());
