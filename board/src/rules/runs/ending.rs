//! The end of a run.
//!
//! The board ends a run; only the kernel ends a process. So ending a run and closing it are two
//! steps, and the task stays `running` in between.

use super::{checks, closing, retries};
use crate::rules::profiles::holds;
use crate::rules::tasks::settle::set_block;
use crate::text::excerpt;
use crate::{
    Backoff, BlockCause, Check, Ending, EventData, Mutation, Name, Question, QuestionState, Reason, Result,
    Run, RunState, Seat, Submission, Task, Verdict, WriteTx,
};

/// How a run ends.
pub(crate) enum End {
    Submitted(Submission),
    /// A reviewer has given its verdict, with these words.
    Reviewed {
        approves: bool,
        reason: Option<String>,
    },
    Blocked(BlockCause, String),
    /// With no result, for a reason that the detail puts in words.
    Without(Reason, String),
    /// Its profile could not start it, which is not the task's fault.
    BrokenProfile(String),
}

impl End {
    pub fn timed_out(run: &Run) -> Self {
        Self::Without(
            Reason::Timeout,
            format!("it passed its timeout of {}", run.limits.timeout.unwrap_or_default()),
        )
    }

    /// Its lease has run out.
    pub fn silent(run: &Run) -> Self {
        let silence = if run.limits.renew_on == crate::RenewOn::Output {
            "no output or heartbeat"
        } else {
            "no heartbeat"
        };
        Self::Without(
            Reason::Lease,
            format!("{silence} for {}, so the lease ran out and the task is reclaimed", run.limits.lease),
        )
    }
}

/// Ends a live run, and charges its task. The caller stores both, through `conclude`.
pub(crate) fn mark_ended(tx: &WriteTx, by: &Name, run: &mut Run, task: &mut Task, end: End) -> Result<()> {
    run.ended_at = Some(tx.now);
    // A worker that ended its own run gets time to leave.
    run.teardown.stop_at = Some(if *by == run.actor { tx.now + run.limits.exit_grace } else { tx.now });
    if run.seat == Seat::Parked || Mutation::FreeTheSeatBeforeTheExit.is_on() {
        run.seat = Seat::Free;
    }
    record_end(tx, by, run, task, end)?;
    if task.spec.opened && run.state != RunState::Submitted {
        task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: run.detail.clone() });
    }
    withdraw_question(tx, run)?;
    closing::pass_ownership(tx, run, task)
}

fn record_end(tx: &WriteTx, by: &Name, run: &mut Run, task: &mut Task, end: End) -> Result<()> {
    match end {
        End::Submitted(Submission { summary, data, artifacts }) => {
            run.state = RunState::Submitted;
            tx.emit_run(by, run, EventData::Submitted { summary: summary.as_deref().map(excerpt) })?;
            (run.result.summary, run.result.data, run.result.artifacts) = (summary, data, artifacts);
            checks::receive_result(tx, run, task)
        }
        End::Reviewed { approves, reason } => {
            (run.state, run.review.approves, run.result.summary) =
                (RunState::Submitted, Some(approves), reason);
            holds::note_success(tx, run)
        }
        End::Blocked(cause, reason) => {
            run.state = RunState::Blocked;
            run.detail = Some(reason.clone());
            tx.emit_run(by, run, EventData::RunBlocked { reason: excerpt(&reason) })?;
            set_block(tx, by, task, cause, reason)
        }
        End::BrokenProfile(error) => end_without_result(tx, by, run, Reason::Spawn, &error),
        End::Without(reason, detail) => {
            end_without_result(tx, by, run, reason, &detail)?;
            if run.limits.service && reason != Reason::Question {
                return crate::rules::services::note_end(tx, run, task, reason, &detail);
            }
            retries::count_against_task(tx, by, run, task, reason, &detail)
        }
    }
}

fn end_without_result(tx: &WriteTx, by: &Name, run: &mut Run, reason: Reason, detail: &str) -> Result<()> {
    run.state = reason.state();
    run.reason = Some(reason);
    run.detail = Some(detail.to_owned());
    let ending = Ending { reason, detail: excerpt(detail) };
    let what = match run.state {
        RunState::Released => EventData::Released(ending),
        RunState::Expired => EventData::Expired(ending),
        RunState::Cancelled => EventData::RunCancelled(ending),
        RunState::Failed
        | RunState::Working
        | RunState::WaitingOnOwner
        | RunState::Submitted
        | RunState::Blocked => EventData::Failed(ending),
    };
    tx.emit_run(by, run, what)
}

/// Ends one live run and stores the outcome.
pub fn end_run(tx: &WriteTx, by: &Name, run: &mut Run, end: End) -> Result<()> {
    let mut task = tx.task(run.task)?;
    mark_ended(tx, by, run, &mut task, end)?;
    closing::store_and_settle(tx, by, run, &mut task)
}

/// Ends a pulled run whose time is up. It ended at its deadline, however much later that is
/// noticed, and its task's backoff counts from then. For a check, it is only its pause that ends.
pub fn expire_pulled_run(tx: &WriteTx, run: &mut Run) -> Result<()> {
    if let Some(Check::Pending { not_before, .. }) = &mut run.checking.check {
        *not_before = None;
        return tx.store.put_run(run);
    }
    let deadline = run.due_at().unwrap_or(tx.now);
    let end = if run.timeout_at() == Some(deadline) { End::timed_out(run) } else { End::silent(run) };
    let (by, mut task) = (Name::drover(), tx.task(run.task)?);
    mark_ended(tx, &by, run, &mut task, end)?;
    run.ended_at = Some(deadline);
    task.backoff = task.backoff.map(|backoff| Backoff { until: deadline + backoff.length, ..backoff });
    closing::store_and_settle(tx, &by, run, &mut task)
}

/// Ends every live run of `task` on a person's orders, and every check. The caller settles the task.
pub fn interrupt(tx: &WriteTx, by: &Name, task: &mut Task, reason: Reason, detail: &str) -> Result<()> {
    for mut run in tx.live_runs(task)? {
        mark_ended(tx, by, &mut run, task, End::Without(reason, detail.to_owned()))?;
        closing::store_run(tx, &mut run, task)?;
    }
    checks::drop_unverified(tx, by, task, detail)
}

/// Withdraws the open question of a run that is ending.
fn withdraw_question(tx: &WriteTx, run: &mut Run) -> Result<()> {
    let Some(question) = run.question.take().map(|id| tx.question(id)).transpose()? else {
        return Ok(());
    };
    if question.state != QuestionState::Open {
        return Ok(());
    }
    tx.emit_run(&Name::drover(), run, EventData::QuestionWithdrawn { question: question.id })?;
    tx.put(&Question { state: QuestionState::Withdrawn, ..question })
}
