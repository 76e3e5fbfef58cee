//! What a worker's exit means for its run, its task and its profile.

use std::borrow::Cow;

use super::ending::{self, End};
use super::outages::{self, ProfileOutage, agent_trouble};
use super::{checks, closing, spending, steering};
use crate::rules::locks;
use crate::rules::profiles::holds;
use crate::text::{self, excerpt};
use crate::{
    AgentError, BlockCause, Checkout, EventData, Exit, Fault, HoldCause, Name, Reason, Remedy, Result, Run,
    RunState, Seat, Span, Spec, Status, Submission, Task, Tx, WriteTx,
};

/// The exit code for "rate-limited; try later" (`EX_TEMPFAIL`).
const RATE_LIMITED: i32 = 75;

/// The exit code for "this needs a decision" (`EX_CONFIG`).
const NEEDS_DECISION: i32 = 78;

/// Past this many in a row, it is likely the task that signals its keeper or restarts the machine.
const FREE_SHUTDOWNS: u32 = 3;

const LEFTOVERS_KEPT: usize = 40;

/// The worker's whole process tree is gone. If its run is still live, the exit decides how it ends.
pub fn record_exit(tx: &WriteTx, mut run: Run, exit: &Exit) -> Result<()> {
    let Some(news) = &exit.agent else { return close_launch(tx, run, exit) };
    let (id, spent) = (run.id, spending::note_agent_report(tx, &mut run, news)?);
    let own = outages::as_the_tasks_own(tx, &mut run, exit)?;
    close_launch(tx, run, own.as_ref().unwrap_or(exit))?;
    if spent { spending::enforce_budget(tx, &mut tx.run(id)?) } else { Ok(()) }
}

fn close_launch(tx: &WriteTx, mut run: Run, exit: &Exit) -> Result<()> {
    let before = run.place.checkout.as_ref().map(|checkout| checkout.commit.clone());
    run.note_checkout(exit);
    run.teardown.survivors.clear();
    super::denials::note_denials(tx, &mut run, &exit.denied)?;
    note_leftovers(tx, &mut run, exit)?;
    if let Some(detail) = &exit.git_error {
        tx.emit_run(&Name::drover(), &run, EventData::GitFailed { detail: excerpt(detail) })?;
    }
    run.usage.cpu = [run.usage.cpu, exit.cpu]
        .into_iter()
        .flatten()
        .reduce(|a, b| Span::from_millis(a.millis() + b.millis()));
    run.usage.peak_memory = run.usage.peak_memory.max(exit.peak_memory);
    if run.is_checking() {
        return checks::record_check(tx, run, exit, before);
    }
    // An agent calls its model once more after asking, and a refusal then must not cost it the question.
    let outage = ProfileOutage::of(exit);
    if steering::prepare_to_go_on(&mut run, exit) {
        return park(tx, &mut run, outage.as_ref());
    }
    if run.question.is_some()
        && matches!(exit.status, Status::Code(code) if code == 0 || outage.is_some())
        && !exit.timed_out
        && exit.over_memory.is_none()
    {
        return park(tx, &mut run, outage.as_ref());
    }
    let by = Name::drover();
    let mut task = tx.task(run.task)?;
    run.seat = Seat::Free;
    let exit = &with_fault_assigned(tx, &run, &task, exit)?;
    let (started, exit_code, signal) = match exit.status {
        Status::Code(code) => (true, Some(code), None),
        Status::Signal(signal) => (true, None, Some(signal)),
        Status::Lost(_) | Status::Unstartable { fault: Fault::Task | Fault::Prerequisites, .. } => {
            (true, None, None)
        }
        Status::NeverStarted
        | Status::Unstartable { fault: Fault::Profile | Fault::Workspace | Fault::Machine, .. } => {
            (false, None, None)
        }
    };
    (run.exit.exit_code, run.exit.signal) = (exit_code, signal);
    if !started && run.launches == 1 && !run.is_review() {
        task.tries = task.tries.saturating_sub(1);
    }
    locks::note_changes(tx, &mut run, &task, exit.changed.as_deref())?;
    tx.emit_run(&by, &run, EventData::Exited { exit_code: run.exit.exit_code, signal: run.exit.signal })?;
    if run.state.is_live() {
        task.shutdowns =
            if started && !exit.shut_down { 0 } else { task.shutdowns + u32::from(exit.shut_down) };
        let end = match &exit.status {
            Status::Lost(why) if exit.shut_down && task.shutdowns <= FREE_SHUTDOWNS => {
                End::Without(Reason::Shutdown, why.clone())
            }
            Status::Lost(why) if exit.shut_down => End::Without(
                Reason::Lost,
                format!("{why}; that counts after {FREE_SHUTDOWNS} times in a row"),
            ),
            _ => judge(&run, &task.spec, exit),
        };
        ending::mark_ended(tx, &by, &mut run, &mut task, end)?;
        run.ended_at = Some(exit.at.max(run.started_at).min(tx.now));
    } else if run.has_result() {
        reconsider_result(tx, &mut run, &mut task, exit)?;
    }
    if run.state != RunState::Submitted && !exit.output.is_empty() {
        run.exit.last_output = Some(exit.output.clone());
        task.quote_output(&exit.output);
    }
    let resets_at = outage.as_ref().and_then(|outage| outage.ends);
    let held = match (&exit.status, outage) {
        (Status::Unstartable { fault, error }, _) if !started => {
            Some(holds::hold_broken(tx, &run, *fault, error))
        }
        _ if run.reason == Some(Reason::RateLimited) && !run.limits.shell => Some(holds::hold_profile(
            tx,
            &run,
            HoldCause::RateLimited,
            run.detail.as_deref().unwrap_or_default(),
            resets_at,
        )),
        (_, outage) => {
            outage.map(|outage| holds::hold_profile(tx, &run, outage.cause, &outage.reason, resets_at))
        }
    };
    let held = held.transpose()?.is_some();
    // An error that may be this task's own is best probed by another.
    let yields = run.probing || run.reason == Some(Reason::Provider);
    task.failed_probe = if held && yields { Some(run.id) } else { task.failed_probe.filter(|_| held) };
    let heard_out = started
        && run.state != RunState::Cancelled
        && !matches!(run.reason, Some(Reason::Shutdown | Reason::Lost));
    holds::end_probe(tx, &run, heard_out && !held)?;
    closing::store_and_settle(tx, &by, &mut run, &mut task)
}

