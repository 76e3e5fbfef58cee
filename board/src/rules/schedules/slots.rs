//! Firing slots, which only a daemon's tick does: each one is published, skipped or put to wait.

use serde::{Deserialize, Serialize};

use super::{overlap, skips};
use crate::rules::actors::Actor;
use crate::rules::tasks::publish;
use crate::schedule::{
    Cadence, CalendarRetry, CatchUp, DueSlots, FiredSlot, MOST_WAITING, Overlap, Plan, Schedule, Skip,
    SkipReason, SlotRange, UnreadableSchedule, unreadable,
};
use crate::store::{Record, RecordQuery, Shelf, decode};
use crate::{
    Class, Code, Error, EventData, Name, Result, Slot, Span, Task, TaskId, Time, Tx, WriteTx, record, text,
};

/// A slot that is met later than this was missed, as by a machine that slept.
const GRACE: Span = Span::minutes(1);
/// How often a calendar that cannot be read is tried again.
const RETRY: Span = Span::minutes(1);
const SKIP_IS_NEWS_FOR: Span = Span::hours(24);
/// The work of one tick, in tasks published. What is left waits for the next, which follows at once.
const BUDGET: u64 = 128;
/// Counting this many slots costs about as much as publishing a task.
const SLOTS_PER_TASK: u64 = 100;

/// When the daemon started. It is kept only until the slots from before then have been dealt with.
#[derive(Serialize, Deserialize)]
pub struct Downtime {
    ended_at: Time,
}

record!(Downtime, Shelf::Downtime, key: |_| String::new());

/// Tells a schedule's own fault, which must stop nothing else, from the board's, which fails the tick.
pub(super) fn own_fault<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.code.class() == Class::Failed => Err(error),
        outcome => Ok(outcome),
    }
}

/// Deals with the slots that have come, and returns when there will be more to do. `restarted`
/// says that no daemon was watching until now.
pub fn fire_slots(tx: &WriteTx, restarted: bool) -> Result<Option<Time>> {
    let mut soonest = tx.store.soonest(Shelf::Schedule)?;
    if soonest.as_ref().is_none_or(|(_, due)| *due > tx.now) {
        return Ok(soonest.map(|(_, due)| due));
    }
    let downtime = if restarted { Some(Downtime { ended_at: tx.now }) } else { tx.record("")? };
    let in_time = (tx.now - GRACE).max(downtime.as_ref().map_or(Time(0), |downtime| downtime.ended_at));
    let mut spent = 0;
    while let Some((key, due)) = soonest.as_ref().filter(|(_, due)| *due <= tx.now && spent < BUDGET) {
        let doc = tx.document(Shelf::Schedule, key)?.unwrap_or_default();
        spent += match decode::<Schedule>(&doc).ok().filter(|schedule| schedule.key() == *key) {
            Some(schedule) => advance(tx, schedule, in_time)?,
            None => mark_unreadable(tx, key, *due, doc).map(|()| 1)?,
        };
        soonest = tx.store.soonest(Shelf::Schedule)?;
    }
    let next = soonest.map(|(_, due)| due);
    match downtime {
        Some(downtime) if next.is_some_and(|due| due < downtime.ended_at) => tx.put(&downtime)?,
        Some(downtime) => tx.remove(&downtime)?,
        None => {}
    }
    Ok(next)
}

fn mark_unreadable(tx: &WriteTx, key: &str, due: Time, found: String) -> Result<()> {
    let Ok(name) = key.parse::<Name>() else { return tx.store.put_record(Shelf::Schedule, key, None) };
    tx.put(&UnreadableSchedule { name: name.clone(), found })?;
    let slots = SlotRange { first: due, last: due, count: 1, at_least: false };
    let skip = Skip { slots, reason: SkipReason::Failed, detail: unreadable(key).text };
    tx.emit_fleet(&Name::drover(), None, EventData::SlotSkipped { schedule: name, skip, repeated: false })
}

