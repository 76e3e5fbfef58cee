//! Firing slots, which only a daemon's tick does: each one is published, skipped or put to wait.

use serde::{Deserialize, Serialize};

use super::Actor;
use crate::schedule::{Cadence, CatchUp, Fired, MOST_WAITING, Overlap, Passed, Plan, Schedule, Skip};
use crate::schedule::{SkipReason, Slot, Stall, Stretch, Wreck, unreadable};
use crate::store::{Record, RecordQuery, Shelf, decode};
use crate::text::excerpt;
use crate::{Class, Code, Error, Name, Result, Span, Task, TaskId, Time, Tx, What, text};

/// A slot that is met later than this was missed, as by a machine that slept.
const GRACE: Span = Span::minutes(1);
/// How long a reason for skipping is not sent again. Well under a day, so each skip of a nightly job is sent.
const QUIET_FOR: Span = Span::hours(12);
/// How often a calendar that cannot be read is tried again.
const RETRY: Span = Span::minutes(1);
const SKIP_IS_NEWS_FOR: Span = Span::hours(24);
/// The work of one tick, in tasks published. What is left waits for the next, which follows at once.
const BUDGET: u64 = 128;
/// Counting this many slots costs about as much as publishing a task.
const SLOTS_PER_TASK: u64 = 100;

/// When the daemon started. It is kept only until the slots from before then have been dealt with.
#[derive(Serialize, Deserialize)]
pub struct Outage {
    ended_at: Time,
}

impl Record for Outage {
    const SHELF: Shelf = Shelf::Outage;

    fn key(&self) -> String {
        String::new()
    }
}

/// Tells a schedule's own fault, which must stop nothing else, from the board's, which fails the tick.
pub(super) fn own_fault<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.code.class() == Class::Failed => Err(error),
        outcome => Ok(outcome),
    }
}