/// `exit`, but with the task to blame if it alone cannot be started on its profile.
fn with_fault_assigned<'e>(tx: &Tx, run: &Run, task: &Task, exit: &'e Exit) -> Result<Cow<'e, Exit>> {
    Ok(match (&exit.status, task.failed_probe) {
        (Status::Unstartable { fault: Fault::Profile | Fault::Workspace, error }, Some(probe))
            if holds::starts_others(tx, run, probe)? =>
        {
            let status = Status::Unstartable { fault: Fault::Task, error: error.clone() };
            Cow::Owned(Exit { status, ..exit.clone() })
        }
        _ => Cow::Borrowed(exit),
    })
}

fn note_leftovers(tx: &WriteTx, run: &mut Run, exit: &Exit) -> Result<()> {
    run.teardown.leftovers.clear();
    if exit.stopped.is_empty() {
        return Ok(());
    }
    run.teardown.stopped.extend(exit.stopped.iter().cloned());
    let dropped =
        run.teardown.stopped.drain(..run.teardown.stopped.len().saturating_sub(LEFTOVERS_KEPT)).count();
    let some = |count: usize| Some(count).filter(|&count| count > 0);
    run.teardown.stopped_left_out =
        some(run.teardown.stopped_left_out.unwrap_or(0) + dropped + exit.stopped_left_out);
    let what = EventData::LeftoversStopped {
        processes: exit.stopped.clone(),
        processes_left_out: some(exit.stopped_left_out),
    };
    tx.emit_run(&Name::drover(), run, what)
}

/// A result that was submitted before the exit does not stand if its output was cut, or if the worker then asked
/// for a decision.
fn reconsider_result(tx: &WriteTx, run: &mut Run, task: &mut Task, exit: &Exit) -> Result<()> {
    let by = Name::drover();
    match (cut_short(run, exit), &exit.status) {
        (Some((Reason::Shutdown, detail)), _) => checks::drop_result(tx, &by, run, task, &detail),
        (Some((_, detail)), _) => {
            checks::reject(tx, run, task, format!("the result was rejected, since {detail}"), &exit.output)
        }
        (None, Status::Code(NEEDS_DECISION)) if !task.spec.plain_exit_codes => {
            checks::block_over_result(tx, &by, run, task, decision_needed(exit))
        }
        (None, _) => Ok(()),
    }
}

fn park(tx: &WriteTx, run: &mut Run, outage: Option<&ProfileOutage>) -> Result<()> {
    run.seat = Seat::Parked;
    run.stopwatch.stop(tx.now);
    outage
        .into_iter()
        .try_for_each(|outage| holds::hold_profile(tx, run, outage.cause, &outage.reason, outage.ends))?;
    // With a question or a hold to wait for, it is an ordinary parked run. Otherwise a probe stays the probe.
    run.steering.interrupting &= run.state == RunState::Working && outage.is_none();
    if !run.steering.interrupting {
        holds::end_probe(tx, run, outage.is_none())?;
        tx.emit_run(&Name::drover(), run, EventData::Parked {})?;
    }
    tx.store.put_run(run)
}

/// Why a result does not stand: a process that the worker left was stopped in the middle of its work.
fn cut_short(run: &Run, exit: &Exit) -> Option<(Reason, String)> {
    let busy: Vec<_> = exit.stopped.iter().filter(|leftover| leftover.busy).collect();
    if busy.is_empty() {
        return None;
    }
    let left = format!("it exited and left {} running", text::some_of(&busy, 3));
    Some(match run.teardown.stop_ordered {
        true => (Reason::Shutdown, format!("{left}, and the fleet was stopped before that had finished")),
        false => (
            Reason::Exit,
            format!(
                "{left}, which had to be stopped, so its output may be cut; wait for it, or raise `exit_grace`"
            ),
        ),
    })
}

