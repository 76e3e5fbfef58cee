//! Reading the hosts of a shared board.

use std::collections::BTreeMap;

use crate::store::RecordQuery;
use crate::{Fleet, HostId, HostState, Queue, Result, Run, Tx};

impl<'a> Tx<'a> {
    /// Every host on which a daemon has run. A board that is not shared has none.
    pub fn hosts(&self) -> Result<BTreeMap<HostId, HostState>> {
        if self.here.is_none() {
            return Ok(BTreeMap::new());
        }
        let stored = self.records::<HostState>(RecordQuery::All)?;
        stored.into_iter().map(|host| Ok((host.id, self.extended(host)?))).collect()
    }

    pub fn host(&self, id: Option<HostId>) -> Result<Option<HostState>> {
        id.map_or(Ok(None), |id| self.record(&id.to_string()))?.map(|host| self.extended(host)).transpose()
    }

    fn extended(&self, mut host: HostState) -> Result<HostState> {
        if self.extensions.get().is_none() {
            let _ = self.extensions.set(self.records(RecordQuery::All)?);
        }
        if let Some(extension) = self.extensions.get().into_iter().flatten().find(|it| it.host == host.id) {
            host.extend(extension);
        }
        Ok(host)
    }

    /// How many runs have processes on this host.
    pub fn workers_here(&self) -> Result<u32> {
        Ok(self.seats()?.workers_on(self.here))
    }

    /// The other hosts whose daemons are ticking.
    pub fn others_present(&self) -> Result<Vec<HostState>> {
        let present = |host: &HostState| Some(host.id) != self.here && host.standing(self.now).is_present();
        Ok(self.hosts()?.into_values().filter(present).collect())
    }

    /// The profiles and settings of one host alone, if they are known. `fleet` has those of all.
    pub fn fleet_of(&self, host: Option<HostId>) -> Option<&'a Fleet> {
        if host == self.here { Some(self.own_fleet()) } else { self.fleets.offers.get(&host?) }
    }

    /// Whether `host` has a profile for the tasks of `queue`, and may run them.
    pub fn serves(&self, host: Option<HostId>, queue: &Queue) -> bool {
        queue.is_open_to(host) && self.fleet_of(host).is_some_and(|fleet| fleet.takers(queue).is_ok())
    }

    pub fn own_fleet(&self) -> &'a Fleet {
        &self.fleets.own
    }

    /// The host that has been up longest of those that are `able`, if the board is shared.
    pub fn longest_up(&self, able: impl Fn(&Fleet) -> bool) -> Result<Option<HostId>> {
        if self.here.is_none() {
            return Ok(None);
        }
        let is_able =
            |host: &HostState| host.gone.is_none() && self.fleet_of(Some(host.id)).is_some_and(&able);
        Ok(self
            .hosts()?
            .into_values()
            .filter(is_able)
            .min_by_key(|host| (host.joined_at, host.id))
            .map(|host| host.id))
    }

    /// Whether it falls to this host to do what one of the hosts that are `able` must. It falls to
    /// the one that has been up longest, so that a newcomer interrupts nobody.
    pub fn is_longest_up(&self, hosts: &BTreeMap<HostId, HostState>, able: impl Fn(&Fleet) -> bool) -> bool {
        let in_office = |host: &&HostState| {
            host.gone.is_none()
                && (Some(host.id) == self.here || self.fleet_of(Some(host.id)).is_some_and(&able))
        };
        let senior = hosts.values().filter(in_office).min_by_key(|host| (host.joined_at, host.id));
        senior.is_none_or(|host| Some(host.id) == self.here)
    }

    /// Whether the processes, the workspace and the log of `run` are another host's.
    pub fn is_elsewhere(&self, run: &Run) -> bool {
        self.here.is_some() && run.place.host_id != self.here
    }
}
