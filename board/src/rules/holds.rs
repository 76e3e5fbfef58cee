//! Pausing profiles, holding them when they are broken or rate-limited, and probing them.

use std::collections::BTreeMap;

use super::{Actor, excerpt};
use crate::hold::FleetPause;
use crate::{Answer, Hold, HoldCause, Name, ProfileState, Result, Run, Span, Tx, What};

const FIRST_PROBE: Span = Span::seconds(1);
const LONGEST_PROBE: Span = Span::minutes(5);
/// A shell starts even when the program in its script is missing, so a start alone proves nothing.
const PROOF_OF_LIFE: Span = Span::seconds(1);

impl Tx<'_> {
    /// The standing of every profile to which something has happened.
    pub fn profile_states(&self) -> Result<BTreeMap<Name, ProfileState>> {
        self.records_by(|state: &ProfileState| state.name.clone())
    }

    pub fn profile_state(&self, name: &Name) -> Result<ProfileState> {
        Ok(self.record(name.as_str())?.unwrap_or_else(|| ProfileState::new(name.clone())))
    }

    pub fn fleet_paused(&self) -> Result<bool> {
        Ok(self.record::<FleetPause>(FleetPause::KEY)?.is_some())
    }

    pub(super) fn pause(&self, actor: &Actor, profile: Option<&Name>) -> Result<Answer> {
        let by = actor.operator("pause")?;
        if self.set_paused(profile, true)? {
            self.tell_fleet(&by, profile, What::Paused { profile: profile.cloned() })?;
        }
        Ok(Answer::Fleet)
    }

    /// With no profile, this lifts the fleet's pause and every hold. A profile that was paused by
    /// name stays paused.
    pub(super) fn resume(&self, actor: &Actor, profile: Option<&Name>) -> Result<Answer> {
        let by = actor.operator("resume")?;
        if self.set_paused(profile, false)? {
            self.tell_fleet(&by, profile, What::Resumed { profile: profile.cloned() })?;
        }
        for state in self.profile_states()?.into_values() {
            if profile.is_none_or(|profile| *profile == state.name) {
                self.lift(&by, state, "the profile was resumed")?;
            }
        }
        Ok(Answer::Fleet)
    }

    /// Returns whether that changed anything.
    fn set_paused(&self, profile: Option<&Name>, paused: bool) -> Result<bool> {
        let Some(name) = profile else {
            let (was, pause) = (self.fleet_paused()?, FleetPause { since: self.now });
            match (was, paused) {
                (false, true) => self.put(&pause)?,
                (true, false) => self.remove(&pause)?,
                (true, true) | (false, false) => {}
            }
            return Ok(was != paused);
        };
        let state = self.profile_state(name)?;
        if !state.paused {
            self.require_worker(name)?;
        }
        let changed = state.paused != paused;
        self.put(&ProfileState { paused, ..state })?;
        Ok(changed)
    }

    /// Holds the profile of `run`. Runs that fail together share one hold: only a probe extends it.
    pub(super) fn hold(&self, run: &Run, cause: HoldCause, reason: &str) -> Result<()> {
        let mut state = self.profile_state(&run.actor)?;
        let earlier = state.hold.as_ref().filter(|hold| hold.cause == cause);
        if earlier.is_some_and(|hold| hold.probe != Some(run.id)) {
            return Ok(());
        }
        let length = match cause {
            HoldCause::RateLimited => run.limits.cooldown,
            HoldCause::Broken => earlier.map_or(FIRST_PROBE, |hold| hold.length.doubled(1, LONGEST_PROBE)),
        };
        let revision =
            self.fleet.policies.get(&run.actor).map(|policy| policy.revision.clone()).unwrap_or_default();
        let (reason, until) = (excerpt(reason), self.now + length);
        state.hold = Some(Hold { cause, reason: reason.clone(), until, length, probe: None, revision });
        self.put(&state)?;
        self.tell_fleet(&Name::drover(), Some(&run.actor), What::ProfileHeld { cause, reason, until })
    }

    /// If the profile of `run`, just claimed, is held, makes that run its one probe.
    pub(super) fn begin_probe(&self, run: &Run) -> Result<()> {
        let mut state = self.profile_state(&run.actor)?;
        let Some(hold) = &mut state.hold else { return Ok(()) };
        hold.probe = Some(run.id);
        self.put(&state)
    }

    /// If `run` was a probe, lifts the hold if the run `passed`, and otherwise lets another probe.
    pub(super) fn end_probe(&self, run: &Run, passed: bool) -> Result<()> {
        let mut state = self.profile_state(&run.actor)?;
        let Some(hold) = state.hold.as_mut().filter(|hold| hold.probe == Some(run.id)) else { return Ok(()) };
        if passed {
            return self.lift(&Name::drover(), state, &format!("the probe, run {}, got through", run.id));
        }
        hold.probe = None;
        self.put(&state)
    }

    /// Lifts the hold on each broken profile that has been changed since, or whose probe is running.
    pub fn lift_outdated_holds(&self) -> Result<()> {
        for state in self.profile_states()?.into_values() {
            let Some(hold) = state.hold.as_ref().filter(|hold| hold.cause == HoldCause::Broken) else {
                continue;
            };
            if self.fleet.policies.get(&state.name).map(|policy| &policy.revision) != Some(&hold.revision) {
                self.lift(&Name::drover(), state, "the profile was changed")?;
            } else if let Some(probe) = hold.probe.map(|run| self.run(run)).transpose()?
                && probe.pid.is_some()
                && self.now.since(probe.started_at) >= PROOF_OF_LIFE
            {
                self.end_probe(&probe, true)?;
            }
        }
        Ok(())
    }

    fn lift(&self, by: &Name, mut state: ProfileState, reason: &str) -> Result<()> {
        if state.hold.take().is_none() {
            return Ok(());
        }
        self.put(&state)?;
        self.tell_fleet(by, Some(&state.name), What::HoldLifted { reason: reason.into() })
    }

    /// Records why a profile is idle, as a code and a sentence, or with `None` that it is not.
    pub fn note_idle(&self, state: &ProfileState, why: Option<(String, String)>) -> Result<()> {
        let idle = why.as_ref().map(|(_, message)| excerpt(message));
        if idle == state.idle {
            return Ok(());
        }
        self.put(&ProfileState { idle, ..state.clone() })?;
        let Some((code, message)) = why else { return Ok(()) };
        self.tell_fleet(&Name::drover(), Some(&state.name), What::Idle { code, message: excerpt(&message) })
    }
}
