//! The operator's pauses, of the fleet or of one worker.

use super::holds;
use crate::rules::actors::Actor;
use crate::rules::agents;
use crate::{Answer, EventData, FleetPause, Name, ProfileState, Result, WriteTx};

pub fn pause(tx: &WriteTx, actor: &Actor, profile: Option<&Name>) -> Result<Answer> {
    let by = actor.operator("pause")?;
    if set_paused(tx, profile, true)? {
        tx.emit_fleet(&by, profile, EventData::Paused { profile: profile.cloned() })?;
    }
    Ok(Answer::Fleet)
}

/// With no profile, this only ends the fleet's pause. Lifting a hold can let a profile spend another day's budget, so
/// that takes its name.
pub fn resume(tx: &WriteTx, actor: &Actor, profile: Option<&Name>) -> Result<Answer> {
    let by = actor.operator("resume")?;
    if set_paused(tx, profile, false)? {
        tx.emit_fleet(&by, profile, EventData::Resumed { profile: profile.cloned() })?;
    }
    let Some(profile) = profile else { return Ok(Answer::Fleet) };
    for mut state in tx.profile_states()?.into_values() {
        if *profile == state.name {
            // Other hosts' holds go too, and one event tells of them all.
            state.hold = state.hold.or(std::mem::take(&mut state.local).into_values().next());
        }
        if state.hold_on(profile, tx.fleet).is_some() {
            holds::lift(tx, &by, state, "the profile was resumed")?;
        }
    }
    Ok(Answer::Fleet)
}

/// Returns whether that changed anything.
fn set_paused(tx: &WriteTx, profile: Option<&Name>, paused: bool) -> Result<bool> {
    let Some(name) = profile else {
        let (was, pause) = (tx.fleet_paused()?, FleetPause { since: tx.now });
        match (was, paused) {
            (false, true) => tx.put(&pause)?,
            (true, false) => tx.remove(&pause)?,
            (true, true) | (false, false) => {}
        }
        return Ok(was != paused);
    };
    let state = tx.profile_state(name)?;
    if !state.paused {
        agents::require_worker(tx, name)?;
    }
    let changed = state.paused != paused;
    tx.put_profile_state(&ProfileState { paused, ..state })?;
    Ok(changed)
}
