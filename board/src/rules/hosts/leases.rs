//! The hosts of a shared board: joining, renewing a lease, draining and leaving.

use std::collections::BTreeMap;

use super::Actor;
use crate::host::{Departure, Extension, HostLease};
use crate::offer::{Edition, Offer};
use crate::schedule::Plan;
use crate::store::{RecordQuery, RunQuery, Shelf, decode, format};
use crate::{
    Answer, Code, Draft, Fleet, Host, HostId, HostOrder, HostStanding, HostState, Name, Queue, Result,
    Tenure, Time, Tx, What, text,
};

/// How a daemon has watched the board up to this tick.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Vigil {
    /// This is its first tick.
    Beginning,
    /// It renews its lease at once: the board may hold a renewal whose commit seemed to fail, and of
    /// which the keepers were therefore never told.
    Broken,
    Unbroken,
}

/// What a tick did for its host's lease.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Attendance {
    /// Once the tick is committed, the keepers may count from its start.
    pub renewed: bool,
    /// The daemon is new or was given up for lost, so the board and its keepers may disagree on what runs.
    pub joined: bool,
    pub renew_at: Time,
}

impl<'a> Tx<'a> {
    /// Every host on which a daemon has run. A board that is not shared has none.
    pub fn hosts(&self) -> Result<BTreeMap<HostId, HostState>> {
        if self.here.is_none() {
            return Ok(BTreeMap::new());
        }
        let stored = self.records_by(|host: &HostState| host.id)?;
        stored.into_iter().map(|(id, host)| Ok((id, self.extended(host)?))).collect()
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

    pub(crate) fn plan_extension(&self, place: &str, lease: HostLease) -> Result<Option<Extension>> {
        let held =
            self.host(self.here)?.filter(|host| host.is_held_at(place) && self.now < host.lease_expires_at);
        Ok(held.map(|host| Extension {
            host: host.id,
            place: host.place,
            at: self.now,
            // Keepers may go by an earlier, longer lease until that ends.
            until: host.lease_expires_at.max(self.now + lease.ends_after()),
        }))
    }

    /// How many seats are taken on this host.
    pub fn workers_here(&self) -> Result<u32> {
        Ok(self.seats()?.on(self.here))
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

    /// Whether it falls to this host to do what one of the hosts that are `able` must. It falls to
    /// the one that has been up longest, so that a newcomer interrupts nobody.
    pub fn is_senior(&self, hosts: &BTreeMap<HostId, HostState>, able: impl Fn(&Fleet) -> bool) -> bool {
        let in_office = |host: &&HostState| {
            host.gone.is_none()
                && (Some(host.id) == self.here || self.fleet_of(Some(host.id)).is_some_and(&able))
        };
        let senior = hosts.values().filter(in_office).min_by_key(|host| (host.joined_at, host.id));
        senior.is_none_or(|host| Some(host.id) == self.here)
    }

    /// Keeps this host's lease and offer up to date.
    pub fn attend_host(&self, host: &Host, vigil: Vigil, stopping: bool) -> Result<Option<Attendance>> {
        let (Some(id), Some(tenure)) = (self.here, &host.tenure) else { return Ok(None) };
        let known = self.host(self.here)?;
        if let Some(known) = known.as_ref().filter(|known| known.daemon != tenure.daemon) {
            self.allow_succession(known, tenure, vigil)?;
        }
        if self.fleets.offers.get(&id) != Some(self.own_fleet()) {
            self.put(&Offer { host: id, fleet: self.own_fleet().clone() })?;
            self.put(&Edition(self.surroundings.random() as u64))?;
        }
        let (lease, every) = (tenure.lease, tenure.lease.renew_every());
        let current = known.as_ref().filter(|known| known.daemon == tenure.daemon && known.gone.is_none());
        if let Some(current) = current
            && vigil == Vigil::Unbroken
            && (current.seen_at..current.seen_at + every).contains(&self.now)
            && (&current.name, current.lease, current.stopping) == (&host.name, lease, stopping)
        {
            return Ok(Some(Attendance { renewed: false, joined: false, renew_at: current.seen_at + every }));
        }
        if known.as_ref().is_none_or(|known| known.gone == Some(Departure::Lost)) {
            self.tell_fleet(&Name::drover(), None, What::HostJoined { host: host.name.clone() })?;
        }
        // Keepers may go by an earlier, longer lease until that ends.
        let promised = known
            .as_ref()
            .map(|known| known.lease_expires_at.min(self.now + known.lease_expires_at.since(known.seen_at)));
        self.put(&HostState {
            id,
            name: host.name.clone(),
            release: Some(format::RELEASE.into()),
            format: format::CURRENT,
            daemon: tenure.daemon,
            place: tenure.place.clone(),
            born: tenure.born,
            lease,
            joined_at: current.map_or(self.now, |current| current.joined_at),
            seen_at: self.now,
            lease_expires_at: promised.unwrap_or(self.now).max(self.now + lease.ends_after()),
            extended_at: known.as_ref().and_then(|known| known.extended_at),
            drained: known.as_ref().is_some_and(|known| known.drained),
            stopping,
            gone: None,
        })?;
        self.repost_host_locks()?;
        Ok(Some(Attendance { renewed: true, joined: current.is_none(), renew_at: self.now + every }))
    }

    fn allow_succession(&self, known: &HostState, tenure: &Tenure, vigil: Vigil) -> Result<()> {
        let remedy = "if this home is a copy of another, delete its host.id";
        if vigil != Vigil::Beginning {
            return Code::DaemonFailed
                .fail(format!("a daemon on `{}` has taken over this host's id; {remedy}", known.name));
        }
        if known.born.zip(tenure.born).is_some_and(|(theirs, ours)| theirs != ours) {
            return Code::InvalidSettings.fail(format!(
                "this home is a copy of that of host `{}`, and has its id. To join as a new host, delete host.id; \
                 to take its place, run `drover host forget {}` once it is stopped or lost",
                known.name, known.id
            ));
        }
        if self.answers_for_host(&tenure.place)? {
            return Ok(());
        }
        Code::BoardUnavailable.fail(format!(
            "this host's id was last used on `{}` by another home, or before a restart, and that daemon's lease has not \
             run out; {remedy}",
            known.name
        ))
    }

    /// Whether the home at `place` can tell what became of this host's processes. A restarted machine
    /// cannot be told from a copy of one that is still at work, so it waits until that would have stopped.
    pub fn answers_for_host(&self, place: &str) -> Result<bool> {
        let Some(known) = self.host(self.here)?.filter(|known| known.place != place) else { return Ok(true) };
        Ok(self.now >= known.lease_expires_at
            || (!known.standing(self.now).is_present() && self.workers_here()? == 0))
    }

    /// The daemon is leaving in good order. Its lease stays, for the workers that it leaves running.
    pub fn leave_host(&self, host: &Host) -> Result<()> {
        let daemon = host.tenure.as_ref().map(|tenure| tenure.daemon);
        let Some(known) =
            self.host(self.here)?.filter(|known| Some(known.daemon) == daemon && known.gone.is_none())
        else {
            return Ok(());
        };
        self.tell_fleet(&Name::drover(), None, What::HostLeft { host: known.name.clone() })?;
        self.put(&HostState { gone: Some(Departure::Stopped), stopping: false, ..known })
    }

    /// The host with this name or id, or with `None` this one.
    pub fn find_host(&self, given: Option<&str>) -> Result<HostState> {
        if self.here.is_none() {
            return Code::NoSuchHost
                .fail("this board is a SQLite file, which has no hosts; `drover pause` keeps new runs from starting");
        }
        let hosts = self.hosts()?;
        let Some(given) = given else {
            return self.host(self.here)?.ok_or_else(|| {
                Code::NoSuchHost
                    .error("no daemon has run on this host; name one of those in `drover host list`")
            });
        };
        let named: Vec<&HostState> =
            hosts.values().filter(|host| host.name == given || host.id.to_string() == given).collect();
        match named[..] {
            [host] => Ok(host.clone()),
            [] => {
                let hint = text::suggest(given, hosts.values().map(|host| host.name.as_str()));
                Code::NoSuchHost.fail(format!("there is no host {}; {hint}", text::quote(given)))
            }
            _ => Code::InvalidInput.fail(format!(
                "several hosts are called {}; give one's id, {}, and set `host_name` in each drover.toml",
                text::quote(given),
                text::list(&named.iter().map(|host| host.id).collect::<Vec<_>>(), 10)
            )),
        }
    }

    pub(super) fn order_host(&self, actor: &Actor, given: Option<&str>, order: HostOrder) -> Result<Answer> {
        let (by, state) = (actor.operator("manage hosts")?, self.find_host(given)?);
        let host = state.name.clone();
        let (drained, what) = match order {
            HostOrder::Drain => (true, What::HostDraining { host }),
            HostOrder::Resume => (false, What::HostResumed { host }),
            HostOrder::Forget => return self.forget_host(&by, state),
        };
        if state.drained != drained {
            self.put(&HostState { drained, ..state })?;
            self.tell_fleet(&by, None, what)?;
        }
        Ok(Answer::Fleet)
    }

    /// How many ready tasks can run on `host` alone, and the schedules that publish such tasks.
    pub fn bound_to(&self, host: HostId) -> Result<(u64, Vec<Name>)> {
        let census = self.census()?;
        let queues = census.queues.iter().chain(&census.backing_off);
        let tasks = queues.filter(|(queue, _)| queue.host == Some(host)).map(|(_, tasks)| tasks).sum();

        let plans = self
            .store
            .records(Shelf::Plan, RecordQuery::All)?
            .into_iter()
            .filter_map(|doc| decode::<Plan>(&doc).ok());
        Ok((
            tasks,
            plans
                .filter(|plan| plan.host == Some(host) && plan.drafts.iter().any(Draft::stays_on_its_host))
                .map(|plan| plan.name)
                .collect(),
        ))
    }

    fn forget_host(&self, by: &Name, host: HostState) -> Result<Answer> {
        let name = &host.name;
        if !matches!(host.standing(self.now), HostStanding::Lost | HostStanding::Stopped) {
            return Code::WrongState.fail(format!(
                "host `{name}` holds its lease until {}; run `drover stop` there, or wait until it is lost",
                host.lease_expires_at
            ));
        }
        let open = self.runs(&RunQuery::Open)?;
        let tasks: Vec<_> = open
            .iter()
            .filter(|run| run.host_id == Some(host.id) && !run.pulled)
            .map(|run| run.task)
            .collect();
        if !tasks.is_empty() {
            return Code::RunLive.fail(format!(
                "host `{name}` still holds task {}; `drover why {}` says how that ends",
                text::list(&tasks, 10),
                tasks[0]
            ));
        }
        self.remove(&Offer { host: host.id, fleet: Fleet::default() })?;
        self.put(&Edition(self.surroundings.random() as u64))?;
        self.remove(&host)?;
        self.store.put_record(Shelf::Extension, &host.id.to_string(), None)?;
        self.tell_fleet(by, None, What::HostForgotten { host: host.name })?;
        Ok(Answer::Fleet)
    }
}
