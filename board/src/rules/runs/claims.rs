//! Claims: the one step by which a task gets a run, whether the daemon starts the worker or an agent pulls.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::models;
use crate::rules::actors::Actor;
use crate::rules::profiles::holds;
use crate::rules::tasks::settle::settle;
use crate::rules::tasks::{publish, turns};
use crate::rules::{agents, locks};
use crate::store::TaskQuery;
use crate::text::{self, excerpt};
use crate::{
    Agent, Answer, Claimant, Code, Draft, EventData, Host, Name, Queue, Reason, Remedy, RenewOn, Result, Run,
    RunLimits, RunPlace, Seat, Span, Standing, Task, TaskId, TaskState, Token, Tx, WriteTx, advice,
};

const OPEN_LEASE: Span = Span::hours(2);

/// The first tasks of several queues, best first: highest priority, then oldest.
pub struct ClaimOrder<T> {
    heads: BTreeMap<(Reverse<i32>, TaskId), (Task, Queue, T)>,
    /// The heads that have been taken. One that is still there was not claimed, and must not come round for ever.
    taken: BTreeSet<(TaskId, Queue)>,
}

impl<T> Default for ClaimOrder<T> {
    fn default() -> Self {
        Self { heads: BTreeMap::new(), taken: BTreeSet::new() }
    }
}

impl<T> ClaimOrder<T> {
    /// Adds the first task of `queue`, unless the whole queue is held up.
    pub fn admit(&mut self, tx: &Tx, queue: Queue, tag: T) -> Result<()> {
        if !is_held_up(tx, &queue)?
            && let Some(head) = tx.tasks(&TaskQuery::Head(&queue))?.pop()
            && !self.taken.contains(&(head.id, queue.clone()))
        {
            self.heads.insert((Reverse(head.spec.priority), head.id), (head, queue, tag));
        }
        Ok(())
    }

    /// The best task, with its queue, which has no further place in the line until it is admitted again.
    pub fn take(&mut self) -> Option<(Task, Queue, T)> {
        let (_, head) = self.heads.pop_first()?;
        self.taken.insert((head.0.id, head.1.clone()));
        Some(head)
    }
}

/// Whether the tasks of `queue` wait for a file that is still held, or for a slot that is still at work.
pub fn is_held_up(tx: &Tx, queue: &Queue) -> Result<bool> {
    Ok(queue.behind.as_ref().map(|file| locks::holder(tx, file)).transpose()?.flatten().is_some()
        || turns::task_in_the_way(tx, queue.out_of_turn.as_ref())?.is_some())
}

/// Claims a task for a profile, for which the dispatcher has found a seat. If one of the task's files
/// is held, or another slot of its schedule is at work, the task steps behind that instead.
///
/// `own` is the task's own profile. It differs when `profile` is a fallback, and gives the workspace and the check.
pub fn claim_for(
    tx: &WriteTx,
    profile: &Name,
    own: &Name,
    task: &mut Task,
    host: &Host,
) -> Result<Option<Run>> {
    let (Some(policy), Some(own_policy), Some(_)) =
        (tx.fleet.policies.get(profile), tx.fleet.policies.get(own), task.queue())
    else {
        return Code::WrongState.fail(format!("task {} cannot be claimed by `{profile}`", task.id));
    };
    if let Some(owed) = task.profile_review() {
        let limits = RunLimits {
            sandbox: policy.limits.sandbox || own_policy.limits.sandbox,
            ..policy.limits.clone()
        };
        let mut run = new_run(tx, profile, task, limits, &host.name)?;
        (run.review.reviews, run.attempt, run.retry) =
            (Some(owed.result), task.review.failures + 1, task.review.failures > 0);
        seat(&mut run, own, host);
        run.usage.model = models::choose(tx, &run, task, policy)?;
        begin_review(tx, &run, task)?;
        return begin_probe(tx, run).map(Some);
    }
    let limits = RunLimits {
        timeout: task.spec.timeout.or(policy.limits.timeout),
        verify: own_policy.check_for(task.spec.verify.as_ref()),
        sandbox: policy.limits.sandbox || own_policy.limits.sandbox,
        ..policy.limits.clone()
    };
    let limits = match task.spec.restart {
        None => limits,
        Some(_) => RunLimits {
            service: true,
            timeout: task.spec.timeout,
            renew_on: RenewOn::Alive,
            backoff: policy.service_backoff.unwrap_or(crate::rules::services::FIRST_BACKOFF),
            ..limits
        },
    };
    task.has_a_unique_branch |= tx.here.is_some() && task.worker.is_none() && own_policy.has_a_forge();
    let mut run = new_run(tx, profile, task, limits, &host.name)?;
    seat(&mut run, own, host);
    run.usage.model = models::choose(tx, &run, task, policy)?;
    run.review.delivery = own_policy.delivery.clone();
    resume_conversation(tx, &mut run)?;
    run.place.branch = own_policy.worktree.then(|| task.branch(profile));
    run.checking.uncommitted = own_policy.worktree;
    if !begin_or_requeue(tx, &run, task)? {
        return Ok(None);
    }
    begin_probe(tx, run).map(Some)
}

