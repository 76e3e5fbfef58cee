//! The operator's pauses, of the fleet or of one worker.

use super::Actor;
use crate::hold::FleetPause;
use crate::{Answer, Name, ProfileState, Result, Tx, What};

impl Tx<'_> {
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
        for mut state in self.profile_states()?.into_values() {
            if profile.is_none_or(|profile| *profile == state.name) {
                // Other hosts' holds go too, and one event tells of them all.
                state.hold = state.hold.or(std::mem::take(&mut state.local).into_values().next());
            }
            if profile.is_none_or(|profile| state.hold_on(profile, self.fleet).is_some()) {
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
        self.put_state(&ProfileState { paused, ..state })?;
        Ok(changed)
    }
}
