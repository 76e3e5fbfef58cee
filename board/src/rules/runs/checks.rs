//! Checking a result: committing it if it is in a worktree, and then running `verify`. Each of those is one more
//! launch of the same run, once its worker's processes are gone.
//!
//! Between two launches the run is parked and first in line, so the seat that it frees is the seat that it gets.

use super::{closing, retries};
use crate::rules::profiles::{budgets, holds};
use crate::rules::tasks::settle::set_block;
use crate::text::excerpt;
use crate::{
    BlockCause, Check, EventData, Exit, Fault, Host, Mutation, Name, Reason, Result, Run, Seat, Span, Status,
    Task, WriteTx,
};

/// A check that is cut short this often is taken to be the cause.
const INTERRUPTIONS: u32 = 10;
const LONGEST_PAUSE: Span = Span::minutes(5);

/// Takes in a result that was just submitted: it counts now, or once it has been checked.
pub(super) fn receive_result(tx: &WriteTx, run: &mut Run, task: &mut Task) -> Result<()> {
    if (run.limits.verify.is_none() && !run.checking.uncommitted) || Mutation::SkipTheCheck.is_on() {
        return count_result(tx, run, task);
    }
    run.checking.check = Some(Check::Pending { interruptions: 0, not_before: None });
    Ok(())
}

fn count_result(tx: &WriteTx, run: &Run, task: &mut Task) -> Result<()> {
    task.results.push(run.id);
    task.for_review |= run.pulled && !task.spec.opened;
    task.releases = 0;
    holds::note_success(tx, run)
}

/// Gives a run whose check is pending its seat back, to run that check.
pub fn begin_check(tx: &WriteTx, run: &mut Run, host: &Host) -> Result<()> {
    let Some(Check::Pending { interruptions, .. }) = run.checking.check else { return Ok(()) };
    run.relaunch(host);
    run.checking.check = Some(Check::Running { interruptions });
    run.checking.check_launch = Some(run.launches);
    if let Some(verify) = run.limits.verify.as_ref().filter(|_| !run.checking.uncommitted) {
        tx.emit_run(&Name::drover(), run, EventData::Verifying { command: excerpt(&verify.command) })?;
    }
    tx.store.put_run(run)
}

/// The whole process tree of a check is gone. `before` is the commit that the run had when that began.
pub(super) fn record_check(tx: &WriteTx, mut run: Run, exit: &Exit, before: Option<String>) -> Result<()> {
    let (by, mut task) = (Name::drover(), tx.task(run.task)?);
    run.seat = Seat::Free;
    let Some(Check::Running { interruptions }) = run.checking.check else {
        return closing::store_and_settle(tx, &by, &mut run, &mut task);
    };
    let interruption = match &exit.status {
        // However it answers the signal, that says nothing of the result.
        _ if run.teardown.stop_ordered => Some(("the fleet was stopped", 0)),
        Status::NeverStarted => Some(("drover was stopped before it could start", 0)),
        Status::Lost(why)
        | Status::Unstartable { fault: Fault::Profile | Fault::Workspace | Fault::Machine, error: why } => {
            Some((why.as_str(), 1))
        }
        Status::Code(0) if run.checking.uncommitted && exit.checkout.is_none() => {
            Some(("its commit could not be read", 1))
        }
        Status::Code(_)
        | Status::Signal(_)
        | Status::Unstartable { fault: Fault::Task | Fault::Prerequisites, .. } => None,
    };
    // A repository or a remote that is out of reach says nothing of the result, however long that lasts.
    let is_out_of_reach = matches!(exit.status, Status::Unstartable { fault: Fault::Workspace, .. });
    let interruption =
        interruption.filter(|(_, count)| interruptions + count < INTERRUPTIONS || is_out_of_reach);
    run.checking.check_interrupted = interruption.map(|(why, _)| excerpt(why));
    match (interruption, fault_found(&run, exit)) {
        (Some((why, count)), _) => {
            let pause = (count > 0 && interruptions > 0)
                .then(|| Span::seconds(1).doubled(interruptions, LONGEST_PAUSE));
            run.checking.check = Some(Check::Pending {
                interruptions: (interruptions + count).min(INTERRUPTIONS - 1),
                not_before: pause.map(|pause| tx.now + pause),
            });
            tx.emit_run(&by, &run, EventData::VerifyInterrupted { detail: excerpt(why) })?;
        }
        (None, None) if run.checking.uncommitted => note_commit(tx, &mut run, &mut task, before)?,
        (None, None) => {
            run.checking.check = Some(Check::Passed);
            tx.emit_run(&by, &run, EventData::Verified {})?;
            count_result(tx, &run, &mut task)?;
        }
        (None, Some(detail)) => reject(tx, &mut run, &mut task, detail, &exit.output)?,
    }
    holds::end_probe(tx, &run, false)?;
    closing::store_and_settle(tx, &by, &mut run, &mut task)
}