fn seat(run: &mut Run, own: &Name, host: &Host) {
    (run.seat, run.place.boot) = (Seat::Taken, Some(host.boot.clone()));
    run.stands_in_for = (*own != run.actor).then(|| own.clone());
}

fn begin_probe(tx: &WriteTx, mut run: Run) -> Result<Run> {
    // Nothing else of its profile could start until it had ended.
    if run.limits.service {
        return Ok(run);
    }
    holds::begin_probe(tx, &mut run)?;
    if run.probing {
        tx.store.put_run(&run)?;
    }
    Ok(run)
}

/// The first run after a result was sent back goes on with that result's conversation. A later one starts afresh, in case
/// the conversation was why the first one failed.
fn resume_conversation(tx: &Tx, run: &mut Run) -> Result<()> {
    let Some(returned) = run.review.reworks.map(|result| tx.run(result)).transpose()? else { return Ok(()) };
    let has_tried = |other: &Run| {
        let was_stopped = matches!(
            other.reason,
            Some(Reason::RateLimited | Reason::Provider | Reason::Shutdown | Reason::Budget)
        );
        other.review.reworks == Some(returned.id) && !was_stopped
    };
    let runs = tx.runs_of(run.task)?;
    if returned.actor == run.actor && !tx.is_elsewhere(&returned) && !runs.iter().any(has_tried) {
        // A run that was stopped has added to the conversation too.
        let went_on = |other: &&Run| {
            other.review.reworks == Some(returned.id)
                && other.usage.conversation == returned.usage.conversation
        };
        let last = runs.iter().rfind(went_on).unwrap_or(&returned);
        run.usage.spent_before = last.usage.spent_before + last.usage.agent_spent;
        run.usage.conversation = returned.usage.conversation;
    }
    Ok(())
}

fn new_run(tx: &Tx, actor: &Name, task: &Task, limits: RunLimits, host: &str) -> Result<Run> {
    let id = tx.next_run_id()?;
    let token = Token::new(id, tx.environment.random());
    let place = RunPlace { host: host.to_owned(), host_id: tx.here, ..RunPlace::default() };
    let mut run = Run::new(id, task, actor.clone(), token, limits, place, tx.now);
    run.review.reworks = task.next_rework().map(|returned| returned.result);
    Ok(run)
}

fn pulled_run(tx: &Tx, agent: &Name, task: &Task, lease: Span, claimant: &Claimant) -> Result<Run> {
    let limits = RunLimits {
        lease,
        renew_on: RenewOn::Heartbeat,
        require_submit: true,
        timeout: task.spec.timeout,
        verify: crate::Policy::default().check_for(task.spec.verify.as_ref()),
        ..RunLimits::default()
    };
    let mut run = new_run(tx, agent, task, limits, &claimant.host)?;
    (run.pulled, run.place.pid, run.place.workspace) = (true, claimant.pid, claimant.dir.clone());
    Ok(run)
}

