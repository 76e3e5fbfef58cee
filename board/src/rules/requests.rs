//! The way in for every request: who sent it, whether it is a repeat, and which rule carries it out.

use strum::IntoEnumIterator;

use super::actors::{self, Actor};
use super::hosts::drain;
use super::landing::by_hand;
use super::profiles::pauses;
use super::reviews::verdicts;
use super::runs::{checks, claims, closing, effects, questions, spending, steering, worker};
use super::schedules::orders;
use super::tasks::actions::{self, Action};
use super::tasks::publish::publish;
use super::tasks::{comments, edits, guards, owners};
use super::{agents, bulk, decisions, idempotency, input, locks, messages};
use crate::{
    Answer, Caller, Class, Mutation, Reason, Request, Result, Run, RunState, Safeguards, Seat, Task, Tx,
    WriteTx, limits,
};

/// Carries out one request, or gives the answer that it got before under the same key.
pub fn apply(tx: &WriteTx, caller: &Caller, safeguards: &Safeguards, request: &Request) -> Result<Answer> {
    let mut actor = identify(tx, caller, request)?;
    let execute = |actor: &mut Actor| {
        safeguards.seen.iter().try_for_each(|seen| guards::require_unchanged(tx, seen))?;
        execute(tx, actor, request)
    };
    let Some(key) = &safeguards.key else { return execute(&mut actor) };
    let fingerprint = idempotency::fingerprint(&actor, request)?;
    if let Some(answer) = idempotency::stored_answer(tx, key, &fingerprint)? {
        return Ok(answer);
    }
    let answer = execute(&mut actor)?;
    if answer != Answer::Nothing {
        idempotency::store_answer(tx, key, fingerprint, &answer)?;
    }
    Ok(answer)
}

/// What `caller` may do to `task` now. The repeat of a write that ended its run is not among it.
pub fn allowed_actions(tx: &Tx, caller: &Caller, task: &Task) -> Result<Vec<Action>> {
    // Only a block can make an agent speak for its run.
    let block = Request::Block { task: Some(task.id), reason: String::new(), changed: None };
    let (blocker, other) =
        (identify(tx, caller, &block), identify(tx, caller, &Request::Retry { task: task.id }));
    let check = |action| {
        let actor = if action == Action::Block { &blocker } else { &other }.as_ref().map_err(Clone::clone)?;
        if let Actor::Run(run) = actor {
            if action == Action::Block
                && run.task == task.id
                && (run.state.is_live() || may_block_over_result(run))
            {
                return Ok(());
            }
            run.require_live()?;
        }
        actions::check(tx, actor, action, task)
    };
    let judge = |action| match check(action) {
        Err(error) if error.code.class() == Class::Failed => Some(Err(error)),
        outcome => outcome.ok().map(|()| Ok(action)),
    };
    Action::iter().filter_map(judge).collect()
}

/// Refuses `action` as it would be refused to `caller`, who is not a run.
pub fn check_action(tx: &Tx, caller: &Caller, action: Action, task: &Task) -> Result<()> {
    actions::check(tx, &identify(tx, caller, &Request::Retry { task: task.id })?, action, task)
}

fn execute(tx: &WriteTx, actor: &mut Actor, request: &Request) -> Result<Answer> {
    if let Some(answer) = renew_or_refuse(tx, actor, request)? {
        return Ok(answer);
    }
    let answer = route_request(tx, actor, request)?;
    agents::record_activity(tx, actor, &answer)?;
    Ok(answer)
}

