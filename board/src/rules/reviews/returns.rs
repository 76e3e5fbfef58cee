//! Sending a result back to its author. Its run stays `submitted`, and the task wants another.

use crate::rules::profiles::budgets;
use crate::rules::tasks::settle::set_block;
use crate::rules::tasks::waiting_lists;
use crate::text::{self, excerpt};
use crate::{BlockCause, Comment, EventData, Finding, Judgement, Result, Returned, RunId, Task, WriteTx};

/// Whether somebody who could stop the task going round made the decision.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Decider {
    Person,
    Machine,
}

/// The caller settles `task`.
pub fn send_back(
    tx: &WriteTx,
    task: &mut Task,
    result: RunId,
    judgement: Judgement,
    decider: Decider,
) -> Result<()> {
    let mut run = tx.run(result)?;
    let Judgement { finding, by, reason, run: reviewer, .. } = judgement.clone();
    let reason = excerpt(&reason.unwrap_or_default());
    run.review.judgements.push(judgement);
    tx.store.put_run(&run)?;

    task.results.retain(|&other| other != result);
    task.claims.retain(|(claim, _)| *claim != result);
    if task.claimant == Some(result) {
        task.claimant = task.results.first().copied();
    }
    task.landing.take().as_mut().map_or(Ok(()), |landing| waiting_lists::leave_queue(tx, landing))?;
    (task.earlier_verdict, task.backoff, task.failures) = (None, None, 0);
    let mut notes = tx.comments(task.id)?.into_iter().filter(Comment::needs_a_disposition);
    notes.try_for_each(|note| tx.put(&Comment { sent_back: true, ..note }))?;

    let can_rework = !run.pulled || tx.is_enrolled(&run.actor)?;
    let review = &mut task.review;
    review.owed.retain(|owed| owed.result != result);
    review.returned.retain(|returned| returned.result != result);
    review.returned.push(Returned {
        result,
        author: can_rework.then(|| run.own_profile().clone()),
        host: run.only_host(),
    });
    (review.accepted, review.rejections) = (false, review.rejections + 1);
    review.unattended_rejections =
        if decider == Decider::Person { 0 } else { review.unattended_rejections + 1 };
    let (round, unattended) = (review.rejections, review.unattended_rejections);
    let what = EventData::SentBack { result, finding, reason: reason.clone(), round };
    match reviewer {
        Some(reviewer) => tx.emit_run(&by, &tx.run(reviewer)?, what)?,
        None => tx.emit_task(&by, task, what)?,
    }

    let most = run.review.delivery.review_rounds;
    let (cause, why) = if decider == Decider::Person {
        return Ok(());
    } else if task.spec.command.is_some() && finding != Finding::Rejected {
        (BlockCause::Landing, format!("{reason}; a task's own command is not run again"))
    } else if unattended > most {
        let times = text::count(most, "time");
        (
            BlockCause::Rounds,
            format!("it may be sent back {times} without a person, and is still not right: {reason}"),
        )
    } else if let Some(spent) = budgets::past_task_budget(tx, &run.actor, task) {
        (BlockCause::Budget, spent)
    } else {
        return Ok(());
    };
    set_block(tx, &by, task, cause, why)
}
