//! The one fleet that the hosts of a shared board add up to.

use std::collections::BTreeMap;

use crate::store::{ReadStore, RecordQuery};
use crate::{Fleet, HostFleet, HostFleetsVersion, HostId, Result, Subscription};

/// What one connection knows of the fleets.
pub(crate) struct Fleets {
    /// From this home's files.
    pub own: Fleet,
    pub offers: BTreeMap<HostId, Fleet>,
    /// `None` until the offers have been read.
    edition: Option<HostFleetsVersion>,
    /// The own fleet, filled in from the other hosts'.
    whole: Option<Fleet>,
}

impl Fleets {
    pub fn new(own: Fleet) -> Self {
        Self { own, offers: BTreeMap::new(), edition: None, whole: None }
    }

    pub fn are_unread(&self) -> bool {
        self.edition.is_none()
    }

    pub fn whole(&self) -> &Fleet {
        self.whole.as_ref().unwrap_or(&self.own)
    }

    /// Reads the offers, if they have changed. It is called as each transaction begins.
    pub fn refresh(&mut self, store: &dyn ReadStore, here: HostId) -> Result<()> {
        let edition = Some(store.record(HostFleetsVersion::KEY)?.unwrap_or_default());
        if edition != self.edition {
            let offers = store.records::<HostFleet>(RecordQuery::All)?;
            self.offers = offers.into_iter().map(|offer| (offer.host, offer.fleet)).collect();
            (self.edition, self.whole) = (edition, Some(self.add_up(here)));
        }
        Ok(())
    }

    /// Where hosts differ on a profile or a setting, this host's files win.
    fn add_up(&self, here: HostId) -> Fleet {
        let mut whole = self.own.clone();
        let mut by_host: BTreeMap<HostId, &Fleet> =
            self.offers.iter().map(|(&host, fleet)| (host, fleet)).collect();
        by_host.insert(here, &self.own);
        // Every host must come to the same receivers, or they would undo each other's cursors.
        whole.receivers.clear();
        for fleet in by_host.into_values() {
            for (name, policy) in &fleet.policies {
                let known = whole.policies.entry(name.clone()).or_insert_with(|| policy.clone());
                unite(&mut known.capabilities, &policy.capabilities);
            }
            for (pool, &seats) in &fleet.pools {
                whole.pools.entry(pool.clone()).or_insert(seats);
            }
            for (name, error) in &fleet.errors {
                if !whole.knows(name) {
                    whole.errors.insert(name.clone(), error.clone());
                }
            }
            for receiver @ Subscription { key, on, .. } in &fleet.receivers {
                match whole.receivers.iter_mut().find(|known| known.key == *key) {
                    Some(known) => unite(&mut known.on, on),
                    None => whole.receivers.push(receiver.clone()),
                }
            }
            whole.default_profile = whole.default_profile.or_else(|| fleet.default_profile.clone());
        }
        let is_mended = |name: &_| whole.policies.contains_key(name) && !self.own.errors.contains_key(name);
        whole.errors = whole.errors.clone().into_iter().filter(|(name, _)| !is_mended(name)).collect();
        whole
    }
}

fn unite(known: &mut Vec<String>, more: &[String]) {
    for word in more {
        if !known.contains(word) {
            known.push(word.clone());
        }
    }
}
