//! The lists that follow a task's state: its merge queue or pull request, and its profile's count of results that wait for a person.

use crate::store::id_key;
use crate::{Landing, MergeQueue, PullRequest, QueuedTask, Result, Task, TaskState, WriteTx};

pub(super) fn track(tx: &WriteTx, task: &mut Task) -> Result<()> {
    count_for_review_limit(tx, task)?;
    if task.is_with_its_forge() {
        return want_a_pull_request(tx, task);
    }
    let (id, state) = (task.id, task.state);
    match &mut task.landing {
        Some(landing) if state == TaskState::Landing && landing.queued.is_none() => {
            join_queue(tx, id, landing)
        }
        Some(landing) if state != TaskState::Landing => leave_queue(tx, landing),
        Some(_) | None => Ok(()),
    }
}

fn count_for_review_limit(tx: &WriteTx, task: &mut Task) -> Result<()> {
    let result = task.results.last().filter(|_| task.state == TaskState::Review && task.needs_a_person());
    let result = result.map(|&run| tx.run(run)).transpose()?.filter(|run| !run.pulled);
    let now = result.map(|run| run.own_profile().clone());
    let before = std::mem::replace(&mut task.review.counted_for, now.clone());
    for (profile, change) in [(before, -1), (now, 1)] {
        let Some(mut state) = profile.map(|name| tx.profile_state(&name)).transpose()? else { continue };
        state.awaiting_review = state.awaiting_review.saturating_add_signed(change);
        tx.put_profile_state(&state)?;
    }
    Ok(())
}

fn want_a_pull_request(tx: &WriteTx, task: &Task) -> Result<()> {
    let Some(Landing { profile, target, .. }) = task.landing.clone() else { return Ok(()) };
    let pull = tx.pull_request(task.id)?.unwrap_or_else(|| PullRequest {
        task: task.id,
        profile: profile.clone(),
        branch: task.pull_request_branch(),
        target: target.clone(),
        since: tx.now,
        repository: None,
        number: None,
        is_closed: false,
        abandoned: None,
        proposed: None,
        carried: Vec::new(),
        pushed: Vec::new(),
        is_shared: false,
        handled: Default::default(),
        wait: None,
    });
    let target = if pull.number.is_some() { pull.target.clone() } else { target };
    tx.put(&PullRequest { profile, target, wait: None, ..pull })
}

fn join_queue(tx: &WriteTx, task: crate::TaskId, landing: &mut Landing) -> Result<()> {
    let Landing { target, host, profile, .. } = landing.clone();
    let key = format!("{}{}", target.id, host.map(|host| format!("-{host}")).unwrap_or_default());
    // Its arrival appends an event next, so no other task gets this number.
    let queued = QueuedTask { queue: key.clone(), place: tx.last_seq()? + 1, task, profile };
    debug_assert!(tx.record::<QueuedTask>(&id_key(queued.place))?.is_none());
    let mut queue = tx.record(&key)?.unwrap_or(MergeQueue {
        key,
        target,
        host,
        profiles: Default::default(),
        last_place: 0,
        checking: None,
        stall: None,
        intent: None,
    });
    queue.last_place = queued.place;
    *queue.profiles.entry(queued.profile.clone()).or_default() += 1;
    tx.put(&queue)?;
    tx.put(landing.queued.insert(queued))
}

/// Also for a rule that takes a task's landing away.
pub(crate) fn leave_queue(tx: &WriteTx, landing: &mut Landing) -> Result<()> {
    let Some(queued) = landing.queued.take() else { return Ok(()) };
    tx.remove(&queued)?;
    let Some(mut queue) = tx.record::<MergeQueue>(&queued.queue)? else { return Ok(()) };
    queue.profiles.entry(queued.profile).and_modify(|tasks| *tasks = tasks.saturating_sub(1));
    queue.profiles.retain(|_, tasks| *tasks > 0);
    if queue.profiles.is_empty() { tx.remove(&queue) } else { tx.put(&queue) }
}