impl Tx<'_> {
    /// Deals with the slots that have come, and returns when there will be more to do. `restarted`
    /// says that no daemon was watching until now.
    pub fn fire_slots(&self, restarted: bool) -> Result<Option<Time>> {
        let mut soonest = self.store.soonest(Shelf::Schedule)?;
        if soonest.as_ref().is_none_or(|(_, due)| *due > self.now) {
            return Ok(soonest.map(|(_, due)| due));
        }
        let outage = if restarted { Some(Outage { ended_at: self.now }) } else { self.record("")? };
        let in_time = (self.now - GRACE).max(outage.as_ref().map_or(Time(0), |outage| outage.ended_at));
        let mut spent = 0;
        while let Some((key, due)) = soonest.as_ref().filter(|(_, due)| *due <= self.now && spent < BUDGET) {
            let doc = self.store.records(Shelf::Schedule, RecordQuery::Key(key))?.pop().unwrap_or_default();
            spent += match decode::<Schedule>(&doc).ok().filter(|schedule| schedule.key() == *key) {
                Some(schedule) => self.attend_to(schedule, in_time)?,
                None => self.set_aside(key, *due, doc).map(|()| 1)?,
            };
            soonest = self.store.soonest(Shelf::Schedule)?;
        }
        let next = soonest.map(|(_, due)| due);
        match outage {
            Some(outage) if next.is_some_and(|due| due < outage.ended_at) => self.put(&outage)?,
            Some(outage) => self.remove(&outage)?,
            None => {}
        }
        Ok(next)
    }

    fn set_aside(&self, key: &str, due: Time, found: String) -> Result<()> {
        let Ok(name) = key.parse::<Name>() else { return self.store.put_record(Shelf::Schedule, key, None) };
        self.put(&Wreck { name: name.clone(), found })?;
        let slots = Stretch { first: due, last: due, count: 1, at_least: false };
        let skip = Skip { slots, reason: SkipReason::Failed, detail: unreadable(key) };
        self.tell_fleet(&Name::drover(), None, What::SlotSkipped { schedule: name, skip, repeated: false })
    }

    /// Returns what it cost. A slot before `in_time` was missed.
    fn attend_to(&self, mut schedule: Schedule, in_time: Time) -> Result<u64> {
        let (skipped, mut cost) = (schedule.skipped, 1);
        if !schedule.paused {
            // The turn of a slot that waits comes before a new slot is judged, unless that would cancel it at once.
            let superseded =
                schedule.overlap == Overlap::Replace && schedule.next_at.is_some_and(|next| next <= self.now);
            if !superseded && !schedule.waiting.is_empty() && self.first_at_work(&schedule.name)?.is_none() {
                let slot = schedule.waiting.remove(0);
                cost += self.fire_or_skip(&mut schedule, slot)?;
            }
            cost += self.meet_slots(&mut schedule, in_time)?;
        }
        schedule.nudged = !schedule.waiting.is_empty() && self.first_at_work(&schedule.name)?.is_none();
        self.put(&schedule)?;
        Ok(cost + (schedule.skipped - skipped) / SLOTS_PER_TASK)
    }

    /// Applies the catch-up policy to the slots that have come, and the overlap policy to what is left.
    fn meet_slots(&self, schedule: &mut Schedule, in_time: Time) -> Result<u64> {
        let keep = if schedule.catch_up == CatchUp::All { MOST_WAITING } else { 1 };
        let Some(Passed { older, newest, .. }) = self.take_passed(schedule, keep)? else { return Ok(0) };
        let Some(&latest) = newest.last() else { return Ok(0) };
        let (missed, detail) = match schedule.catch_up {
            CatchUp::None if latest < in_time => {
                (Stretch::joined(older, &newest), "none is caught up".into())
            }
            CatchUp::None => (older, "none is caught up".into()),
            CatchUp::Latest => (older, "only the latest is caught up".into()),
            CatchUp::All => (older, format!("only the latest {MOST_WAITING} are caught up")),
        };
        self.skip(
            schedule,
            missed,
            SkipReason::Missed,
            &format!("no daemon was there in time, and {detail}"),
        )?;
        match schedule.catch_up {
            CatchUp::None if latest < in_time => Ok(0),
            // They take turns whatever the overlap policy, which would otherwise leave only one of them.
            CatchUp::All if latest < in_time || newest.len() > 1 => {
                self.put_to_wait(&Name::drover(), schedule, &newest).map(|()| 0)
            }
            CatchUp::None | CatchUp::Latest | CatchUp::All => self.offer(schedule, latest),
        }
    }

    fn offer(&self, schedule: &mut Schedule, slot: Time) -> Result<u64> {
        let Some(obstacle) = self.overlap_of(schedule)? else { return self.fire_or_skip(schedule, slot) };
        match schedule.overlap {
            Overlap::Skip => self.skip(schedule, Stretch::of(&[slot]), SkipReason::Overlap, &obstacle)?,
            Overlap::Queue => self.put_to_wait(&Name::drover(), schedule, &[slot])?,
            Overlap::Replace => {
                // Nothing is cancelled for a slot that could not take its place.
                match own_fault(self.stored_plan(&schedule.name).and_then(|plan| self.rehearse(&plan)))? {
                    Err(error) => self.fail_slot(schedule, slot, &error)?,
                    Ok(_) => {
                        self.make_way(schedule, slot)?;
                        if self.overlap_of(schedule)?.is_none() {
                            return self.fire_or_skip(schedule, slot);
                        }
                        self.put_to_wait(&Name::drover(), schedule, &[slot])?;
                    }
                }
                return Ok(schedule.tasks as u64);
            }
        }
        Ok(0)
    }

    /// Moves the schedule past the slots that have come, and returns them.
    pub(super) fn take_passed(&self, schedule: &mut Schedule, keep: usize) -> Result<Option<Passed>> {
        let due = schedule.next_at.or(schedule.stall.map(|stall| stall.retry_at));
        let Some(due) = due.filter(|&due| due <= self.now) else { return Ok(None) };
        let calendar = match schedule.cadence.calendar() {
            Ok(calendar) => calendar,
            Err(error) => {
                if let Some(slot) = schedule.next_at.take() {
                    self.fail_slot(schedule, slot, &error)?;
                }
                let after = schedule.stall.map_or(due, |stall| stall.after);
                schedule.stall = Some(Stall { after, retry_at: self.now + RETRY });
                return Ok(None);
            }
        };
        if let Some(stall) = schedule.stall.take() {
            (schedule.next_at, schedule.error) = (calendar.after(stall.after), None);
        }
        let passed = schedule.next_at.map(|first| calendar.passed(first, self.now, keep));
        schedule.next_at = passed.as_ref().and_then(|passed| passed.next);
        Ok(passed)
    }

    fn fire_or_skip(&self, schedule: &mut Schedule, slot: Time) -> Result<u64> {
        if let Err(error) = own_fault(self.fire(&Name::drover(), schedule, slot))? {
            self.fail_slot(schedule, slot, &error)?;
        }
        Ok(schedule.tasks as u64)
    }

    fn fail_slot(&self, schedule: &mut Schedule, slot: Time, error: &Error) -> Result<()> {
        schedule.error = Some(excerpt(&error.message));
        self.skip(schedule, Stretch::of(&[slot]), SkipReason::Failed, &error.message)
    }

    /// Publishes all of a slot's tasks, or none.
    pub(super) fn fire(&self, by: &Name, schedule: &mut Schedule, at: Time) -> Result<Vec<TaskId>> {
        let plan = self.stored_plan(&schedule.name)?;
        let beside = self.slots_at_work(schedule)?;
        let tasks = self.tentatively(true, || self.publish_plan(&plan, at))?;
        let &first_task = tasks.first().ok_or_else(no_tasks)?;
        schedule.turn = [beside, vec![at]].concat();
        schedule.earlier.splice(..0, schedule.last.replace(Fired { at, first_task }));
        // Showing a slot's outcome means reading its tasks, so fewer are kept of a large graph.
        schedule
            .earlier
            .truncate((crate::limits::TASKS_PER_SLOT.most / schedule.tasks.max(1)).clamp(1, 10) - 1);
        if schedule.stall.is_none() {
            schedule.error = None;
            schedule.announced.retain(|&(reason, _)| reason != SkipReason::Failed);
        }
        schedule.recent_skip.take_if(|(_, when)| self.now.since(*when) >= SKIP_IS_NEWS_FOR);
        let schedule = schedule.name.clone();
        self.tell_fleet(by, None, What::SlotFired { schedule, slot: at, tasks: tasks.clone() })?;
        Ok(tasks)
    }

    /// Publishes a plan and takes it back, so that it meets every check that a slot will. Returns its first task.
    pub(super) fn rehearse(&self, plan: &Plan) -> Result<Task> {
        self.tentatively(false, || {
            self.task(*self.publish_plan(plan, self.now)?.first().ok_or_else(no_tasks)?)
        })
    }

    fn publish_plan(&self, plan: &Plan, at: Time) -> Result<Vec<TaskId>> {
        let slot = Slot { schedule: plan.name.clone(), at };
        let answer =
            self.publish_for(&mut Actor::Operator, &plan.drafts, plan.origin.as_ref(), Some((&slot, plan)))?;
        Ok(answer.tasks().to_vec())
    }

    /// A schedule's plan, with each row named for its errors.
    pub(super) fn stored_plan(&self, name: &Name) -> Result<Plan> {
        let doc = self.store.records(Shelf::Plan, RecordQuery::Key(name.as_str()))?.pop().unwrap_or_default();
        let mut plan: Plan = decode(&doc).map_err(|_| Code::WrongState.error(unreadable(name.as_str())))?;
        for draft in &mut plan.drafts {
            draft.place = draft.name.as_ref().map(|name| format!("row {}", text::quote(name)));
        }
        Ok(plan)
    }

    /// Undoes what `change` wrote if it fails, or if it is not to be kept. The transaction goes on.
    fn tentatively<T>(&self, keep: bool, change: impl FnOnce() -> Result<T>) -> Result<T> {
        self.store.begin_part()?;
        let outcome = own_fault(change())?;
        self.store.end_part(keep && outcome.is_ok())?;
        outcome
    }

    pub(super) fn put_to_wait(&self, by: &Name, schedule: &mut Schedule, slots: &[Time]) -> Result<()> {
        if let Some(slots) = Stretch::of(slots) {
            self.tell_fleet(by, None, What::SlotQueued { schedule: schedule.name.clone(), slots })?;
        }
        schedule.waiting.extend(slots);
        let excess = schedule.waiting.len().saturating_sub(MOST_WAITING);
        let oldest: Vec<Time> = schedule.waiting.drain(..excess).collect();
        let detail = format!("only the latest {MOST_WAITING} slots may wait for their turn");
        self.skip(schedule, Stretch::of(&oldest), SkipReason::QueueFull, &detail)
    }

    pub(super) fn skip(
        &self,
        schedule: &mut Schedule,
        slots: Option<Stretch>,
        reason: SkipReason,
        detail: &str,
    ) -> Result<()> {
        let Some(slots) = slots else { return Ok(()) };
        let skip = Skip { slots, reason, detail: excerpt(detail) };
        schedule.skipped += slots.count;
        schedule.recent_skip = Some((skip.clone(), self.now));
        schedule.announced.retain(|&(_, when)| when <= self.now && self.now.since(when) < QUIET_FOR);
        let repeated = schedule.announced.iter().any(|&(told, _)| told == reason);
        if !repeated {
            schedule.announced.push((reason, self.now));
        }
        self.tell_fleet(
            &Name::drover(),
            None,
            What::SlotSkipped { schedule: schedule.name.clone(), skip, repeated },
        )
    }

    /// An interval is a duration, so it moves with a clock that stepped. A cron slot is a date, and stays.
    pub(super) fn shift_intervals(&self, millis: i64) -> Result<()> {
        for doc in self.store.records(Shelf::Schedule, RecordQuery::All)? {
            if let Ok(mut schedule) = decode::<Schedule>(&doc)
                && let (Cadence::Every(interval), Some(next)) = (&schedule.cadence, &mut schedule.next_at)
            {
                *next = Time(next.0.saturating_add(millis)).min(self.now + *interval);
                self.put(&schedule)?;
            }
        }
        Ok(())
    }
}

fn no_tasks() -> Error {
    Code::InvalidInput.error("a schedule needs at least one task")
}
