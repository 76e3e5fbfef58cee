//! Slots that publish nothing, or nothing yet: those that are skipped, and those that wait.

use crate::schedule::{MOST_WAITING, Schedule, Skip, SkipReason, SlotRange};
use crate::text::excerpt;
use crate::{Error, EventData, Name, Result, Span, Time, WriteTx};

/// How long a reason for skipping is not sent again. Well under a day, so each skip of a nightly job is sent.
const QUIET_FOR: Span = Span::hours(12);

pub(super) fn skip(
    tx: &WriteTx,
    schedule: &mut Schedule,
    slots: Option<SlotRange>,
    reason: SkipReason,
    detail: &str,
) -> Result<()> {
    let Some(slots) = slots else { return Ok(()) };
    let skip = Skip { slots, reason, detail: excerpt(detail) };
    schedule.skipped += slots.count;
    schedule.recent_skip = Some((skip.clone(), tx.now));
    schedule.announced.retain(|&(_, when)| when <= tx.now && tx.now.since(when) < QUIET_FOR);
    let repeated = schedule.announced.iter().any(|&(told, _)| told == reason);
    if !repeated {
        schedule.announced.push((reason, tx.now));
    }
    tx.emit_fleet(
        &Name::drover(),
        None,
        EventData::SlotSkipped { schedule: schedule.name.clone(), skip, repeated },
    )
}

pub(super) fn fail_slot(tx: &WriteTx, schedule: &mut Schedule, slot: Time, error: &Error) -> Result<()> {
    schedule.error = Some(excerpt(&error.message));
    skip(tx, schedule, SlotRange::of(&[slot]), SkipReason::Failed, &error.message)
}

pub(super) fn queue_slots(tx: &WriteTx, by: &Name, schedule: &mut Schedule, slots: &[Time]) -> Result<()> {
    if let Some(slots) = SlotRange::of(slots) {
        tx.emit_fleet(by, None, EventData::SlotQueued { schedule: schedule.name.clone(), slots })?;
    }
    schedule.waiting.extend(slots);
    let excess = schedule.waiting.len().saturating_sub(MOST_WAITING);
    let oldest: Vec<Time> = schedule.waiting.drain(..excess).collect();
    let detail = format!("only the latest {MOST_WAITING} slots may wait for their turn");
    skip(tx, schedule, SlotRange::of(&oldest), SkipReason::QueueFull, &detail)
}
