//! Spreading a profile's seats over the hosts that have it.
//!
//! The host on which a worker ends is always the first to see the free seat, so without this one
//! host would keep them all.

use board::{HostState, Name, Queue, Result, Tx};

use crate::capacity::Capacity;

/// The other hosts that are at work.
pub(crate) struct Peers<'a> {
    present: Vec<HostState>,
    /// Read only once this host has an even share of some profile.
    capacities: Option<Vec<Capacity<'a>>>,
}

impl<'a> Peers<'a> {
    pub fn read(tx: &Tx<'a>) -> Result<Self> {
        Ok(Self { present: tx.others_present()?, capacities: None })
    }

    /// Whether this host has its part of the seats of `profile`, counting only the hosts that could
    /// take a task of `queue` now. The parts are rounded up, so that no seat stays empty.
    pub fn has_its_share(
        &mut self,
        tx: &Tx<'a>,
        own: &Capacity<'a>,
        profile: &Name,
        queue: &Queue,
    ) -> Result<bool> {
        let Some(policy) = own.fleet.policies.get(profile).filter(|policy| !policy.per_host) else {
            return Ok(false);
        };
        let taken = own.taken_here(profile);
        let has_its_part =
            |others: usize| others > 0 && taken >= policy.concurrency.div_ceil(others as u32 + 1);
        if !has_its_part(self.present.len()) {
            return Ok(false);
        }
        let capacities = match &mut self.capacities {
            Some(capacities) => capacities,
            unread => unread.insert(
                self.present.iter().map(|host| Capacity::on(tx, Some(host.id))).collect::<Result<_>>()?,
            ),
        };
        let is_able = |peer: &&Capacity<'_>| {
            peer.takers(queue).is_some_and(|takers| takers.contains(&profile))
                && peer.obstacles(profile).next().is_none()
        };
        Ok(has_its_part(capacities.iter().filter(is_able).count()))
    }
}