/// Returns what it cost. A slot before `in_time` was missed.
fn advance(tx: &WriteTx, mut schedule: Schedule, in_time: Time) -> Result<u64> {
    let (skipped, mut cost) = (schedule.skipped, 1);
    if !schedule.paused {
        // The turn of a slot that waits comes before a new slot is judged, unless that would cancel it at once.
        let superseded =
            schedule.overlap == Overlap::Replace && schedule.next_at.is_some_and(|next| next <= tx.now);
        if !superseded
            && !schedule.waiting.is_empty()
            && overlap::first_at_work(tx, &schedule.name)?.is_none()
        {
            let slot = schedule.waiting.remove(0);
            cost += fire_or_skip(tx, &mut schedule, slot)?;
        }
        cost += apply_catch_up(tx, &mut schedule, in_time)?;
    }
    schedule.nudged = !schedule.waiting.is_empty() && overlap::first_at_work(tx, &schedule.name)?.is_none();
    tx.put(&schedule)?;
    Ok(cost + (schedule.skipped - skipped) / SLOTS_PER_TASK)
}

/// Applies the catch-up policy to the slots that have come, and the overlap policy to what is left.
fn apply_catch_up(tx: &WriteTx, schedule: &mut Schedule, in_time: Time) -> Result<u64> {
    let keep = if schedule.catch_up == CatchUp::All { MOST_WAITING } else { 1 };
    let Some(DueSlots { older, newest, .. }) = take_due_slots(tx, schedule, keep)? else { return Ok(0) };
    let Some(&latest) = newest.last() else { return Ok(0) };
    let (missed, detail) = match schedule.catch_up {
        CatchUp::None if latest < in_time => (SlotRange::joined(older, &newest), "none is caught up".into()),
        CatchUp::None => (older, "none is caught up".into()),
        CatchUp::Latest => (older, "only the latest is caught up".into()),
        CatchUp::All => (older, format!("only the latest {MOST_WAITING} are caught up")),
    };
    skips::skip(
        tx,
        schedule,
        missed,
        SkipReason::Missed,
        &format!("no daemon was there in time, and {detail}"),
    )?;
    match schedule.catch_up {
        CatchUp::None if latest < in_time => Ok(0),
        // They take turns whatever the overlap policy, which would otherwise leave only one of them.
        CatchUp::All if latest < in_time || newest.len() > 1 => {
            skips::queue_slots(tx, &Name::drover(), schedule, &newest).map(|()| 0)
        }
        CatchUp::None | CatchUp::Latest | CatchUp::All => apply_overlap(tx, schedule, latest),
    }
}

fn apply_overlap(tx: &WriteTx, schedule: &mut Schedule, slot: Time) -> Result<u64> {
    let Some(obstacle) = overlap::overlap_of(tx, schedule)? else { return fire_or_skip(tx, schedule, slot) };
    match schedule.overlap {
        Overlap::Skip => skips::skip(tx, schedule, SlotRange::of(&[slot]), SkipReason::Overlap, &obstacle)?,
        Overlap::Queue => skips::queue_slots(tx, &Name::drover(), schedule, &[slot])?,
        Overlap::Replace => {
            // Nothing is cancelled for a slot that could not take its place.
            match own_fault(stored_plan(tx, &schedule.name).and_then(|plan| dry_run_plan(tx, &plan)))? {
                Err(error) => skips::fail_slot(tx, schedule, slot, &error)?,
                Ok(_) => {
                    overlap::cancel_for_new_slot(tx, schedule, slot)?;
                    if overlap::overlap_of(tx, schedule)?.is_none() {
                        return fire_or_skip(tx, schedule, slot);
                    }
                    skips::queue_slots(tx, &Name::drover(), schedule, &[slot])?;
                }
            }
            return Ok(schedule.tasks as u64);
        }
    }
    Ok(0)
}

/// Moves the schedule past the slots that have come, and returns them.
pub(super) fn take_due_slots(tx: &WriteTx, schedule: &mut Schedule, keep: usize) -> Result<Option<DueSlots>> {
    let due = schedule.next_at.or(schedule.stall.map(|stall| stall.retry_at));
    let Some(due) = due.filter(|&due| due <= tx.now) else { return Ok(None) };
    let calendar = match schedule.cadence.calendar() {
        Ok(calendar) => calendar,
        Err(error) => {
            if let Some(slot) = schedule.next_at.take() {
                skips::fail_slot(tx, schedule, slot, &error)?;
            }
            let after = schedule.stall.map_or(due, |stall| stall.after);
            schedule.stall = Some(CalendarRetry { after, retry_at: tx.now + RETRY });
            return Ok(None);
        }
    };
    if let Some(stall) = schedule.stall.take() {
        (schedule.next_at, schedule.error) = (calendar.after(stall.after), None);
    }
    let passed = schedule.next_at.map(|first| calendar.passed(first, tx.now, keep));
    schedule.next_at = passed.as_ref().and_then(|passed| passed.next);
    Ok(passed)
}

