//! Forgetting old history, a bounded batch at a time.

use std::collections::BTreeSet;

use super::alerts::Cursor;
use super::idempotency::IdempotencyKey;
use super::schedules::prerequisites;
use super::{log_ends, uploads};
use crate::store::{Deletion, EventQuery, Record, RecordQuery, Shelf, TaskQuery, id_key};
use crate::{
    Agent, Answer, Comment, Event, EventData, Message, Name, Question, Result, RunId, Task, TaskId, Time, Tx,
    Unread, WriteTx,
};

/// How many rows one transaction looks at.
const BATCH: usize = 200;

/// What to forget.
#[derive(Debug, Clone)]
pub struct Purge {
    pub by: Name,
    /// Only what was over by this time.
    pub before: Time,
    /// Tasks that stay whatever their age.
    pub spared: BTreeSet<TaskId>,
}

/// How far a purge has got. Keys come after what they answer for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PurgeCursor {
    Tasks(TaskId),
    Messages(String),
    Keys(String),
    Events(u64),
    Finished,
}

impl PurgeCursor {
    pub const START: Self = Self::Tasks(TaskId(0));
}

/// What one batch forgets.
#[derive(Debug, Clone, Default)]
pub struct Purged {
    pub tasks: Vec<TaskId>,
    pub runs: Vec<RunId>,
    /// Tasks that are old enough, and are still needed.
    pub spared: usize,
    pub messages: usize,
    /// Those that are about no task.
    pub events: Vec<u64>,
    /// The messages and the idempotency keys, by shelf and key.
    records: Vec<(Shelf, String)>,
}

/// Forgets one batch, and says where the next begins.
pub fn purge(tx: &WriteTx, purge: &Purge, from: &PurgeCursor) -> Result<(Purged, PurgeCursor)> {
    let (purged, next) = preview(tx, purge, from)?;
    if !purged.tasks.is_empty() {
        // First, so that the newest event is never among those that go.
        tx.emit_fleet(&purge.by, None, EventData::Forgotten { tasks: purged.tasks.clone() })?;
        purged.tasks.iter().try_for_each(|&task| forget(tx, task))?;
        for agent in tx.agents()? {
            if agent.last_run.is_some_and(|run| purged.runs.contains(&run)) {
                tx.put(&Agent { last_run: None, ..agent })?;
            }
        }
    }
    purged.records.iter().try_for_each(|(shelf, key)| tx.store.put_record(*shelf, key, None))?;
    purged.events.iter().try_for_each(|&seq| tx.store.delete(Deletion::Event(seq)))?;
    Ok((purged, next))
}

/// What `purge` would return.
pub fn preview(tx: &Tx, purge: &Purge, from: &PurgeCursor) -> Result<(Purged, PurgeCursor)> {
    let mut purged = Purged::default();
    let next = match from {
        PurgeCursor::Tasks(after) => old_tasks(tx, purge, *after, &mut purged)?,
        PurgeCursor::Messages(after) => old_messages(tx, purge, after, &mut purged)?,
        PurgeCursor::Keys(after) => old_keys(tx, purge, after, &mut purged)?,
        PurgeCursor::Events(after) => old_events(tx, purge, *after, &mut purged)?,
        PurgeCursor::Finished => PurgeCursor::Finished,
    };
    Ok((purged, next))
}

/// The first task that comes after `task` and is not finished.
pub fn unfinished_dependent(tx: &Tx, task: TaskId) -> Result<Option<TaskId>> {
    Ok(tx.dependents(task)?.into_iter().find(|(_, state)| !state.is_final()).map(|(id, _)| id))
}

/// Whether there was such a run, and it has been forgotten.
pub fn run_is_forgotten(tx: &Tx, run: RunId) -> Result<bool> {
    Ok(run < tx.next_run_id()? && tx.find_run(run)?.is_none())
}

/// No later run than this has been forgotten.
pub fn newest_forgotten_run(tx: &Tx) -> Result<RunId> {
    tx.counter("run").map(RunId)
}

/// Whether there was such a task, and it has been forgotten.
pub fn task_is_forgotten(tx: &Tx, task: TaskId) -> Result<bool> {
    Ok(tx.find_task(task)?.is_none() && task < tx.next_task_id()?)
}

/// Records that a workspace of `task` is gone.
pub fn record_removal(tx: &WriteTx, by: &Name, task: TaskId, workspace: &str) -> Result<()> {
    // An event of a task that is forgotten would never be deleted.
    let task = (!task_is_forgotten(tx, task)?).then_some(task);
    tx.emit(Event { task, ..tx.event(by, EventData::WorkspaceRemoved { workspace: workspace.to_owned() }) })
}

