//! Whether a profile can take a task now, and if not, what stands in the way.

use std::collections::BTreeMap;

use board::store::Seats;
use board::{Fleet, Hold, Name, ProfileState, Result, Run, Time, Tx};

/// One thing that keeps a profile from taking a task.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Obstacle<'a> {
    FleetPaused,
    Paused,
    Held(&'a Hold),
    /// All of its own seats are taken.
    Full(u32),
    /// All of the fleet's seats are taken.
    MaxWorkers(u32),
}

/// The fleet's pauses, holds and seats at one instant.
pub(crate) struct Capacity<'a> {
    pub fleet: &'a Fleet,
    pub paused: bool,
    pub states: BTreeMap<Name, ProfileState>,
    pub seats: Seats,
    now: Time,
}

impl<'a> Capacity<'a> {
    pub fn read(tx: &Tx<'a>) -> Result<Self> {
        Ok(Self {
            fleet: tx.fleet,
            paused: tx.fleet_paused()?,
            states: tx.profile_states()?,
            seats: tx.seats()?,
            now: tx.now,
        })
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
        let state = self.states.get(profile);
        let hold = state
            .and_then(|state| state.hold.as_ref())
            .filter(|hold| hold.until > self.now || hold.probe.is_some());
        let concurrency = self.fleet.policies.get(profile).map_or(u32::MAX, |policy| policy.concurrency);
        [
            self.paused.then_some(Obstacle::FleetPaused),
            state.is_some_and(|state| state.paused).then_some(Obstacle::Paused),
            hold.map(Obstacle::Held),
            (self.seats.of(profile) >= concurrency).then_some(Obstacle::Full(concurrency)),
            (self.seats.total() >= self.fleet.max_workers)
                .then_some(Obstacle::MaxWorkers(self.fleet.max_workers)),
        ]
        .into_iter()
        .flatten()
    }

    /// The least busy of `takers` that has nothing in its way.
    pub fn choose<'n>(&self, takers: &[&'n Name]) -> Option<&'n Name> {
        takers
            .iter()
            .copied()
            .filter(|name| self.obstacles(name).next().is_none())
            .min_by_key(|name| self.seats.of(name))
    }

    /// Whether a parked run's profile is still there, with nothing in its way.
    pub fn can_resume(&self, run: &Run) -> bool {
        self.fleet.policies.contains_key(&run.actor) && self.obstacles(&run.actor).next().is_none()
    }

    /// Takes account of a claim just made.
    pub fn take_seat(&mut self, tx: &Tx<'_>, profile: &Name, due: Option<Time>) -> Result<()> {
        *self.seats.taken.entry(profile.clone()).or_default() += 1;
        self.seats.next_due = self.seats.next_due.into_iter().chain(due).min();
        if let Some(state) = self.states.get_mut(profile).filter(|state| state.hold.is_some()) {
            *state = tx.profile_state(profile)?;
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