fn note_commit(tx: &WriteTx, run: &mut Run, task: &mut Task, before: Option<String>) -> Result<()> {
    run.checking.uncommitted = false;
    let commit = run.place.checkout.as_ref().map(|checkout| checkout.commit.clone());
    if let Some(commit) = commit.filter(|commit| Some(commit) != before.as_ref()) {
        tx.emit_run(&Name::drover(), run, EventData::Committed { commit })?;
    }
    run.checking.check =
        run.limits.verify.as_ref().map(|_| Check::Pending { interruptions: 0, not_before: None });
    if run.checking.check.is_none() { count_result(tx, run, task) } else { Ok(()) }
}

/// Fails the attempt whose result this is.
pub(super) fn reject(
    tx: &WriteTx,
    run: &mut Run,
    task: &mut Task,
    detail: String,
    output: &str,
) -> Result<()> {
    let by = Name::drover();
    run.checking.check = Some(Check::Rejected { detail: detail.clone(), output: output.to_owned() });
    task.results.retain(|&result| result != run.id);
    tx.emit_run(&by, run, EventData::Rejected { detail: excerpt(&detail) })?;
    retries::count_against_task(tx, &by, run, task, Reason::Exit, &detail)?;
    // Spending that was let pass for the sake of this result must not buy another attempt.
    if let Some(reason) = budgets::past_own_budget(tx, run, task)?.filter(|_| task.block.is_none()) {
        set_block(tx, &by, task, BlockCause::Budget, reason)?;
    }
    task.quote_output(output);
    closing::pass_ownership(tx, run, task)
}

/// A run that has submitted asks for a decision after all. It may have been one of the worker's children that
/// submitted, so the block wins.
pub(crate) fn block_over_result(
    tx: &WriteTx,
    by: &Name,
    run: &mut Run,
    task: &mut Task,
    reason: String,
) -> Result<()> {
    let leave_by = run.teardown.stop_at;
    run.detail = Some(reason.clone());
    tx.emit_run(by, run, EventData::RunBlocked { reason: excerpt(&reason) })?;
    drop_result(tx, by, run, task, "the run has asked for a decision since it submitted")?;
    run.teardown.stop_at = leave_by;
    set_block(tx, by, task, BlockCause::Worker, reason)
}

/// Gives up on the results of `task` that have not been verified, and stops their checks.
pub(crate) fn drop_unverified(tx: &WriteTx, by: &Name, task: &mut Task, detail: &str) -> Result<()> {
    let mut unverified = tx.open_runs(task)?.into_iter().filter(Run::awaits_check);
    unverified.try_for_each(|mut run| drop_result(tx, by, &mut run, task, detail))
}

pub(crate) fn drop_result(
    tx: &WriteTx,
    by: &Name,
    run: &mut Run,
    task: &mut Task,
    detail: &str,
) -> Result<()> {
    run.checking.check = Some(Check::Dropped);
    task.results.retain(|&result| result != run.id);
    match run.seat {
        Seat::Taken => run.teardown.stop_at = Some(tx.now),
        Seat::Parked | Seat::Free => run.seat = Seat::Free,
    }
    tx.emit_run(by, run, EventData::ResultDropped { detail: excerpt(detail) })?;
    holds::end_probe(tx, run, false)?;
    closing::pass_ownership(tx, run, task)?;
    closing::store_run(tx, run, task)
}

/// Why a check that ended with `exit` rejects the result, if it does.
fn fault_found(run: &Run, exit: &Exit) -> Option<String> {
    let complaint = if exit.complaint.is_empty() { String::new() } else { format!(": {}", exit.complaint) };
    let (step, limit) = if run.checking.uncommitted {
        ("committing it", "its time limit")
    } else {
        ("`verify`", "its verify_timeout")
    };
    let how = match (&exit.status, exit.over_memory) {
        _ if exit.timed_out => format!("passed {limit} of {}", run.check_timeout()),
        (_, Some(_)) => "passed the memory_limit".into(),
        (Status::Code(0), ..) if run.checking.uncommitted && exit.checkout.is_none() => {
            format!("failed: {}", exit.git_error.as_deref().unwrap_or("the commit could not be read"))
        }
        (Status::Code(0), ..) => return None,
        (Status::Code(code), ..) => format!("exited with code {code}{complaint}"),
        (Status::Signal(signal), ..) => format!("was killed by signal {signal}"),
        (Status::Unstartable { error, .. }, ..) if run.checking.uncommitted => format!("failed: {error}"),
        (Status::Unstartable { error, .. }, ..) => format!("could not be started: {error}"),
        (Status::Lost(_) | Status::NeverStarted, ..) => format!("was cut short {INTERRUPTIONS} times"),
    };
    Some(format!("the result was rejected, since {step} {how}"))
}