fn fire_or_skip(tx: &WriteTx, schedule: &mut Schedule, slot: Time) -> Result<u64> {
    if let Err(error) = own_fault(fire(tx, &Name::drover(), schedule, slot))? {
        skips::fail_slot(tx, schedule, slot, &error)?;
    }
    Ok(schedule.tasks as u64)
}

/// Publishes all of a slot's tasks, or none.
pub(super) fn fire(tx: &WriteTx, by: &Name, schedule: &mut Schedule, at: Time) -> Result<Vec<TaskId>> {
    let plan = stored_plan(tx, &schedule.name)?;
    let beside = overlap::slots_at_work(tx, schedule)?;
    let tasks = tx.in_savepoint(true, || publish_plan(tx, &plan, at))?;
    let &first_task = tasks.first().ok_or_else(no_tasks)?;
    schedule.turn = [beside, vec![at]].concat();
    schedule.earlier.splice(..0, schedule.last.replace(FiredSlot { at, first_task, tasks: None }));
    // Showing a slot's outcome means reading its tasks, so fewer are kept of a large graph.
    schedule.earlier.truncate((crate::limits::TASKS_PER_SLOT.most / schedule.tasks.max(1)).clamp(1, 10) - 1);
    if schedule.stall.is_none() {
        schedule.error = None;
        schedule.announced.retain(|&(reason, _)| reason != SkipReason::Failed);
    }
    schedule.recent_skip.take_if(|(_, when)| tx.now.since(*when) >= SKIP_IS_NEWS_FOR);
    let schedule = schedule.name.clone();
    tx.emit_fleet(by, None, EventData::SlotFired { schedule, slot: at, tasks: tasks.clone() })?;
    Ok(tasks)
}

/// Publishes a plan and takes it back, so that it meets every check that a slot will. Returns its first task.
pub(super) fn dry_run_plan(tx: &WriteTx, plan: &Plan) -> Result<Task> {
    tx.in_savepoint(false, || tx.task(*publish_plan(tx, plan, tx.now)?.first().ok_or_else(no_tasks)?))
}

fn publish_plan(tx: &WriteTx, plan: &Plan, at: Time) -> Result<Vec<TaskId>> {
    let slot = Slot { schedule: plan.name.clone(), at };
    let answer = publish::publish_for(
        tx,
        &mut Actor::Operator,
        &plan.drafts,
        plan.origin.as_ref(),
        Some((&slot, plan)),
    )?;
    Ok(answer.tasks().to_vec())
}

/// A schedule's plan, with each row named for its errors.
pub(crate) fn stored_plan(tx: &Tx, name: &Name) -> Result<Plan> {
    let doc = tx.document(Shelf::Plan, name.as_str())?.unwrap_or_default();
    let mut plan: Plan = decode(&doc).map_err(|_| Code::WrongState.error(unreadable(name.as_str())))?;
    for draft in &mut plan.drafts {
        draft.place = draft.name.as_ref().map(|name| format!("row {}", text::quote(name)));
    }
    Ok(plan)
}

/// An interval is a duration, so it moves with a clock that stepped. A cron slot is a date, and stays.
pub(crate) fn shift_intervals(tx: &WriteTx, millis: i64) -> Result<()> {
    for doc in tx.documents(Shelf::Schedule, RecordQuery::All)? {
        if let Ok(mut schedule) = decode::<Schedule>(&doc)
            && let (Cadence::Every(interval), Some(next)) = (&schedule.cadence, &mut schedule.next_at)
        {
            *next = Time(next.0.saturating_add(millis)).min(tx.now + *interval);
            tx.put(&schedule)?;
        }
    }
    Ok(())
}

fn no_tasks() -> Error {
    Code::InvalidInput.error("a schedule needs at least one task")
}
