//! What a new slot would overlap, and cancelling that to make room for it.

use std::collections::BTreeSet;

use super::skips;
use crate::rules::runs::ending;
use crate::rules::tasks::settle::settle;
use crate::rules::tasks::turns::{self, ScheduledTask};
use crate::schedule::{Schedule, SkipReason, SlotRange};
use crate::store::RecordQuery;
use crate::{Name, Reason, Result, Task, TaskId, TaskState, Time, Verdict, WriteTx, text};

/// Those that have the turn and are using it.
pub(super) fn slots_at_work(tx: &WriteTx, schedule: &Schedule) -> Result<Vec<Time>> {
    let at_work = at_work(tx, &schedule.name, usize::MAX)?;
    let slots: BTreeSet<Time> = at_work.into_iter().filter_map(|task| Some(task.spec.slot?.at)).collect();
    Ok(schedule.turn.iter().copied().filter(|slot| slots.contains(slot)).collect())
}

/// What a new slot would overlap, in words.
pub(super) fn overlap_of(tx: &WriteTx, schedule: &Schedule) -> Result<Option<String>> {
    let waiting = schedule.waiting.len();
    Ok(match first_at_work(tx, &schedule.name)? {
        Some(task) => Some(format!("task {}, of an earlier slot, is still {}", task.id, task.state)),
        None => (waiting > 0).then(|| format!("it has {} waiting", text::count(waiting, "earlier slot"))),
    })
}

pub(super) fn first_at_work(tx: &WriteTx, schedule: &Name) -> Result<Option<Task>> {
    Ok(at_work(tx, schedule, 1)?.pop())
}

/// Up to `most` of the schedule's tasks that can advance without a person.
fn at_work(tx: &WriteTx, schedule: &Name, most: usize) -> Result<Vec<Task>> {
    let (mut found, mut stuck) = (Vec::new(), BTreeSet::new());
    for scheduled in tx.records::<ScheduledTask>(RecordQuery::Group(schedule.as_str()))? {
        match tx.find_task(scheduled.task)? {
            Some(task) if turns::advances(tx, &task, &stuck)? => found.push(task),
            // An answer sets it going again without a change of state.
            Some(task) if task.state == TaskState::Running => {}
            Some(_) | None => {
                stuck.insert(scheduled.task);
                tx.remove(&scheduled)?;
            }
        }
        if found.len() == most {
            break;
        }
    }
    Ok(found)
}

/// Drops the slots that wait, and cancels the tasks that are at work with the rest of their graph.
pub(super) fn cancel_for_new_slot(tx: &WriteTx, schedule: &mut Schedule, slot: Time) -> Result<()> {
    let (by, reason) = (Name::drover(), format!("the slot of {slot} replaces it"));
    let waiting = SlotRange::of(&std::mem::take(&mut schedule.waiting));
    skips::skip(tx, schedule, waiting, SkipReason::Replaced, &reason)?;
    let mut frontier: Vec<TaskId> =
        at_work(tx, &schedule.name, usize::MAX)?.iter().map(|task| task.id).collect();
    let mut to_cancel = BTreeSet::new();
    // All are marked before any is settled, so that none is blocked on its way to being cancelled.
    while let Some(id) = frontier.pop() {
        let mut task = tx.task(id)?;
        let its_own = task.spec.slot.as_ref().is_some_and(|slot| slot.schedule == schedule.name);
        if its_own && task.verdict.is_none() && !task.has_all_results() {
            ending::interrupt(tx, &by, &mut task, Reason::Cancel, &reason)?;
            task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: Some(reason.clone()) });
            tx.store.put_task(&task)?;
            frontier.extend(tx.dependents(id)?.into_iter().map(|(id, _)| id));
            to_cancel.insert(id);
        }
    }
    to_cancel.into_iter().try_for_each(|id| settle(tx, &by, &mut tx.task(id)?))
}