fn begin_or_requeue(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<bool> {
    if turns::task_in_the_way(tx, task.spec.slot.as_ref())?.is_some() {
        task.out_of_turn = true;
        return tx.store.put_task(task).map(|()| false);
    }
    let Some((file, _)) = locks::take_locks(tx, run, &task.spec.files)? else {
        return begin(tx, run, task).map(|()| true);
    };
    task.behind = Some(file);
    tx.store.put_task(task).map(|()| false)
}

/// Gives `task` to `run`, which holds its locks.
fn begin(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<()> {
    task.tries += 1;
    (task.behind, task.out_of_turn, task.locks_kept_by) = (None, false, None);
    turns::take_turn(tx, task)?;
    task.open.push(run.id);
    task.claims.push((run.id, run.actor.clone()));
    task.claimant.get_or_insert(run.id);
    task.worker = Some(run.actor.clone());
    store_claim(tx, run, task)?;
    locks::emit_locked(tx, run, &task.spec.files, false)?;
    settle(tx, &run.actor, task)
}

/// A reviewer takes none of the task's slots, and none of its files.
fn begin_review(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<()> {
    task.open.push(run.id);
    task.review.run = Some(run.id);
    store_claim(tx, run, task)?;
    settle(tx, &run.actor, task)
}

fn store_claim(tx: &WriteTx, run: &Run, task: &Task) -> Result<()> {
    tx.store.put_run(run)?;
    let what = EventData::Claimed {
        title: excerpt(&task.spec.title),
        attempt: run.attempt,
        lease: run.limits.lease,
        host: run.place.host_id.map(|_| run.place.host.clone()),
        review: run.is_review(),
    };
    tx.emit_run(&run.actor, run, what)
}

/// Begins a run that an agent asked for by name, so that a held file is a refusal.
fn begin_pulled(tx: &WriteTx, agent: Agent, run: &Run, task: &mut Task) -> Result<Answer> {
    locks::require_locks(tx, run, &task.spec.files)?;
    begin(tx, run, task)?;
    record_last_run(tx, agent, run)
}

fn record_last_run(tx: &WriteTx, agent: Agent, run: &Run) -> Result<Answer> {
    tx.put(&Agent { last_run: Some(run.id), ..agent })?;
    Ok(Answer::Run(run.id))
}

pub(crate) fn claim(
    tx: &WriteTx,
    actor: &Actor,
    task: Option<TaskId>,
    lease: Option<Span>,
    claimant: &Claimant,
) -> Result<Answer> {
    let lease = checked(lease, RunLimits::default().lease)?;
    let agent = agents::require_active(tx, actor.agent("claim a task")?, "claim a task")?;
    if let Some(id) = task {
        let mut task = tx.task(id)?;
        refuse_paused(tx, &agent.name)?;
        check_claimable(&task, &agent, tx)?;
        let run = pulled_run(tx, &agent.name, &task, lease, claimant)?;
        return begin_pulled(tx, agent, &run, &mut task);
    }
    if refuse_paused(tx, &agent.name).is_err() {
        return Ok(Answer::Nothing);
    }
    let mut line = ClaimOrder::default();
    for queue in tx.census()?.queues.into_keys().filter(|queue| queue.why_not_for(&agent).is_none()) {
        line.admit(tx, queue, ())?;
    }
    while let Some((mut task, queue, ())) = line.take() {
        let run = pulled_run(tx, &agent.name, &task, lease, claimant)?;
        if begin_or_requeue(tx, &run, &mut task)? {
            return record_last_run(tx, agent, &run);
        }
        line.admit(tx, queue, ())?;
    }
    Ok(Answer::Nothing)
}

/// Refuses a claim while the fleet or this agent is paused.
pub fn refuse_paused(tx: &Tx, agent: &Name) -> Result<()> {
    if tx.fleet_paused()? {
        Code::Paused.fail(advice!(
            "the fleet is paused, so nothing may be claimed; the operator ends that with `{}`",
            Remedy::Resume { profile: None }
        ))
    } else if tx.profile_state(agent)?.paused {
        Code::Paused.fail(advice!(
            "`{agent}` is paused; the operator ends that with `{}`",
            Remedy::Resume { profile: Some(agent.to_string()) }
        ))
    } else {
        Ok(())
    }
}

pub(crate) fn open(
    tx: &WriteTx,
    actor: &Actor,
    draft: &Draft,
    lease: Option<Span>,
    claimant: &Claimant,
) -> Result<Answer> {
    let name = actor.agent("open a task")?;
    let lease = checked(lease, OPEN_LEASE)?;
    agents::refuse_retired(tx, actor)?;
    refuse_paused(tx, name)?;
    let mut task = publish::publish_opened(tx, name, draft, claimant.repository.as_ref())?;
    let guest = Agent {
        name: name.clone(),
        standing: Standing::Guest,
        capabilities: Vec::new(),
        heartbeat_at: tx.now,
        last_run: None,
    };
    let run = pulled_run(tx, name, &task, lease, claimant)?;
    begin_pulled(tx, tx.agent(name)?.unwrap_or(guest), &run, &mut task)
}

fn checked(lease: Option<Span>, usual: Span) -> Result<Span> {
    if lease == Some(Span::ZERO) {
        Code::InvalidInput.fail("a lease must be longer than zero")
    } else {
        Ok(lease.unwrap_or(usual))
    }
}

fn check_claimable(task: &Task, agent: &Agent, tx: &Tx) -> Result<()> {
    let id = task.id;
    let why = match (task.queue(), task.backoff) {
        (Some(queue), _) => {
            match (queue.why_not_for(agent), turns::task_in_the_way(tx, task.spec.slot.as_ref())?) {
                (Some(why), _) => why,
                (None, Some(other)) => {
                    format!("task {}, of another slot of its schedule, is at work", other.id).into()
                }
                (None, None) => return Ok(()),
            }
        }
        (None, _) if task.state == TaskState::Running => {
            let holders: Vec<&Name> = task.claims.iter().map(|(_, actor)| actor).collect();
            format!("it is running, with no slot free (claimed by {})", text::list(&holders, 10)).into()
        }
        (None, Some(backoff)) if task.state == TaskState::Ready => {
            advice!(
                "it backs off for {} more; its owner or the operator can end that with `{}`",
                backoff.until.since(tx.now).rounded(),
                Remedy::Retry { task: id.0 }
            )
        }
        (None, _) => format!("it is {}", task.state).into(),
    };
    Code::NotClaimable.fail(advice!(
        "`{}` cannot claim task {id}: {}; see `{}`",
        agent.name,
        why,
        Remedy::Why { task: Some(id.0) }
    ))
}
