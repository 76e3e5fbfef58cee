//! `approve` and `reject`, by a reviewer's run or by a person.

use super::returns::{self, Decider};
use crate::rules::actors::Actor;
use crate::rules::input;
use crate::rules::runs::ending::{self, End};
use crate::rules::runs::{closing, delivery};
use crate::rules::tasks::settle::settle_and_answer;
use crate::rules::tasks::{actions, comments};
use crate::text::{self, excerpt};
use crate::{
    Action, Answer, Code, EventData, Finding, Judgement, Name, Reason, Remedy, Result, Run, RunId, Task,
    TaskId, Tx, Verdict, WriteTx, advice, limits,
};

pub fn approve(
    tx: &WriteTx,
    actor: &mut Actor,
    id: TaskId,
    chosen: Option<RunId>,
    commit: Option<&str>,
    note: Option<&str>,
) -> Result<Answer> {
    let (by, mut task) = actions::authorize(tx, actor, Action::Close, id)?;
    let note = input::optional(tx, limits::NOTE, note)?;
    let named = chosen.map(|run| require_result(tx, &task, run)).transpose()?;
    let first_owed = task.next_review().cloned();
    let is_a_person = !matches!(actor, Actor::Run(_));
    let subject = match named.filter(|_| is_a_person) {
        Some(run) => Some(run),
        None => first_owed
            .as_ref()
            .map(|owed| owed.result)
            .or(task.results.last().copied())
            .map(|run| tx.run(run))
            .transpose()?,
    };
    commit.map_or(Ok(()), |commit| require_commit(&task, subject.as_ref(), commit))?;
    let mut approved: Vec<RunId> = first_owed.iter().map(|owed| owed.result).collect();
    task.review.owed.drain(..approved.len());
    if is_a_person {
        // One word from the operator does for all the turns that it has in a row.
        let turns = task.review.owed.iter().take_while(|owed| owed.reviewer == by).count();
        approved.extend(task.review.owed.drain(..turns).map(|owed| owed.result));
        task.review.unattended_rejections = 0;
        task.block.take_if(|block| block.yields_to_a_verdict());
        if task.may_close(&by) {
            task.review.accepted = true;
            approved.extend(&task.results);
        }
        choose_landing(tx, &mut task, subject.as_ref().filter(|_| chosen.is_some()))?;
    }
    approved.sort();
    approved.dedup();
    let judgement = judgement_by(tx, actor, Finding::Approved, note.clone());
    for id in approved {
        let mut result = tx.run(id)?;
        result.review.judgements.push(judgement.clone());
        tx.store.put_run(&result)?;
    }
    let (result, commit) =
        (subject.as_ref().map(|run| run.id), subject.as_ref().and_then(Run::commit).map(str::to_owned));
    let what = EventData::Approved { result, commit, note: note.as_deref().map(excerpt) };
    match &actor {
        Actor::Run(run) => tx.emit_run(&by, run, what)?,
        Actor::Operator | Actor::Agent(_) => tx.emit_task(&by, &task, what)?,
    }
    comments::settle_returned_notes(tx, &by, &mut task, "a later round was approved")?;
    (task.review.failures, task.backoff) = (0, None);
    end_review(tx, actor, &mut task, true, note)?;
    if is_a_person && task.is_approved() && task.landing.is_none() {
        task.verdict = Some(Verdict::Closed { by: by.clone() });
    }
    settle_and_answer(tx, &by, task)
}

