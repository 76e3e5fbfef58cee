//! Moving deadlines along with a clock that has stepped.

use serde::{Deserialize, Serialize};

use crate::store::{Record, RunQuery, Shelf, TaskQuery};
use crate::{HostId, Result, Time, Tx};

/// The last step of a shared board's clock that the deadlines were moved by.
#[derive(Serialize, Deserialize)]
pub struct ClockStep {
    millis: i64,
    seen_by: Vec<HostId>,
}

impl ClockStep {
    pub const KEY: &str = "clock";
}

impl Record for ClockStep {
    const SHELF: Shelf = Shelf::Fleet;

    fn key(&self) -> String {
        Self::KEY.into()
    }
}

impl Tx<'_> {
    /// Moves the ends of backoffs, holds and agents' leases along with a clock that stepped by `millis`, so that
    /// they last as long as they were meant to. Start times are dates, and stay.
    pub fn follow_clock_step(&self, millis: i64) -> Result<()> {
        if let Some(here) = self.here
            && !self.is_first_to_follow(here, millis)?
        {
            return Ok(());
        }
        // One that was set after the step has moved already, so none may gain more than its length.
        let moved = |until: Time, length| Time(until.0.saturating_add(millis)).min(self.now + length);
        for mut task in self.store.tasks(&TaskQuery::Due(Time(i64::MAX)))? {
            if let Some(backoff) = &mut task.backoff {
                backoff.until = moved(backoff.until, backoff.length);
                self.store.put_task(&task)?;
            }
        }
        for mut run in self.store.runs(&RunQuery::Open)?.into_iter().filter(|run| run.pulled) {
            run.lease_expires_at = moved(run.lease_expires_at, run.limits.lease);
            run.stopwatch.follow_clock_step(millis, self.now);
            self.store.put_run(&run)?;
        }
        for mut state in self.profile_states()?.into_values() {
            if state.hold.is_some() || !state.local.is_empty() {
                for hold in state.hold.iter_mut().chain(state.local.values_mut()) {
                    hold.until = moved(hold.until, hold.length);
                }
                self.put_state(&state)?;
            }
        }
        self.shift_intervals(millis)
    }

    /// Every host sees a step of a shared board's clock, and only one may move the deadlines.
    /// Hosts' leases never move: one that a latecomer shortened could be taken from a host that is at work.
    fn is_first_to_follow(&self, here: HostId, millis: i64) -> Result<bool> {
        let same = |step: &ClockStep| step.millis.abs_diff(millis) < 2000 && !step.seen_by.contains(&here);
        let mut step =
            self.record(ClockStep::KEY)?.filter(same).unwrap_or(ClockStep { millis, seen_by: Vec::new() });
        step.seen_by.push(here);
        self.put(&step).map(|()| step.seen_by.len() == 1)
    }
}
