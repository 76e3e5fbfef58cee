//! Whether a profile can take a task now, and if not, what stands in the way.

use std::collections::{BTreeMap, BTreeSet};

use board::store::{Census, Seats};
use board::{
    Fault, Fleet, Hold, HostId, HostState, Mutation, Name, ProfileState, Queue, Result, Routes, Run, Time, Tx,
};

/// One thing that keeps a profile from taking a task.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Obstacle<'a> {
    FleetPaused,
    Paused,
    /// The host takes no new task.
    Draining(&'a HostState),
    /// By the hold on this profile: itself, or one that shares a pool with it.
    Held(&'a Name, &'a Hold),
    /// The host's daemon lacks one of its secrets, for this reason.
    MissingSecret(&'a str),
    /// So many of its results wait for a person that it starts no new task.
    ReviewLimit(u32),
    /// All of its own seats are taken.
    Full(u32),
    /// All the seats of one of its pools are taken.
    PoolFull(&'a Name, u32),
    /// All of the host's seats are taken. It has a name if the board is shared.
    MaxWorkers(u32, Option<&'a str>),
}

impl Obstacle<'_> {
    /// Whether it goes as soon as a worker ends.
    pub fn is_a_seat(&self) -> bool {
        match self {
            Self::Full(_) | Self::PoolFull(..) | Self::MaxWorkers(..) => true,
            Self::FleetPaused
            | Self::Paused
            | Self::Draining(_)
            | Self::Held(..)
            | Self::MissingSecret(_)
            | Self::ReviewLimit(_) => false,
        }
    }
}

/// Whether the daemon of another host is there to run the tasks of `queue`.
pub(crate) fn served_elsewhere(tx: &Tx, queue: &Queue) -> Result<bool> {
    Ok(tx.others_present()?.iter().any(|host| tx.serves(Some(host.id), queue)))
}

fn held_among(states: &BTreeMap<Name, ProfileState>) -> Vec<ProfileState> {
    states.values().filter(|state| state.hold.is_some() || !state.local.is_empty()).cloned().collect()
}

/// The pauses, holds and seats that bind one host at one instant.
pub(crate) struct Capacity<'a> {
    pub host: Option<HostId>,
    /// The host's own profiles.
    pub fleet: &'a Fleet,
    /// Those of all hosts, since pools take in profiles that this one lacks.
    whole: &'a Fleet,
    pub routes: Routes<'a>,
    standing: Option<HostState>,
    pub paused: bool,
    pub states: BTreeMap<Name, ProfileState>,
    /// Those of `states` that have a hold, which are usually none.
    held: Vec<ProfileState>,
    pub seats: Seats,
    now: Time,
}

impl<'a> Capacity<'a> {
    pub fn read(tx: &Tx<'a>) -> Result<Self> {
        Self::on(tx, tx.here)
    }

    /// As `read`, for a caller who knows that only the profiles `among` can be paused, held or at their review limit.
    pub fn among(tx: &Tx<'a>, among: Option<&BTreeSet<Name>>) -> Result<Self> {
        Self::with(tx, tx.here, tx.profile_states_among(among)?)
    }

    pub fn on(tx: &Tx<'a>, host: Option<HostId>) -> Result<Self> {
        Self::with(tx, host, tx.profile_states_on(host)?)
    }

    fn with(tx: &Tx<'a>, host: Option<HostId>, states: BTreeMap<Name, ProfileState>) -> Result<Self> {
        let fleet = tx.fleet_of(host).unwrap_or(tx.fleet);
        Ok(Self {
            host,
            fleet,
            routes: Routes::new(fleet),
            whole: tx.fleet,
            standing: tx.host(host)?,
            paused: tx.fleet_paused()?,
            held: held_among(&states),
            states,
            seats: tx.seats()?,
            now: tx.now,
        })
    }

    /// The profiles of this host that may claim the tasks of `queue`, if there are any.
    pub fn takers(&self, queue: &Queue) -> Option<Vec<&'a Name>> {
        self.routes.takers(queue).filter(|_| queue.is_open_to(self.host))
    }

    pub fn taken_here(&self, profile: &Name) -> u32 {
        self.seats.by_host.get(&(self.host, profile.clone())).copied().unwrap_or(0)
    }

    /// How many seats count against the concurrency of `profile`.
    fn taken(&self, profile: &Name) -> u32 {
        match self.fleet.policies.get(profile).is_some_and(|policy| policy.per_host) {
            true => self.taken_here(profile),
            false => self.seats.of(profile),
        }
    }

    /// For an explanation, in which a hold counts until a probe has lifted it, and not only until one is due.
    pub fn explained(tx: &Tx<'a>) -> Result<Self> {
        Ok(Self::read(tx)?.with_lasting_holds())
    }

    pub fn with_lasting_holds(self) -> Self {
        Self { now: Time(i64::MIN), ..self }
    }

    /// Everything in the way of `profile`, the most lasting first.
    pub fn obstacles(&self, profile: &Name) -> impl Iterator<Item = Obstacle<'_>> {
        let paused = self.states.get(profile).is_some_and(|state| state.paused);
        let holds = self.held.iter().flat_map(|state| {
            let beneath =
                self.host.and_then(|host| state.local.get(&host)).filter(|_| state.name == *profile);
            let holds = state.hold_on(profile, self.whole).into_iter().chain(beneath);
            holds
                .filter(|hold| hold.until > self.now || hold.probe.is_some())
                .map(|hold| Obstacle::Held(&state.name, hold))
        });
        let concurrency = self.fleet.policies.get(profile).map_or(u32::MAX, |policy| policy.concurrency);
        let pools = self.fleet.pools_of(profile).iter().filter_map(|pool| {
            let seats = self.fleet.pools.get(pool)? + u32::from(Mutation::OverfillAPool.is_on());
            (self.seats.in_pool(pool, self.whole) >= seats).then_some(Obstacle::PoolFull(pool, seats))
        });
        let (most, host) = (self.fleet.max_workers, self.standing.as_ref());
        (self.paused.then_some(Obstacle::FleetPaused).into_iter())
            .chain(paused.then_some(Obstacle::Paused))
            .chain(self.missing_secret(profile).map(Obstacle::MissingSecret))
            .chain(holds)
            .chain(host.filter(|host| host.drained || host.stopping).map(Obstacle::Draining))
            .chain((self.taken(profile) >= concurrency).then_some(Obstacle::Full(concurrency)))
            .chain(pools)
            .chain(
                (self.seats.on(self.host) >= most)
                    .then(|| Obstacle::MaxWorkers(most, host.map(|host| host.name.as_str()))),
            )
    }

    /// Everything that keeps `profile` from the tasks of `queue`.
    pub fn obstacles_to(&self, profile: &Name, queue: &Queue) -> impl Iterator<Item = Obstacle<'_>> {
        let is_a_service = queue.service;
        let obstacles =
            self.obstacles(profile).chain(self.review_limit(profile, queue).filter(|_| !is_a_service));
        obstacles.filter(move |obstacle| !(is_a_service && obstacle.is_a_seat()))
    }

    fn review_limit(&self, profile: &Name, queue: &Queue) -> Option<Obstacle<'_>> {
        let limit =
            self.fleet.policies.get(profile)?.review_limit.filter(|_| !queue.review && !queue.rework)?;
        (self.states.get(profile)?.awaiting_review >= limit).then_some(Obstacle::ReviewLimit(limit))
    }

    fn missing_secret(&self, profile: &Name) -> Option<&str> {
        self.states.get(profile)?.missing_secret_on(self.host)
    }

    /// The profile whose environment a parked run goes on with, and the reason, if that lacks a secret.
    /// The check of an agent's result has `shell`'s.
    pub fn missing_secret_of(&self, run: &Run) -> Option<(Name, &str)> {
        let profile =
            if run.awaits_check() && !run.checking.uncommitted { run.own_profile() } else { &run.actor };
        let profile = if self.fleet.policies.contains_key(profile) { profile.clone() } else { Name::shell() };
        self.missing_secret(&profile).map(|reason| (profile, reason))
    }

    /// The profiles that stand in for those of `takers` that are held. A pause is the operator's will, and has no
    /// stand-in. Nor has a broken workspace, or a `setup` or `verify` that lacks a secret, since a task keeps its own.
    pub fn fallbacks(&self, takers: &[&Name], queue: &Queue) -> Vec<&'a Name> {
        let held = |name: &Name| {
            matches!(self.obstacles(name).next(), Some(Obstacle::Held(..) | Obstacle::MissingSecret(_)))
        };
        let can_be_replaced = |name: &Name| {
            let has_commands =
                self.fleet.policies.get(name).is_some_and(|own| own.sets_up || own.verify.is_some());
            !self.obstacles(name).any(|obstacle| match obstacle {
                Obstacle::Held(_, hold) => hold.fault == Some(Fault::Workspace),
                other => has_commands && matches!(other, Obstacle::MissingSecret(_)),
            })
        };
        let mut found = Vec::new();
        for taker in takers.iter().filter(|taker| {
            held(taker) && can_be_replaced(taker) && self.review_limit(taker, queue).is_none()
        }) {
            let chain = self.fleet.fallbacks(taker, queue);
            found.extend(chain.iter().take(chain.iter().take_while(|name| held(name)).count() + 1));
        }
        found
    }

    /// The one of `takers` that `chosen` is, or stands in for.
    pub fn own_profile(&self, chosen: &'a Name, takers: &[&'a Name], queue: &Queue) -> &'a Name {
        let mut stood_in_for =
            takers.iter().filter(|taker| self.fallbacks(&[taker], queue).contains(&chosen));
        if takers.contains(&chosen) { chosen } else { stood_in_for.next().unwrap_or(&chosen) }
    }

    /// Whether the task of `queue` would probe a hold on `profile`, and another that has not failed at that as lately
    /// could do so instead.
    pub fn has_a_better_probe(&self, profile: &Name, queue: &Queue, census: &Census) -> bool {
        let is_better = |other: &Queue| {
            other.failed_probe < queue.failed_probe
                && other.behind.is_none()
                && other.out_of_turn.is_none()
                && self.takers(other).is_some_and(|takers| self.choose(&takers, other) == Some(profile))
        };
        queue.failed_probe.is_some()
            && self.held.iter().any(|state| state.hold_on(profile, self.whole).is_some())
            && census.queues.keys().any(is_better)
    }

    /// The least busy of `takers` that has nothing in its way, or failing that the first such stand-in.
    pub fn choose(&self, takers: &[&'a Name], queue: &Queue) -> Option<&'a Name> {
        let free = |name: &&Name| self.obstacles(name).next().is_none();
        let own = takers
            .iter()
            .copied()
            .filter(|name| self.obstacles_to(name, queue).next().is_none())
            .min_by_key(|name| self.seats.of(name));
        own.or_else(|| self.fallbacks(takers, queue).into_iter().find(free))
    }

    /// Whether a parked run can have a seat again. A check or a steered turn is not new work, so it needs only its secrets.
    /// A drained host sees its runs through, since they can go on nowhere else.
    pub fn can_resume(&self, run: &Run) -> bool {
        if run.place.host_id != self.host || self.missing_secret_of(run).is_some() {
            return false;
        }
        let mut obstacles =
            self.obstacles(&run.actor).filter(|obstacle| !(run.limits.service && obstacle.is_a_seat()));
        if run.is_between_steps() {
            return !obstacles.any(|obstacle| obstacle.is_a_seat());
        }
        self.fleet.policies.contains_key(&run.actor)
            && obstacles.all(|obstacle| matches!(obstacle, Obstacle::Draining(_)))
    }

    /// Takes account of a claim just made.
    pub fn take_seat(&mut self, tx: &Tx, run: &Run) -> Result<()> {
        let (profile, due) = (&run.actor, run.due_at());
        self.seats.add(tx.here, &run.seat_holder(), 1);
        self.seats.next_due = self.seats.next_due.into_iter().chain(due).min();
        if self.held.iter().any(|state| state.hold_on(profile, self.whole).is_some()) {
            self.states = tx.profile_states()?;
            self.held = held_among(&self.states);
        }
        Ok(())
    }

    /// When the next hold may be probed.
    pub fn next_probe(&self) -> Option<Time> {
        self.states
            .values()
            .filter_map(|state| state.hold.as_ref())
            .map(|hold| hold.until)
            .filter(|&until| until > self.now)
            .min()
    }
}
