//! Holding profiles when they are broken or rate-limited, and probing them.

use std::collections::BTreeSet;

use super::budgets;
use crate::text::{self, excerpt};
use crate::{
    EventData, Fault, Hold, HoldCause, Name, ProfileState, Reason, Result, Run, RunId, Span, Time, Tx,
    WriteTx,
};

const FIRST_PROBE: Span = Span::seconds(1);
const LONGEST_PROBE: Span = Span::minutes(5);
/// Each probe of a tripped profile may cost a task an attempt, so they come less often.
const LONGEST_TRIP: Span = Span::hours(1);
/// No word from an agent holds a profile for longer without a probe.
const LONGEST_HOLD: Span = Span::hours(7 * 24);
/// A shell starts even when the program in its script is missing, so a start alone proves nothing.
const PROOF_OF_LIFE: Span = Span::seconds(1);
const RUNS_SEARCHED: usize = 200;

/// The standings whose holds bind `profile`.
fn holds_on(tx: &Tx, profile: &Name) -> Result<Vec<ProfileState>> {
    let mut states = match tx.fleet.pools_of(profile) {
        [] => vec![tx.profile_state(profile)?],
        _ => tx.profile_states()?.into_values().collect(),
    };
    states.retain(|state| state.hold_on(profile, tx.fleet).is_some());
    Ok(states)
}

/// The standings whose holds `run` is probing, even if the pools have changed since it began.
fn probed_by(tx: &Tx, run: &Run) -> Result<Vec<ProfileState>> {
    if !run.probing {
        return Ok(Vec::new());
    }
    let probed = |state: &ProfileState| state.hold.as_ref().is_some_and(|hold| hold.probe == Some(run.id));
    Ok(tx.profile_states()?.into_values().filter(probed).collect())
}

/// Holds the profile of `run`. Runs that fail together share one hold: only a probe extends it, or
/// word that it lasts longer.
pub(crate) fn hold_profile(
    tx: &WriteTx,
    run: &Run,
    cause: HoldCause,
    reason: &str,
    known_end: Option<Time>,
) -> Result<()> {
    set_hold(tx, run, cause, reason, known_end, None)
}

/// Holds the profile that is to blame for a worker which could not be started.
pub(crate) fn hold_broken(tx: &WriteTx, run: &Run, fault: Fault, error: &str) -> Result<()> {
    // A spent budget's hold is never replaced, so the fallback has to take this one, or it would try without a pause.
    let over_budget =
        tx.profile_state(run.own_profile())?.hold.is_some_and(|hold| hold.cause == HoldCause::Budget);
    let actor =
        if fault == Fault::Workspace && !over_budget { run.own_profile() } else { &run.actor }.clone();
    set_hold(tx, &Run { actor, ..run.clone() }, HoldCause::Broken, error, None, Some(fault))
}