fn route_request(tx: &WriteTx, actor: &mut Actor, request: &Request) -> Result<Answer> {
    match request {
        Request::Publish { drafts, origin } => publish(tx, actor, drafts, origin.as_ref()),
        Request::Edit { task, changes, no_after, origin } => {
            edits::edit(tx, actor, *task, changes, no_after, origin.as_ref())
        }
        Request::Decide { selection, decision } => bulk::decide(tx, actor, selection, decision),
        Request::Comment { task, text, review } => comments::comment(tx, actor, *task, text, *review),
        Request::Resolve { comment, text } => owners::resolve(tx, actor, *comment, text),
        Request::Block { task, reason, changed } => {
            decisions::block(tx, actor, *task, reason, changed.as_deref())
        }
        Request::Complete { task, summary } => decisions::complete(tx, actor, *task, summary),
        Request::Unblock { task, note } => decisions::unblock(tx, actor, *task, note.as_deref()),
        Request::Reclaim { task } => decisions::reclaim(tx, actor, *task),
        Request::Steer { task, text } => steering::steer(tx, actor, *task, text),
        Request::Reassign { task, profile } => decisions::reassign(tx, actor, *task, profile),
        Request::Retry { task } => decisions::retry(tx, actor, *task),
        Request::Cancel { task, force, cascade } => decisions::cancel(tx, actor, *task, *force, *cascade),
        Request::Archive { task } => decisions::archive(tx, actor, *task),
        Request::Pause { profile } => pauses::pause(tx, actor, profile.as_ref()),
        Request::Resume { profile } => pauses::resume(tx, actor, profile.as_ref()),
        Request::Host { host, order } => drain::order_host(tx, actor, host.as_deref(), *order),
        Request::Schedule { name, order } => orders::order_schedule(tx, actor, name, order),
        Request::ImportSchedules { jobs, dry_run } => orders::import_schedules(tx, actor, jobs, *dry_run),
        Request::Heartbeat { note } => worker::heartbeat(tx, actor, note.as_deref()),
        Request::Submit { result, changed } => worker::submit(tx, actor, result, changed.as_deref()),
        Request::Release { reason, changed } => worker::release(tx, actor, reason, changed.as_deref()),
        Request::Fail { reason, changed } => worker::fail(tx, actor, reason, changed.as_deref()),
        Request::Usage { spent } => spending::usage(tx, actor, *spent),
        Request::Close { task, run, commit, note } => {
            verdicts::approve(tx, actor, *task, *run, commit.as_deref(), note.as_deref())
        }
        Request::Reject { task, run, reason, notes } => {
            verdicts::reject(tx, actor, *task, *run, reason, notes)
        }
        Request::Land { tasks, method, found } => by_hand::land(tx, actor, tasks, *method, found),
        Request::Adopt { task } => owners::adopt(tx, actor, *task),
        Request::Enroll { name, capabilities } => agents::enroll(tx, actor, name, capabilities),
        Request::Retire { name } => agents::retire(tx, actor, name),
        Request::Attend => agents::agent_heartbeat(tx, actor),
        Request::Claim { task, lease, claimant } => claims::claim(tx, actor, *task, *lease, claimant),
        Request::Open { draft, lease, claimant } => claims::open(tx, actor, draft, *lease, claimant),
        Request::Ask { text } => questions::ask(tx, actor, text),
        Request::Answer { question, text, adopt } => {
            questions::answer(tx, actor, *question, text.as_deref(), *adopt)
        }
        Request::Collect { question } => questions::collect(tx, actor, *question),
        Request::Send { to, text, ttl } => messages::send(tx, actor, to.as_ref(), text, *ttl),
        Request::Ack { message } => messages::ack(tx, actor, *message),
        Request::Lock { files } => locks::add_files(tx, actor, files),
        Request::Intend { name, repeatable } => effects::record_intent(tx, actor, name, *repeatable),
        Request::RecordOutcome { name, outcome } => effects::record_outcome(tx, actor, name, outcome),
        Request::Effect { task, name, happened } => effects::settle_effect(tx, actor, *task, name, *happened),
    }
}

