//! The hosts of a shared board, as `status` and `host list` give them.

use board::rules::hosts::drain;
use board::{HostId, HostStanding, HostState, Name, Result, Span, Time, Tx};
use serde::Serialize;

#[derive(Serialize, schemars::JsonSchema)]
#[schemars(rename = "Host")]
pub struct HostStatus {
    pub id: HostId,
    pub name: String,
    /// Of drover.
    pub release: String,
    /// It is the host that was asked.
    pub here: bool,
    pub state: HostStanding,
    /// It takes no new task, whether or not its daemon is there.
    pub drained: bool,
    pub running: u32,
    pub max_workers: u32,
    pub profiles: Vec<Name>,
    pub seen_at: Time,
    pub lease_expires_at: Time,
    /// By the board's clock.
    #[serde(skip)]
    pub silent_for: Span,
}

impl HostStatus {
    /// By name.
    pub fn all(tx: &Tx<'_>) -> Result<Vec<Self>> {
        let mut hosts =
            tx.hosts()?.into_values().map(|host| Self::of(tx, host)).collect::<Result<Vec<_>>>()?;
        hosts.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(hosts)
    }

    /// The host with this name or id, or with `None` this one.
    pub fn named(tx: &Tx<'_>, given: Option<&str>) -> Result<Self> {
        Self::of(tx, drain::find_host(tx, given)?)
    }

    fn of(tx: &Tx<'_>, host: HostState) -> Result<Self> {
        let fleet = tx.fleet_of(Some(host.id));
        Ok(Self {
            here: tx.here == Some(host.id),
            state: host.standing(tx.now),
            release: host.release().into(),
            drained: host.drained,
            running: tx.seats()?.on(Some(host.id)),
            max_workers: fleet.map_or(0, |fleet| fleet.max_workers),
            profiles: fleet.iter().flat_map(|fleet| fleet.policies.keys().cloned()).collect(),
            silent_for: tx.now.since(host.seen_at),
            seen_at: host.seen_at,
            lease_expires_at: host.lease_expires_at,
            id: host.id,
            name: host.name,
        })
    }
}
