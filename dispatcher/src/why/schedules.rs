//! Why a schedule has not published its tasks, or keeps one from starting.

use board::schedule::SkipReason;
use board::view::schedules::{self, ScheduleState, ScheduleView};
use board::{Remedy, Result, Slot, Task, Tx, advice, text};

use super::{Cause, WhyCode};

/// How many reasons are given. Failures come first.
const NAMED: usize = 10;

pub(super) fn causes(tx: &Tx) -> Result<Vec<Cause>> {
    let mut causes: Vec<Cause> = schedules::noteworthy_schedules(tx)?.iter().flat_map(of_one).collect();
    causes.sort_by_key(|cause| cause.code != WhyCode::ScheduleFailing);
    if let Some(next) = causes.get(NAMED) {
        let rest = next.code.because(format!("and {} more about schedules", causes.len() - NAMED));
        causes.splice(NAMED.., [rest.fix(Remedy::ListSchedules)]);
    }
    Ok(causes)
}

/// That `other`, a task of another slot of the same schedule, is at work.
pub(super) fn slot_at_work(other: Task) -> Option<Cause> {
    let (Slot { schedule, at }, id, state) = (other.spec.slot?, other.id, other.state);
    let message = format!(
        "schedule `{schedule}` runs one slot at a time, and that of {at} is at work: task {id} is {state}"
    );
    Some(
        WhyCode::SlotAtWork
            .because(message)
            .fix(advice!("wait; `{}` says how far that has got", Remedy::Why { task: Some(id.0) })),
    )
}

fn of_one(schedule: &ScheduleView) -> Vec<Cause> {
    let ScheduleView { name, queued, .. } = schedule;
    let trigger = advice!("`{}` publishes it now", Remedy::TriggerSchedule { schedule: name.to_string() });
    let failing = schedule.error.as_ref().map(|error| {
        WhyCode::ScheduleFailing.because(format!("schedule `{name}` cannot publish: {error}")).fix(advice!(
            "mend that, and its next slot fires; or `{}`",
            Remedy::RemoveSchedule { schedule: name.to_string() }
        ))
    });
    let paused = (schedule.state == ScheduleState::Paused).then(|| {
        WhyCode::SchedulePaused
            .because(format!("schedule `{name}` is paused"))
            .fix(Remedy::ResumeSchedule { schedule: name.to_string() })
    });
    let waiting = queued.first().map(|first| {
        let slots = text::count(queued.len(), "slot");
        let (until, fix) = match paused {
            Some(_) => ("it to be resumed", Remedy::ResumeSchedule { schedule: name.to_string() }),
            None => ("earlier tasks to end", Remedy::ListScheduledTasks { schedule: name.to_string() }),
        };
        WhyCode::SlotQueued
            .because(format!("schedule `{name}` has {slots} waiting for {until}, from {first}"))
            .fix(fix)
    });
    let skipped = schedule.last_skip.as_ref().map(|skip| {
        let in_all = (schedule.skipped > skip.slots.count).then(|| format!(" ({} in all)", schedule.skipped));
        let told = failing.is_some() && skip.reason == SkipReason::Failed;
        let detail = if told { String::new() } else { format!(": {}", skip.detail) };
        let cause = WhyCode::SlotSkipped.because(format!(
            "schedule `{name}` skipped {}{}{detail}",
            skip.slots,
            in_all.unwrap_or_default()
        ));
        match skip.reason {
            SkipReason::Overlap | SkipReason::QueueFull | SkipReason::Replaced => cause.fix(advice!(
                "`{}` shows what takes longer than a slot",
                Remedy::ListScheduledTasks { schedule: name.to_string() }
            )),
            SkipReason::Missed | SkipReason::Paused | SkipReason::Removed | SkipReason::Failed => {
                cause.fix(trigger)
            }
        }
    });
    [failing, paused, waiting, skipped].into_iter().flatten().collect()
}