/// Whether the profile of `run` has started another worker since the `probe` by the same task failed to start.
/// If so, what keeps that task from starting is its own trouble.
pub(crate) fn starts_others(tx: &Tx, run: &Run, probe: RunId) -> Result<bool> {
    let alike = |other: &Run| {
        (&other.actor, &other.stands_in_for, other.place.host_id)
            == (&run.actor, &run.stands_in_for, run.place.host_id)
    };
    if !tx.find_run(probe)?.is_some_and(|probe| alike(&probe) && probe.reason == Some(Reason::Spawn)) {
        return Ok(false);
    }
    for id in (probe.0 + 1..run.id.0).rev().take(RUNS_SEARCHED) {
        if tx.find_run(RunId(id))?.is_some_and(|other| alike(&other) && other.exit.exit_code.is_some()) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn set_hold(
    tx: &WriteTx,
    run: &Run,
    cause: HoldCause,
    reason: &str,
    known_end: Option<Time>,
    fault: Option<Fault>,
) -> Result<()> {
    let probed = probed_by(tx, run)?
        .into_iter()
        .filter(|state| state.name != run.actor && cause == HoldCause::RateLimited);
    for mut state in probed.chain([tx.profile_state(&run.actor)?]) {
        // One host's trouble goes beneath a hold that binds them all, and does not replace it.
        let binds_all = state.hold.as_ref().is_some_and(|hold| !hold.cause.is_local());
        let beneath = tx.here.filter(|_| cause.is_local() && binds_all);
        let earlier = beneath
            .map_or(state.hold.as_ref(), |here| state.local.get(&here))
            .filter(|hold| hold.cause == cause);
        let was_probe =
            |hold: &Hold| hold.probe == Some(run.id) || (beneath.is_some() && hold.until <= tx.now);
        let over_budget = cause != HoldCause::Budget
            && state.hold.as_ref().is_some_and(|hold| hold.cause == HoldCause::Budget);
        let known_end = known_end.filter(|&end| end > tx.now).map(|end| end.min(tx.now + LONGEST_HOLD));
        if over_budget || earlier.is_some_and(|hold| !was_probe(hold) && known_end <= Some(hold.until)) {
            continue;
        }
        let length = match cause {
            HoldCause::RateLimited | HoldCause::Budget => {
                known_end.map_or(run.limits.cooldown, |end| end.since(tx.now))
            }
            HoldCause::Broken | HoldCause::MissingSecret => {
                earlier.map_or(FIRST_PROBE, |hold| hold.length.doubled(1, LONGEST_PROBE))
            }
            HoldCause::Tripped | HoldCause::Unauthenticated | HoldCause::Provider => {
                earlier.map_or(run.limits.cooldown, |hold| hold.length.doubled(1, LONGEST_TRIP))
            }
        };
        let revision =
            tx.fleet.policies.get(&state.name).map(|policy| policy.revision.clone()).unwrap_or_default();
        let host =
            run.place.host_id.filter(|_| cause.is_local()).map(|_| format!("on host `{}`, ", run.place.host));
        let (reason, until, renewed) =
            (excerpt(&(host.unwrap_or_default() + reason)), tx.now + length, earlier.is_some());
        let hold = Hold { cause, reason: reason.clone(), until, length, probe: None, revision, fault };
        match beneath {
            Some(here) => drop(state.local.insert(here, hold)),
            None => state.hold = Some(hold),
        }
        tx.put_profile_state(&state)?;
        tx.emit_fleet(
            &Name::drover(),
            Some(&state.name),
            EventData::ProfileHeld { cause, reason, until, renewed },
        )?;
    }
    Ok(())
}

fn trip_after(tx: &Tx, run: &Run) -> Option<usize> {
    tx.fleet.policies.get(&run.actor)?.trip_after.map(|tasks| tasks as usize)
}

/// Counts a failure against the profile too, so that a broken one does not burn its whole backlog.
pub(crate) fn note_failure(tx: &WriteTx, run: &Run, detail: &str) -> Result<()> {
    let Some(most) = trip_after(tx, run) else { return Ok(()) };
    let mut state = tx.profile_state(&run.actor)?;
    state.failed.retain(|&task| task != run.task);
    state.failed.push(run.task);
    state.failed.drain(..state.failed.len().saturating_sub(most));
    tx.put_profile_state(&state)?;
    if state.failed.len() < most || state.hold.is_some_and(|hold| hold.cause != HoldCause::Tripped) {
        return Ok(());
    }
    let tasks = text::list(&state.failed, 10);
    hold_profile(
        tx,
        run,
        HoldCause::Tripped,
        &format!("task {tasks} failed in a row, with no result between; the last: {detail}"),
        None,
    )
}

/// A result shows that the profile works.
pub(crate) fn note_success(tx: &WriteTx, run: &Run) -> Result<()> {
    if trip_after(tx, run).is_none() {
        return Ok(());
    }
    let state = tx.profile_state(&run.actor)?;
    match state.hold.as_ref().filter(|hold| hold.cause == HoldCause::Tripped) {
        Some(_) => lift(tx, &Name::drover(), state, &format!("run {} gave a result", run.id)),
        None if state.failed.is_empty() => Ok(()),
        None => tx.put_profile_state(&ProfileState { failed: Vec::new(), ..state }),
    }
}

/// Makes `run`, which is about to be launched, the one probe of every hold on its profile. The caller stores it.
pub(crate) fn begin_probe(tx: &WriteTx, run: &mut Run) -> Result<()> {
    for mut state in holds_on(tx, &run.actor)? {
        state.hold.iter_mut().for_each(|hold| hold.probe = Some(run.id));
        run.probing = true;
        tx.put_profile_state(&state)?;
    }
    Ok(())
}

/// Lifts the holds that `run` was probing if it `passed`, and otherwise lets another run probe them.
pub(crate) fn end_probe(tx: &WriteTx, run: &Run, passed: bool) -> Result<()> {
    probed_by(tx, run)?.into_iter().try_for_each(|state| judge_probe(tx, state, run, passed))
}

fn judge_probe(tx: &WriteTx, mut state: ProfileState, run: &Run, passed: bool) -> Result<()> {
    // Only a result lifts a trip, and this run's may be yet to be checked.
    match state.hold.as_ref().is_some_and(|hold| hold.cause == HoldCause::Tripped) {
        true if run.awaits_check() => Ok(()),
        false if passed => {
            lift(tx, &Name::drover(), state, &format!("the probe, run {}, got through", run.id))
        }
        true | false => {
            state.hold.iter_mut().for_each(|hold| hold.probe = None);
            tx.put_profile_state(&state)
        }
    }
}

/// Lifts each hold that an edit, a new day or a probe that is still at work has shown to be needless.
pub fn lift_outdated_holds(tx: &WriteTx, among: Option<&BTreeSet<Name>>) -> Result<()> {
    for state in tx.profile_states_among(among)?.into_values() {
        let Some(hold) = &state.hold else { continue };
        let has_it = |fleet: &crate::Fleet| {
            fleet.policies.get(&state.name).is_some_and(|policy| policy.revision == hold.revision)
        };
        let mut others = tx.fleets.offers.iter().filter(|(host, _)| Some(**host) != tx.here);
        let changed =
            !has_it(tx.own_fleet()) && (hold.cause.is_local() || !others.any(|(_, fleet)| has_it(fleet)));
        let probe = hold.probe.map(|run| tx.find_run(run)).transpose()?;
        // Another host may have ended the probe, and cannot see this one's holds.
        if probe.as_ref().is_some_and(|probe| probe.as_ref().is_none_or(|probe| !probe.is_open())) {
            let hold = Some(Hold { probe: None, ..hold.clone() });
            tx.put_profile_state(&ProfileState { hold, ..state })?;
            continue;
        }
        let probe = probe.flatten().filter(|probe| probe_has_passed(tx, probe, hold.cause));
        match (hold.cause, probe) {
            (HoldCause::Budget, _)
                if hold.until <= tx.now || budgets::past_daily_budget(tx, &state).is_none() =>
            {
                lift(tx, &Name::drover(), state, "it has a budget to spend again")?;
            }
            (
                HoldCause::Broken | HoldCause::Tripped | HoldCause::Unauthenticated | HoldCause::Provider,
                _,
            ) if changed => {
                lift(tx, &Name::drover(), state, "the profile was changed")?;
            }
            (_, Some(probe)) => judge_probe(tx, state, &probe, true)?,
            (_, None) => {}
        }
    }
    Ok(())
}

/// Whether a probe has shown enough without ending. An agent's may work for hours.
fn probe_has_passed(tx: &Tx, probe: &Run, cause: HoldCause) -> bool {
    let age = tx.now.since(probe.started_at);
    match cause {
        HoldCause::Broken => probe.place.pid.is_some() && age >= PROOF_OF_LIFE,
        HoldCause::RateLimited | HoldCause::Unauthenticated | HoldCause::Provider => {
            probe.launches == 1
                && age >= probe.limits.cooldown
                && (probe.heartbeat_at.is_some() || !probe.usage.spent.is_nothing())
        }
        HoldCause::Tripped | HoldCause::Budget | HoldCause::MissingSecret => false,
    }
}

pub(super) fn lift(tx: &WriteTx, by: &Name, mut state: ProfileState, reason: &str) -> Result<()> {
    let Some(hold) = state.hold.take() else { return Ok(()) };
    if hold.cause == HoldCause::Tripped {
        state.failed.clear();
    } else if hold.cause == HoldCause::Budget && *by != Name::drover() {
        budgets::reset_daily_allowance(tx, &mut state);
    }
    tx.put_profile_state(&state)?;
    tx.emit_fleet(by, Some(&state.name), EventData::HoldLifted { reason: reason.into() })
}

/// Records why a profile is idle, as a code and a sentence, or with `None` that it is not.
pub fn note_idle(tx: &WriteTx, state: &ProfileState, why: Option<(String, String)>) -> Result<()> {
    let idle = why.as_ref().map(|(_, message)| excerpt(message));
    if idle == state.idle {
        return Ok(());
    }
    tx.put_profile_state(&ProfileState { idle, ..state.clone() })?;
    let Some((code, message)) = why else { return Ok(()) };
    tx.emit_fleet(&Name::drover(), Some(&state.name), EventData::Idle { code, message: excerpt(&message) })
}
