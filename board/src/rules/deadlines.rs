//! What time alone changes, and moving deadlines along with a clock that has stepped.

use serde::{Deserialize, Serialize};

use super::runs::{ending, questions};
use super::schedules::slots;
use super::tasks::settle::settle;
use super::{locks, messages};
use crate::store::{RecordQuery, RunQuery, Shelf, TaskQuery};
use crate::{HostId, Name, Result, Span, Time, WriteTx, record};

/// The last step of a shared board's clock that the deadlines were moved by.
#[derive(Serialize, Deserialize)]
pub struct ClockStep {
    millis: i64,
    seen_by: Vec<HostId>,
}

impl ClockStep {
    pub const KEY: &str = "clock";
}

record!(ClockStep, Shelf::Fleet, key: |_| Self::KEY.into());

/// Moves the ends of backoffs, holds and agents' leases along with a clock that stepped by `millis`, so that
/// they last as long as they were meant to. Start times are dates, and stay.
pub fn follow_clock_step(tx: &WriteTx, millis: i64) -> Result<()> {
    if let Some(here) = tx.here
        && !is_first_to_follow(tx, here, millis)?
    {
        return Ok(());
    }
    // One that was set after the step has moved already, so none may gain more than its length.
    let moved = |until: Time, length| Time(until.0.saturating_add(millis)).min(tx.now + length);
    for mut task in tx.tasks(&TaskQuery::Due(Time(i64::MAX)))? {
        if let Some(backoff) = &mut task.backoff {
            backoff.until = moved(backoff.until, backoff.length);
            tx.store.put_task(&task)?;
        }
    }
    for mut run in tx.runs(&RunQuery::Open)?.into_iter().filter(|run| run.pulled) {
        run.lease_expires_at = moved(run.lease_expires_at, run.limits.lease);
        run.stopwatch.follow_clock_step(millis, tx.now);
        tx.store.put_run(&run)?;
    }
    for mut state in tx.profile_states()?.into_values() {
        if state.hold.is_some() || !state.local.is_empty() {
            for hold in state.hold.iter_mut().chain(state.local.values_mut()) {
                hold.until = moved(hold.until, hold.length);
            }
            tx.put_profile_state(&state)?;
        }
    }
    slots::shift_intervals(tx, millis)
}

/// Every host sees a step of a shared board's clock, and only one may move the deadlines.
/// Hosts' leases never move: one that a latecomer shortened could be taken from a host that is at work.
fn is_first_to_follow(tx: &WriteTx, here: HostId, millis: i64) -> Result<bool> {
    let same = |step: &ClockStep| step.millis.abs_diff(millis) < 2000 && !step.seen_by.contains(&here);
    let mut step =
        tx.record(ClockStep::KEY)?.filter(same).unwrap_or(ClockStep { millis, seen_by: Vec::new() });
    step.seen_by.push(here);
    tx.put(&step).map(|()| step.seen_by.len() == 1)
}

/// No heartbeat gets through while a write has the lock. So if the lock has been taken for the time `taken` since `from`, no
/// lease that was good then runs out until as much time again has passed, for the commit and the queue behind it.
pub(crate) fn spare_leases(tx: &WriteTx, from: Time, taken: Span) -> Result<()> {
    if taken < Span::seconds(1) {
        return Ok(());
    }
    let until = from + taken + taken;
    let is_at_risk = |run: &crate::Run| run.lease_end().is_some_and(|end| from < end && end < until);
    for mut run in tx.runs(&RunQuery::Open)?.into_iter().filter(is_at_risk) {
        run.lease_expires_at = until;
        tx.store.put_run(&run)?;
    }
    Ok(())
}

/// Records everything that has fallen due and needs no daemon. Returns whether anything had.
pub fn catch_up(tx: &WriteTx) -> Result<bool> {
    if !tx.has_overdue_work()? || tx.environment.clock_has_jumped() {
        return Ok(false);
    }
    questions::expire_questions(tx)?;
    messages::expire_messages(tx)?;
    locks::forget_freed_locks(tx)?;
    tx.runs(&RunQuery::Lapsed(tx.now))?.iter_mut().try_for_each(|run| ending::expire_pulled_run(tx, run))?;
    locks::repost(tx, RecordQuery::Due(tx.now))?;
    for mut task in tx.tasks(&TaskQuery::Due(tx.now))? {
        // With no daemon, this may be noticed long after it happened.
        let freed_at =
            task.spec.not_before.filter(|_| task.early).max(task.backoff.map(|backoff| backoff.until));
        task.early = task.early && task.spec.not_before > Some(tx.now);
        task.backoff = task.backoff.filter(|backoff| backoff.until > tx.now);
        task.update_wait_start(freed_at.unwrap_or(tx.now));
        settle(tx, &Name::drover(), &mut task)?;
    }
    Ok(true)
}
