//! What a worker says about its run.

use super::closing;
use super::ending::{self, End};
use crate::rules::actors::{self, Actor};
use crate::rules::{input, locks, uploads};
use crate::store::Renewal;
use crate::text::excerpt;
use crate::{
    Answer, Caller, Code, Event, EventData, File, Reason, Remedy, Result, Run, Submission, Tx, WriteTx,
    advice, limits,
};

const NOTES_AS_EVENTS: u32 = 1000;

pub fn heartbeat(tx: &WriteTx, actor: &mut Actor, note: Option<&str>) -> Result<Answer> {
    let run = actor.run("heartbeat")?;
    if let Some(what) = note_heartbeat(tx, run, note)? {
        tx.emit_run(&run.actor, run, what)?;
    }
    tx.store.put_run(run)?;
    Ok(Answer::Run(run.id))
}

/// Only a new note is an event, and only a run's first ones, so heartbeats do not make the board grow.
fn note_heartbeat(tx: &Tx, run: &mut Run, note: Option<&str>) -> Result<Option<EventData>> {
    run.heartbeat_at = Some(tx.now);
    let note = input::optional(tx, limits::NOTE, note)?;
    let Some(note) = note.filter(|note| run.note.as_ref() != Some(note)) else { return Ok(None) };
    let what = (run.notes < NOTES_AS_EVENTS).then(|| EventData::Heartbeat { note: Some(excerpt(&note)) });
    (run.note, run.notes) = (Some(note), run.notes.saturating_add(1));
    Ok(what)
}

/// What a heartbeat would store, if that depends on nothing but its run and changes nothing else: the
/// run as it is and as it would be, and any event. An agent's would also change the agent and its locks.
pub fn plan_heartbeat(
    tx: &Tx,
    caller: &Caller,
    note: Option<&str>,
) -> Result<Option<(Run, Run, Option<Event>)>> {
    let was = actors::run_of(tx, caller)?;
    if was.pulled || !was.state.is_live() || tx.has_overdue_work()? {
        return Ok(None);
    }
    let mut run = was.clone();
    run.renew(tx.now);
    let what = note_heartbeat(tx, &mut run, note)?;
    let event = what.map(|what| tx.run_event(&run.actor, &run, what));
    Ok(Some((was, run, event)))
}

/// All that a planned heartbeat changes, if that is the lease.
pub fn as_renewal(was: &Run, run: &Run) -> Option<Renewal> {
    let (from, to) = (was.lease_expires_at, run.lease_expires_at);
    (was.is_due_by_its_lease() && was.note == run.note && to >= from).then_some(Renewal {
        run: run.id,
        from,
        to,
    })
}

pub fn submit(
    tx: &WriteTx,
    actor: &mut Actor,
    result: &Submission,
    changed: Option<&[File]>,
) -> Result<Answer> {
    let run = actor.run("submit")?;
    if run.is_review() {
        return Code::NotAllowed.fail(advice!(
            "run {} is a review, which hands in no result; end it with `{}` or `{}` (kanban_approve, kanban_reject)",
            run.id, Remedy::Approve { task: None }, Remedy::Reject { task: None }
        ));
    }
    uploads::attach(tx, run.id, &result.artifacts)?;
    end_own(tx, actor, "submit", End::Submitted(input::storable_result(tx, result)?), changed)
}

pub fn release(tx: &WriteTx, actor: &mut Actor, reason: &str, changed: Option<&[File]>) -> Result<Answer> {
    end_own(
        tx,
        actor,
        "release",
        End::Without(Reason::Worker, input::required(tx, limits::NOTE, "reason", reason)?),
        changed,
    )
}

pub fn fail(tx: &WriteTx, actor: &mut Actor, reason: &str, changed: Option<&[File]>) -> Result<Answer> {
    let reason = input::required(tx, limits::NOTE, "reason", reason)?;
    end_own(tx, actor, "fail", End::Without(Reason::GaveUp, reason), changed)
}

pub fn end_own(
    tx: &WriteTx,
    actor: &mut Actor,
    command: &str,
    end: End,
    changed: Option<&[File]>,
) -> Result<Answer> {
    let run = actor.run(command)?;
    let (by, mut task) = (run.actor.clone(), tx.task(run.task)?);
    locks::note_changes(tx, run, &task, changed)?;
    ending::mark_ended(tx, &by, run, &mut task, end)?;
    closing::store_and_settle(tx, &by, run, &mut task)?;
    Ok(Answer::Run(run.id))
}