pub fn reject(
    tx: &WriteTx,
    actor: &mut Actor,
    id: TaskId,
    chosen: Option<RunId>,
    reason: &str,
    notes: &[String],
) -> Result<Answer> {
    actions::authorize(tx, actor, Action::Reject, id)?;
    limits::REVIEW_NOTES.check(notes.len())?;
    notes.iter().try_for_each(|note| comments::comment(tx, actor, Some(id), note, true).map(drop))?;
    let (by, mut task) = (actor.name(), tx.task(id)?);
    let reason = input::required(tx, limits::NOTE, "reason", reason)?;
    let reviewed = if let Actor::Run(run) = actor { run.review.reviews } else { None };
    let result = match (reviewed.or(chosen), &task.results[..]) {
        (Some(run), _) | (None, &[run]) => require_result(tx, &task, run)?.id,
        (None, _) => return several_results(&task, "send back"),
    };
    let decider = if reviewed.is_some() { Decider::Machine } else { Decider::Person };
    if decider == Decider::Person {
        task.block.take_if(|block| block.yields_to_a_verdict());
        task.reset_failures();
    }
    returns::send_back(
        tx,
        &mut task,
        result,
        judgement_by(tx, actor, Finding::Rejected, Some(reason.clone())),
        decider,
    )?;
    end_review(tx, actor, &mut task, false, Some(reason))?;
    settle_and_answer(tx, &by, task)
}

fn judgement_by(tx: &Tx, actor: &Actor, finding: Finding, reason: Option<String>) -> Judgement {
    let run = if let Actor::Run(run) = actor { Some(run.id) } else { None };
    Judgement { finding, by: actor.name(), run, reason, output: None, at: tx.now }
}

/// Ends the reviewer's run, if there is one: with its verdict, or because a person has given theirs.
fn end_review(
    tx: &WriteTx,
    actor: &mut Actor,
    task: &mut Task,
    approves: bool,
    reason: Option<String>,
) -> Result<()> {
    let by: Name = actor.name();
    match actor {
        Actor::Run(run) => {
            ending::mark_ended(tx, &by, run, task, End::Reviewed { approves, reason })?;
            closing::store_run(tx, run, task)
        }
        Actor::Operator | Actor::Agent(_) if task.review.run.is_some() => ending::interrupt(
            tx,
            &by,
            task,
            Reason::Reclaim,
            &format!("{by} has decided in the reviewer's place"),
        ),
        Actor::Operator | Actor::Agent(_) => Ok(()),
    }
}

/// Of several results, a person's approval picks the one that lands.
fn choose_landing(tx: &WriteTx, task: &mut Task, chosen: Option<&Run>) -> Result<()> {
    if task.spec.runs == 1 {
        return Ok(());
    }
    if let Some(run) = chosen {
        task.landing = None;
        return delivery::prepare_landing(tx, run, task);
    }
    for &result in task.results.iter().filter(|_| task.review.accepted && task.landing.is_none()) {
        if delivery::method_for(&tx.run(result)?, task).is_some() {
            return several_results(task, "land");
        }
    }
    Ok(())
}

fn several_results<T>(task: &Task, verb: &str) -> Result<T> {
    Code::AmbiguousRun.fail(advice!(
        "task {} has the results of run {}; say which to {verb} with {}",
        task.id,
        text::list(&task.results, 10),
        Remedy::Give { option: "run" }
    ))
}

fn require_result(tx: &Tx, task: &Task, id: RunId) -> Result<Run> {
    let run = tx.run(id)?;
    if task.results.contains(&id) && !run.is_open() {
        return Ok(run);
    }
    Code::WrongState.fail(format!(
        "run {id} has no result of task {} that is waiting; that of run {} is",
        task.id,
        text::list(&task.results, 10)
    ))
}

/// Refuses an approval that is meant for another commit than the result's.
fn require_commit(task: &Task, result: Option<&Run>, meant: &str) -> Result<()> {
    let (meant, commit) = (meant.trim().to_ascii_lowercase(), result.and_then(Run::commit));
    if meant.len() >= 7 && commit.is_some_and(|commit| commit.starts_with(&meant)) {
        return Ok(());
    }
    Code::WrongState.fail(advice!(
        "the result of task {} is {}, not {}; `{}` shows it",
        task.id,
        commit.map_or("no commit", text::short_commit),
        text::quote(&meant),
        Remedy::Diff { task: task.id.0 }
    ))
}