fn identify(tx: &Tx, caller: &Caller, request: &Request) -> Result<Actor> {
    let name = match caller {
        Caller::Operator => return Ok(Actor::Operator),
        Caller::Run(token) => return Ok(Actor::Run(Box::new(actors::run_by_token(tx, token)?))),
        Caller::Agent(name) => name.clone().for_worker()?,
    };
    if request.is_from_a_run() {
        return Ok(Actor::Run(Box::new(actors::run_of(tx, caller)?)));
    }
    tx.fleet.refuse_as_agent(&name)?;
    if let Request::Block { task: Some(task), .. } | Request::Comment { task: Some(task), .. } = request
        && let Some(run) =
            tx.live_runs(&tx.task(*task)?)?.into_iter().find(|run| run.pulled && run.actor == name)
    {
        return Ok(Actor::Run(Box::new(run)));
    }
    // So that a repeat of the block that ended its run is answered as one.
    if let Request::Block { task: Some(task), .. } = request
        && tx.task(*task)?.owner.as_ref() != Some(&name)
        && let Some(last) =
            tx.agent(&name)?.and_then(|agent| agent.last_run).map(|run| tx.run(run)).transpose()?
        && last.task == *task
    {
        return Ok(Actor::Run(Box::new(last)));
    }
    Ok(Actor::Agent(name))
}

/// Renews a live run's lease, and refuses an ended run. A repeat of the write that ended the
/// run is answered here, and so is a block that follows a submit while the worker lives.
fn renew_or_refuse(tx: &WriteTx, actor: &mut Actor, request: &Request) -> Result<Option<Answer>> {
    let Actor::Run(run) = actor else { return Ok(None) };
    if run.state.is_live() {
        steering::refuse_an_early_end(run, request)?;
        run.renew(tx.now);
        tx.store.put_run(run)?;
        locks::repost_locks_of(tx, run)?;
    } else if ended_by(tx, run, request)? {
        return Ok(Some(Answer::Run(run.id)));
    } else if let Request::Block { task, reason, .. } = request
        && task.is_none_or(|task| task == run.task)
        && may_block_over_result(run)
    {
        let (by, mut task) = (run.actor.clone(), tx.task(run.task)?);
        checks::block_over_result(
            tx,
            &by,
            run,
            &mut task,
            input::required(tx, limits::NOTE, "reason", reason)?,
        )?;
        closing::store_and_settle(tx, &by, run, &mut task)?;
        return Ok(Some(Answer::Run(run.id)));
    } else if !matches!(request, Request::RecordOutcome { .. }) && !Mutation::AcceptAnEndedRun.is_on() {
        run.require_live()?;
    }
    Ok(None)
}

fn may_block_over_result(run: &Run) -> bool {
    run.has_result() && run.seat == Seat::Taken && !run.is_checking()
}

fn ended_by(tx: &Tx, run: &Run, request: &Request) -> Result<bool> {
    let said = |reason: &str| Ok(run.detail == input::optional(tx, limits::NOTE, Some(reason))?);
    if let Some(approves) = run.review.approves {
        Ok(match request {
            Request::Close { task, .. } => approves && *task == run.task,
            Request::Reject { task, reason, .. } => {
                !approves
                    && *task == run.task
                    && run.result.summary == input::optional(tx, limits::NOTE, Some(reason))?
            }
            _ => false,
        })
    } else if let (Request::Submit { result, .. }, RunState::Submitted) = (request, run.state) {
        let again = input::storable_result(tx, result)?;
        Ok((&run.result.summary, &run.result.data, &run.result.artifacts)
            == (&again.summary, &again.data, &again.artifacts))
    } else if let (Request::Release { reason, .. }, Some(Reason::Worker))
    | (Request::Fail { reason, .. }, Some(Reason::GaveUp)) = (request, run.reason)
    {
        said(reason)
    } else if let (Request::Block { task, reason, .. }, RunState::Blocked | RunState::Submitted) =
        (request, run.state)
    {
        Ok(task.is_none_or(|task| task == run.task) && run.detail.is_some() && said(reason)?)
    } else {
        Ok(false)
    }
}
