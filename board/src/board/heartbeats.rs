//! The heartbeats of supervised runs on a shared board. They are most of a large fleet's writes, so they are worked out
//! without the writers' lock, and only a new note needs it at all.

use super::Board;
use crate::rules::runs::worker;
use crate::store::Prefetch;
use crate::{Caller, Class, Event, Result, Run, RunId, Tx};

/// A heartbeat that is yet to be stored.
pub struct PlannedHeartbeat<T> {
    was: Run,
    /// As it will then be.
    pub run: Run,
    event: Option<Event>,
    /// What its planner saw of the board.
    pub seen: T,
}

impl Board {
    /// Each heartbeat is given as its caller and its note. One that has no plan must be made the usual way.
    pub fn plan_heartbeats<T>(
        &mut self,
        beats: &[(&Caller, Option<&str>)],
        look: impl Fn(&Tx, &Run) -> Result<T>,
    ) -> Result<Vec<Option<PlannedHeartbeat<T>>>> {
        let run_of = |caller: &Caller| if let Caller::Run(token) = caller { token.run() } else { None };
        let runs: Vec<RunId> = beats.iter().filter_map(|(caller, _)| run_of(caller)).collect();
        self.store.prefetch(Prefetch { runs: &runs, ..Prefetch::default() });
        self.read(|tx| {
            let plan =
                |&(caller, note): &(&Caller, Option<&str>)| match worker::plan_heartbeat(tx, caller, note) {
                    Ok(Some((was, run, event))) => {
                        Ok(Some(PlannedHeartbeat { seen: look(tx, &run)?, was, run, event }))
                    }
                    Err(error) if error.code.class() == Class::Failed => Err(error),
                    Ok(None) | Err(_) => Ok(None),
                };
            beats.iter().map(plan).collect()
        })
    }

    /// Stores, all at once, those that only renew a lease. Says of each whether it is now stored.
    pub fn store_renewals<T>(&mut self, plans: &[PlannedHeartbeat<T>]) -> Result<Vec<bool>> {
        let each: Vec<_> = plans.iter().map(|plan| worker::as_renewal(&plan.was, &plan.run)).collect();
        let renewals: Vec<_> = each.iter().flatten().copied().collect();
        let renewed =
            if renewals.is_empty() { Vec::new() } else { self.store.renew_without_lock(&renewals)? };
        Ok(each.iter().map(|renewal| renewal.is_some_and(|it| renewed.contains(&it.run))).collect())
    }

    /// Stores any other, with the lock for one round trip. Returns false if its run has changed, or the lock is busy.
    pub fn store_heartbeat<T>(&mut self, plan: &PlannedHeartbeat<T>) -> Result<bool> {
        self.store.swap_run(&plan.was, &plan.run, plan.event.as_ref())
    }

    /// Returns false if it must be made the usual way.
    pub(super) fn heartbeat_without_lock(&mut self, caller: &Caller, note: Option<&str>) -> Result<bool> {
        let Some(plan) = self.plan_heartbeats(&[(caller, note)], |_, _| Ok(()))?.pop().flatten() else {
            return Ok(false);
        };
        Ok(self.store_renewals(std::slice::from_ref(&plan))? == [true] || self.store_heartbeat(&plan)?)
    }
}
