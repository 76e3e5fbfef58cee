//! Recording what the merge queue does. It works from an earlier look at the board, so each rule first makes sure that the
//! task is still queued with the same commit.

use super::queues::{self, Entry};
use crate::rules::locks;
use crate::rules::reviews::returns::{self, Decider};
use crate::rules::tasks::settle::{set_block, settle};
use crate::rules::tasks::waiting_lists;
use crate::text::excerpt;
use crate::{
    Arrival, BlockCause, EventData, Finding, Intent, Judgement, Landed, Landing, MergeQueue, Name, Result,
    Stall, StallCause, Task, TaskId, TaskState, Tx, Verdict, WriteTx,
};

/// The task `id`, if it waits in its queue with `commit`.
fn still_queued(tx: &Tx, id: TaskId, commit: &str) -> Result<Option<Task>> {
    let is_as_it_was =
        |landing: &Landing| landing.queued.is_some() && landing.commit == commit && !landing.moving;
    Ok(tx.find_task(id)?.filter(|task| task.landing.as_ref().is_some_and(is_as_it_was)))
}

/// The task of `entry`, if it waits in its queue just as it did. An edit may have changed its check.
pub fn unchanged(tx: &Tx, entry: &Entry) -> Result<Option<Task>> {
    Ok(still_queued(tx, entry.task.id, &entry.landing.commit)?.filter(|task| task.spec == entry.task.spec))
}

/// The first of the `carried` tasks that has been cancelled since its commits were taken.
pub fn cancelled_among(tx: &Tx, carried: &[(TaskId, String)]) -> Result<Option<TaskId>> {
    for (id, _) in carried {
        if tx.find_task(*id)?.is_some_and(|task| matches!(task.verdict, Some(Verdict::Cancelled { .. }))) {
            return Ok(Some(*id));
        }
    }
    Ok(None)
}

/// A queue's own events are filed under the `first` task that they concern, or else under its oldest.
fn emit_queue(tx: &WriteTx, queue: &MergeQueue, first: Option<TaskId>, what: EventData) -> Result<()> {
    let first = match first {
        Some(first) => Some(first),
        None => queues::tasks_in(tx, &queue.key)?.first().map(|queued| queued.task),
    };
    first.map_or(Ok(()), |task| tx.emit_task(&Name::drover(), &tx.task(task)?, what))
}

/// `commit`, which is the target with `tasks`, is about to be checked.
pub fn note_check(tx: &WriteTx, key: &str, commit: &str, tasks: &[TaskId]) -> Result<()> {
    let Some(queue) = tx.record::<MergeQueue>(key)? else { return Ok(()) };
    // A failing target is checked again and again, which is no news.
    if queue.stall.is_none() || !tasks.is_empty() {
        let what = EventData::LandingCheck {
            target: queue.target.to_string(),
            commit: commit.into(),
            tasks: tasks.into(),
        };
        emit_queue(tx, &queue, tasks.first().copied(), what)?;
    }
    tx.put(&MergeQueue { checking: Some(tasks.into()), ..queue })
}

/// The queue cannot go on. A failing target frees its tasks' locks, so that a repair can have those files.
pub fn note_stall(tx: &WriteTx, key: &str, stall: Stall) -> Result<()> {
    let Some(queue) = tx.record::<MergeQueue>(key)? else { return Ok(()) };
    let stall = Stall { detail: tx.environment.mask(&stall.detail), ..stall };
    if queue.stall.as_ref().is_none_or(|earlier| earlier.cause != stall.cause) {
        let (target, detail) = (queue.target.to_string(), excerpt(&stall.detail));
        emit_queue(tx, &queue, None, EventData::LandingStalled { target, cause: stall.cause, detail })?;
    }
    let freed_up_to = queue
        .stall
        .as_ref()
        .filter(|earlier| earlier.cause == stall.cause)
        .map_or(0, |earlier| earlier.up_to);
    if stall.cause == StallCause::TargetFailing {
        for queued in queues::tasks_in(tx, key)?.iter().filter(|queued| queued.place > freed_up_to) {
            let mut task = tx.task(queued.task)?;
            if task.locks_kept_by.is_some() {
                locks::free_kept_locks(tx, &mut task)?;
                tx.store.put_task(&task)?;
            }
        }
    }
    tx.put(&MergeQueue { stall: Some(stall), checking: None, ..queue })
}

/// A new daemon has yet to look at its queues, so what the last one found of them does not count.
pub fn forget_findings(tx: &WriteTx) -> Result<()> {
    for queue in queues::all(tx)? {
        if queues::server(tx, &queue)? == tx.here {
            let stall = queue.stall.clone().map(|stall| Stall { up_to: 0, ..stall });
            tx.put(&MergeQueue { stall, checking: None, ..queue })?;
        }
    }
    Ok(())
}