fn decision_needed(exit: &Exit) -> String {
    match exit.complaint.as_str() {
        "" => format!("it exited with code {NEEDS_DECISION} and gave no reason"),
        reason => reason.to_owned(),
    }
}

/// How a run ends whose worker left without saying.
fn judge(run: &Run, spec: &Spec, exit: &Exit) -> End {
    let complaint = Some(exit.complaint.as_str()).filter(|line| !line.is_empty());
    let with_complaint = |what: String| complaint.map_or(what.clone(), |line| format!("{what}: {line}"));
    if let Some((held, limit)) = exit.over_memory.zip(run.limits.memory_limit) {
        // A cgroup lets them go no further than the limit.
        let how =
            if held > limit { format!("held {}, past", text::rough_size(held)) } else { "reached".into() };
        let detail = format!("its processes {how} the memory_limit of {}", text::rough_size(limit));
        return End::Without(Reason::Memory, detail);
    }
    if let Some(trouble) = agent_trouble(exit) {
        let said = trouble.sentence();
        return match trouble {
            AgentError::RateLimited { .. } => End::Without(Reason::RateLimited, said),
            AgentError::Unauthenticated { .. } => End::BrokenProfile(said),
            AgentError::Provider { .. } => End::Without(Reason::Provider, said),
            AgentError::Failed { .. } => End::Without(Reason::Exit, said),
        };
    }
    if let Some((reason, detail)) = cut_short(run, exit).filter(|_| exit.status == Status::Code(0)) {
        return End::Without(reason, detail);
    }
    match &exit.status {
        _ if exit.timed_out => End::timed_out(run),
        Status::Code(0) if spec.restart == Some(crate::Restart::Always) => {
            End::Without(Reason::Exit, "exit code 0".into())
        }
        // A server's 75 says nothing about its profile's provider.
        Status::Code(RATE_LIMITED) if run.limits.service => {
            End::Without(Reason::Exit, with_complaint(format!("exit code {RATE_LIMITED}")))
        }
        Status::Code(0) if run.is_review() => End::Without(
            Reason::NoResult,
            format!(
                "it exited with no verdict; a review ends with `{}` or `{}`",
                Remedy::Approve { task: None },
                Remedy::Reject { task: None }
            ),
        ),
        Status::Code(0) if run.limits.require_submit => {
            let tool = if exit.agent.is_some() { "`kanban_complete` or " } else { "" };
            End::Without(
                Reason::NoResult,
                format!("it exited with code 0 but did not call {tool}`{}`", Remedy::Submit),
            )
        }
        Status::Code(0) => End::Submitted(Submission {
            summary: Some(exit.stdout.clone()).filter(|summary| !summary.is_empty()),
            ..Submission::default()
        }),
        Status::Code(RATE_LIMITED) if !spec.plain_exit_codes => End::Without(
            Reason::RateLimited,
            with_complaint(format!("rate-limited (exit code {RATE_LIMITED})")),
        ),
        Status::Code(NEEDS_DECISION) if !spec.plain_exit_codes => {
            End::Blocked(BlockCause::Worker, decision_needed(exit))
        }
        Status::Code(code) => End::Without(Reason::Exit, with_complaint(format!("exit code {code}"))),
        Status::Signal(signal) => End::Without(Reason::Signal, format!("killed by signal {signal}")),
        Status::Lost(why) => End::Without(Reason::Lost, why.clone()),
        Status::NeverStarted => {
            End::Without(Reason::Shutdown, "drover was stopped before the worker could start".into())
        }
        Status::Unstartable { fault: Fault::Task, error } => End::Without(Reason::Spawn, error.clone()),
        Status::Unstartable { fault: Fault::Prerequisites, error } => {
            End::Blocked(BlockCause::PrerequisitesConflict, error.clone())
        }
        Status::Unstartable { fault: Fault::Profile | Fault::Workspace | Fault::Machine, error } => {
            End::BrokenProfile(error.clone())
        }
    }
}

impl Run {
    /// Takes from `exit` where the worktree stands, or that it was never made.
    pub(super) fn note_checkout(&mut self, exit: &Exit) {
        if let Some(checkout) = &exit.checkout {
            self.place.branch = checkout.branch.clone().or(self.place.branch.take());
            // Only the launch that commits a result lists its files.
            let listed = self
                .place
                .checkout
                .take()
                .filter(|earlier| earlier.commit == checkout.commit)
                .and_then(|earlier| earlier.changed_files);
            self.place.checkout = Some(Checkout {
                changed_files: checkout.changed_files.clone().or(listed),
                ..checkout.as_ref().clone()
            });
        } else if self.place.checkout.is_none()
            && !self.is_checking()
            && matches!(exit.status, Status::NeverStarted | Status::Unstartable { .. })
        {
            self.place.branch = None;
        }
    }
}