fn old_tasks(tx: &Tx, purge: &Purge, after: TaskId, purged: &mut Purged) -> Result<PurgeCursor> {
    let tasks = tx.tasks(&TaskQuery::Page { after, limit: BATCH })?;
    let receivers: Vec<Cursor> = tx.records(RecordQuery::All)?;
    for task in tasks.iter().filter(|task| task.finished_at.is_some_and(|at| at <= purge.before)) {
        if purge.spared.contains(&task.id)
            || unfinished_dependent(tx, task.id)?.is_some()
            || prerequisites::schedule_after(tx, task.id)?.is_some()
            || has_alerts_to_send(tx, task.id, &receivers)?
        {
            purged.spared += 1;
            continue;
        }
        let runs = tx.runs_of(task.id)?;
        purged.runs.extend(runs.iter().map(|run| run.id));
        purged.tasks.push(task.id);
    }
    // Ids follow the order of publication, so the recent history is never read.
    let old = |task: &Task| task.spec.created_at <= purge.before;
    Ok(match tasks.last().filter(|_| tasks.iter().any(old)) {
        Some(last) => PurgeCursor::Tasks(last.id),
        None => PurgeCursor::Messages(String::new()),
    })
}

fn has_alerts_to_send(tx: &Tx, task: TaskId, receivers: &[Cursor]) -> Result<bool> {
    let mut query = EventQuery { after: 0, task: Some(task), limit: BATCH };
    let mut more = !receivers.is_empty();
    while more {
        let events = tx.events(&query)?;
        if events.iter().any(|event| receivers.iter().any(|receiver| receiver.awaits(event))) {
            return Ok(true);
        }
        (query.after, more) = (events.last().map_or(0, |last| last.seq), events.len() == BATCH);
    }
    Ok(false)
}

fn forget(tx: &WriteTx, task: TaskId) -> Result<()> {
    tx.comments(task)?.iter().try_for_each(|comment| tx.remove(comment))?;
    tx.questions(task)?.iter().try_for_each(|question| tx.remove(question))?;
    tx.effects(task)?.iter().try_for_each(|effect| tx.remove(effect))?;
    tx.pull_request(task)?.iter().try_for_each(|pull| tx.remove(pull))?;
    for run in tx.runs_of(task)? {
        super::tallies::forget(tx, run.id)?;
        if tx.here.is_some() {
            log_ends::drop_log_end(tx, run.id)?;
            uploads::delete_all_of(tx, &run)?;
        }
    }
    tx.store.delete(Deletion::Task(task))
}

fn old_messages(tx: &Tx, purge: &Purge, after: &str, purged: &mut Purged) -> Result<PurgeCursor> {
    let messages = tx.records::<Message>(RecordQuery::Page { after, limit: BATCH })?;
    let old = |message: &&Message| message.sent_at <= purge.before;
    for message in messages.iter().filter(old) {
        if !is_in_an_inbox(tx, message)? {
            purged.messages += 1;
            purged.records.push((Shelf::Message, message.key()));
        }
    }
    Ok(match messages.last().filter(|_| messages.iter().any(|message| old(&message))) {
        Some(last) => PurgeCursor::Messages(last.key()),
        None => PurgeCursor::Keys(String::new()),
    })
}

fn is_in_an_inbox(tx: &Tx, message: &Message) -> Result<bool> {
    for reader in message.to.iter().chain([&message.from]) {
        if tx.record::<Unread>(&Unread::key_of(message.id, reader))?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A key lasts as long as anything that its answer names, so a repeat never doubles what still exists.
fn old_keys(tx: &Tx, purge: &Purge, after: &str, purged: &mut Purged) -> Result<PurgeCursor> {
    let keys = tx.records::<IdempotencyKey>(RecordQuery::Page { after, limit: BATCH })?;
    for key in keys.iter().filter(|key| key.at <= purge.before) {
        if !still_has(tx, &key.answer)? {
            purged.records.push((Shelf::Key, key.key()));
        }
    }
    Ok(keys.last().map_or(PurgeCursor::Events(0), |last| PurgeCursor::Keys(last.key())))
}

fn still_has(tx: &Tx, answer: &Answer) -> Result<bool> {
    Ok(match answer {
        Answer::Task(_) | Answer::Tasks(_) | Answer::Decided { .. } => {
            for &id in answer.tasks().iter().rev() {
                if tx.find_task(id)?.is_some() {
                    return Ok(true);
                }
            }
            false
        }
        Answer::Run(id) => tx.find_run(*id)?.is_some(),
        Answer::Comment(id) => tx.record::<Comment>(&id_key(id.0))?.is_some(),
        Answer::Question(id) => tx.record::<Question>(&id_key(id.0))?.is_some(),
        Answer::Message(id) => tx.record::<Message>(&id_key(id.0))?.is_some(),
        Answer::Agent(_) | Answer::Effect(_) | Answer::Fleet | Answer::Nothing => false,
    })
}

/// A task's events go with it. The newest of all stays, since the next number follows from it.
fn old_events(tx: &Tx, purge: &Purge, after: u64, purged: &mut Purged) -> Result<PurgeCursor> {
    let (events, newest) = (tx.events(&EventQuery { after, task: None, limit: BATCH })?, tx.last_seq()?);
    let receivers: Vec<Cursor> = tx.records(RecordQuery::All)?;
    for event in events.iter().filter(|event| !receivers.iter().any(|receiver| receiver.awaits(event))) {
        if event.task.is_none() && event.at < purge.before && event.seq != newest {
            purged.events.push(event.seq);
        }
    }
    let last = events.last().filter(|_| events.iter().any(|event| event.at < purge.before));
    Ok(last.map_or(PurgeCursor::Finished, |last| PurgeCursor::Events(last.seq)))
}
