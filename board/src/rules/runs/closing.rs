//! Storing a run with its task, and letting go of the task once nothing of the run is left.

use super::delivery;
use crate::rules::locks;
use crate::rules::tasks::settle::settle;
use crate::{EventData, Name, Result, Run, Seat, Task, WriteTx};

/// Stores a run and its task. If nothing of the run is left, it lets go of the task.
pub fn store_and_settle(tx: &WriteTx, by: &Name, run: &mut Run, task: &mut Task) -> Result<()> {
    store_run(tx, run, task)?;
    settle(tx, by, task)
}

pub(crate) fn store_run(tx: &WriteTx, run: &mut Run, task: &mut Task) -> Result<()> {
    if run.seat == Seat::Free {
        run.teardown.stop_at = None;
        run.seat = if run.awaits_check() { Seat::Parked } else { Seat::Free };
    }
    if !run.is_open() {
        let was_open = task.open.contains(&run.id);
        task.open.retain(|&open| open != run.id);
        task.claims.retain(|(claim, _)| *claim != run.id || run.has_result());
        task.review.run.take_if(|reviewer| *reviewer == run.id);
        if was_open && run.has_result() {
            delivery::deliver(tx, run, task)?;
        }
        if !run.is_review() && delivery::is_bound_to_land(run, task) {
            locks::keep_locks(tx, run, task)?;
        } else if !run.is_review() {
            locks::free_locks(tx, run, task)?;
        }
    }
    tx.store.put_run(run)
}

/// An ownerless task belongs to its earliest live claimant. If that run ends with no result, it passes on.
pub(super) fn pass_ownership(tx: &WriteTx, ended: &Run, task: &mut Task) -> Result<()> {
    if task.claimant != Some(ended.id) || ended.has_result() {
        return Ok(());
    }
    let others = task
        .open
        .iter()
        .filter(|&&run| run != ended.id)
        .map(|&run| tx.run(run))
        .collect::<Result<Vec<_>>>()?;
    let next_owner = others.into_iter().find(|run| run.state.is_live());
    task.claimant = next_owner.as_ref().map(|run| run.id);
    match next_owner {
        Some(next_owner) if task.owner.is_none() => tx.emit_task(
            &Name::drover(),
            task,
            EventData::OwnerChanged { from: ended.actor.clone(), to: next_owner.actor },
        ),
        Some(_) | None => Ok(()),
    }
}