/// Stores `intent`, and returns whether the target may now be moved. From here on its tasks cannot be stopped.
pub fn begin_move(tx: &WriteTx, key: &str, intent: &Intent) -> Result<bool> {
    let Some(queue) = tx.record::<MergeQueue>(key)?.filter(|queue| queue.intent.is_none()) else {
        return Ok(false);
    };
    if queues::server(tx, &queue)? != tx.here {
        return Ok(false);
    }
    let mut tasks = Vec::new();
    for Arrival { task, source, carried, .. } in &intent.arrivals {
        let Some(task) = still_queued(tx, *task, source)? else { return Ok(false) };
        let Some(landing) = &task.landing else { return Ok(false) };
        let is_here = landing.queued.as_ref().is_some_and(|queued| queued.queue == key);
        if !is_here
            || cancelled_among(tx, carried)?.is_some()
            || queues::hindrance(tx, tx.here, &landing.profile)?.is_some()
        {
            return Ok(false);
        }
        tasks.push(task);
    }
    for mut task in tasks {
        task.landing.iter_mut().for_each(|landing| landing.moving = true);
        tx.store.put_task(&task)?;
    }
    tx.put(&MergeQueue { intent: Some(intent.clone()), checking: None, ..queue }).map(|()| true)
}

/// Git has said whether the target `has_moved` as `intent` meant it to.
pub fn end_move(tx: &WriteTx, key: &str, intent: &Intent, has_moved: bool) -> Result<()> {
    if let Some(queue) = tx.record::<MergeQueue>(key)?.filter(|queue| queue.intent.as_ref() == Some(intent)) {
        tx.put(&MergeQueue { intent: None, ..queue })?;
        for arrival in &intent.arrivals {
            let mut task = tx.task(arrival.task)?;
            task.landing.iter_mut().for_each(|landing| landing.moving = false);
            tx.store.put_task(&task)?;
        }
    }
    for arrival in &intent.arrivals {
        if has_moved {
            record_arrival(tx, arrival)?;
        } else if let Some(mut task) = tx.find_task(arrival.task)? {
            settle(tx, &Name::drover(), &mut task)?;
        }
    }
    Ok(())
}

/// The target has the work of a queued task, whoever put it there.
pub fn record_arrival(tx: &WriteTx, arrival: &Arrival) -> Result<()> {
    let Some(mut task) = still_queued(tx, arrival.task, &arrival.source)? else { return Ok(()) };
    clear_findings(tx, &task)?;
    let Some(mut landing) = task.landing.take() else { return Ok(()) };
    waiting_lists::leave_queue(tx, &mut landing)?;
    let Arrival { source, commit, onto, .. } = arrival.clone();
    let landed = Landed { commit, onto, source, target: landing.target, at: tx.now };
    task.verdict = task.earlier_verdict.take().or(Some(Verdict::Closed { by: Name::drover() }));
    mark_landed(tx, &mut task, landed, &arrival.carried)
}

/// Stores that `task` has `landed`, and the prerequisites that it `carried` with it.
pub(crate) fn mark_landed(
    tx: &WriteTx,
    task: &mut Task,
    landed: Landed,
    carried: &[(TaskId, String)],
) -> Result<()> {
    let what = EventData::Landed { target: landed.target.to_string(), commit: landed.commit.clone() };
    for (id, source) in carried {
        let carried =
            tx.find_task(*id)?.filter(|task| task.state == TaskState::Done && task.landed.is_none());
        if let Some(carried) = carried {
            tx.emit_task(&Name::drover(), &carried, what.clone())?;
            tx.store.put_task(&Task {
                landed: Some(Landed { source: source.clone(), onto: None, ..landed.clone() }),
                ..carried
            })?;
        }
    }
    tx.emit_task(&Name::drover(), task, what)?;
    task.landed = Some(landed);
    settle(tx, &Name::drover(), task)
}

/// The queue of `task` has got further, so whatever it was waiting for is over.
fn clear_findings(tx: &WriteTx, task: &Task) -> Result<()> {
    let queue = queues::of_task(tx, task)?.filter(|queue| queue.stall.is_some() || queue.checking.is_some());
    queue.map_or(Ok(()), |queue| tx.put(&MergeQueue { stall: None, checking: None, ..queue }))
}

/// Sends a task back for what was found when it was put on the target's real tip.
pub fn blame(
    tx: &WriteTx,
    entry: &Entry,
    finding: Finding,
    reason: &str,
    output: Option<&str>,
) -> Result<()> {
    let Some(mut task) = unchanged(tx, entry)? else { return Ok(()) };
    clear_findings(tx, &task)?;
    let mask = |text| tx.environment.mask(text);
    let (reason, output) = (Some(mask(reason)), output.map(mask));
    let judgement = Judgement { finding, by: Name::drover(), run: None, reason, output, at: tx.now };
    returns::send_back(tx, &mut task, entry.landing.result, judgement, Decider::Machine)?;
    settle(tx, &Name::drover(), &mut task)
}

/// Blocks a task that cannot land for a reason that its author could do nothing about.
pub fn set_aside(tx: &WriteTx, entry: &Entry, reason: &str) -> Result<()> {
    let Some(mut task) = unchanged(tx, entry)? else { return Ok(()) };
    set_block(tx, &Name::drover(), &mut task, BlockCause::Landing, tx.environment.mask(reason))?;
    settle(tx, &Name::drover(), &mut task)
}
