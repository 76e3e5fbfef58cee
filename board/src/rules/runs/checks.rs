//! Checking a result: committing it if it is in a worktree, and then running `verify`. Each of those is one more
//! launch of the same run, once its worker's processes are gone.
//!
//! Between two launches the run is parked and first in line, so the seat that it frees is the seat that it gets.

use crate::text::excerpt;
use crate::{
    BlockCause, Check, Exit, Fault, Host, Name, Reason, Result, Run, Seat, Span, Status, Task, Tx, What,
};

/// A check that is cut short this often is taken to be the cause.
const INTERRUPTIONS: u32 = 10;
const LONGEST_PAUSE: Span = Span::minutes(5);

impl Tx<'_> {
    /// Takes in a result that was just submitted: it counts now, or once it has been checked.
    pub(super) fn receive_result(&self, run: &mut Run, task: &mut Task) -> Result<()> {
        if run.limits.verify.is_none() && !run.uncommitted {
            return self.count_result(run, task);
        }
        run.check = Some(Check::Pending { interruptions: 0, not_before: None });
        Ok(())
    }

    fn count_result(&self, run: &Run, task: &mut Task) -> Result<()> {
        task.results.push(run.id);
        task.for_review |= run.pulled && !task.spec.opened;
        task.releases = 0;
        self.note_success(run)
    }

    /// Gives a run whose check is pending its seat back, to run that check.
    pub fn begin_check(&self, run: &mut Run, host: &Host) -> Result<()> {
        let Some(Check::Pending { interruptions, .. }) = run.check else { return Ok(()) };
        run.relaunch(host);
        run.check = Some(Check::Running { interruptions });
        run.check_launch = Some(run.launches);
        if let Some(verify) = run.limits.verify.as_ref().filter(|_| !run.uncommitted) {
            self.tell_run(&Name::drover(), run, What::Verifying { command: excerpt(&verify.command) })?;
        }
        self.store.put_run(run)
    }

    /// The whole process tree of a check is gone. `before` is the commit that the run had when that began.
    pub(super) fn record_check(&self, mut run: Run, exit: &Exit, before: Option<String>) -> Result<()> {
        let (by, mut task) = (Name::drover(), self.task(run.task)?);
        run.seat = Seat::Free;
        let Some(Check::Running { interruptions }) = run.check else {
            return self.conclude(&by, &mut run, &mut task);
        };
        let interruption = match &exit.status {
            // However it answers the signal, that says nothing of the result.
            _ if run.stop_ordered => Some(("the fleet was stopped", 0)),
            Status::NeverStarted => Some(("drover was stopped before it could start", 0)),
            Status::Lost(why)
            | Status::Unstartable { fault: Fault::Profile | Fault::Workspace | Fault::Machine, error: why } => {
                Some((why.as_str(), 1))
            }
            Status::Code(0) if run.uncommitted && exit.checkout.is_none() => {
                Some(("its commit could not be read", 1))
            }
            Status::Code(_) | Status::Signal(_) | Status::Unstartable { fault: Fault::Task, .. } => None,
        };
        match (
            interruption.filter(|(_, count)| interruptions + count < INTERRUPTIONS),
            fault_found(&run, exit),
        ) {
            (Some((why, count)), _) => {
                let pause = (count > 0 && interruptions > 0)
                    .then(|| Span::seconds(1).doubled(interruptions, LONGEST_PAUSE));
                run.check = Some(Check::Pending {
                    interruptions: interruptions + count,
                    not_before: pause.map(|pause| self.now + pause),
                });
                self.tell_run(&by, &run, What::VerifyInterrupted { detail: excerpt(why) })?;
            }
            (None, None) if run.uncommitted => self.note_commit(&mut run, &mut task, before)?,
            (None, None) => {
                run.check = Some(Check::Passed);
                self.tell_run(&by, &run, What::Verified {})?;
                self.count_result(&run, &mut task)?;
            }
            (None, Some(detail)) => self.reject(&mut run, &mut task, detail, &exit.output)?,
        }
        self.end_probe(&run, false)?;
        self.conclude(&by, &mut run, &mut task)
    }

    fn note_commit(&self, run: &mut Run, task: &mut Task, before: Option<String>) -> Result<()> {
        run.uncommitted = false;
        let commit = run.checkout.as_ref().map(|checkout| checkout.commit.clone());
        if let Some(commit) = commit.filter(|commit| Some(commit) != before.as_ref()) {
            self.tell_run(&Name::drover(), run, What::Committed { commit })?;
        }
        run.check = run.limits.verify.as_ref().map(|_| Check::Pending { interruptions: 0, not_before: None });
        if run.check.is_none() { self.count_result(run, task) } else { Ok(()) }
    }

    /// Fails the attempt whose result this is.
    pub(super) fn reject(&self, run: &mut Run, task: &mut Task, detail: String, output: &str) -> Result<()> {
        let by = Name::drover();
        run.check = Some(Check::Rejected { detail: detail.clone(), output: output.to_owned() });
        task.results.retain(|&result| result != run.id);
        self.tell_run(&by, run, What::Rejected { detail: excerpt(&detail) })?;
        self.charge_task(&by, run, task, Reason::Exit, &detail)?;
        // Spending that was let pass for the sake of this result must not buy another attempt.
        if let Some(reason) = self.past_own_budget(run, task).filter(|_| task.block.is_none()) {
            self.set_block(&by, task, BlockCause::Budget, reason)?;
        }
        task.quote_output(output);
        self.pass_ownership(run, task)
    }

    /// A run that has submitted asks for a decision after all. It may have been one of the worker's children that
    /// submitted, so the block wins.
    pub(super) fn block_over_result(
        &self,
        by: &Name,
        run: &mut Run,
        task: &mut Task,
        reason: String,
    ) -> Result<()> {
        let leave_by = run.stop_at;
        run.detail = Some(reason.clone());
        self.tell_run(by, run, What::RunBlocked { reason: excerpt(&reason) })?;
        self.drop_result(by, run, task, "the run has asked for a decision since it submitted")?;
        run.stop_at = leave_by;
        self.set_block(by, task, BlockCause::Worker, reason)
    }

    /// Gives up on the results of `task` that have not been verified, and stops their checks.
    pub(super) fn drop_unverified(&self, by: &Name, task: &mut Task, detail: &str) -> Result<()> {
        let mut unverified = self.open_runs(task)?.into_iter().filter(Run::awaits_check);
        unverified.try_for_each(|mut run| self.drop_result(by, &mut run, task, detail))
    }

    pub(super) fn drop_result(&self, by: &Name, run: &mut Run, task: &mut Task, detail: &str) -> Result<()> {
        run.check = Some(Check::Dropped);
        task.results.retain(|&result| result != run.id);
        match run.seat {
            Seat::Taken => run.stop_at = Some(self.now),
            Seat::Parked | Seat::Free => run.seat = Seat::Free,
        }
        self.tell_run(by, run, What::ResultDropped { detail: excerpt(detail) })?;
        self.end_probe(run, false)?;
        self.pass_ownership(run, task)?;
        self.put_back(run, task)
    }
}

/// Why a check that ended with `exit` rejects the result, if it does.
fn fault_found(run: &Run, exit: &Exit) -> Option<String> {
    let complaint = if exit.complaint.is_empty() { String::new() } else { format!(": {}", exit.complaint) };
    let (step, limit) = if run.uncommitted {
        ("committing it", "its time limit")
    } else {
        ("`verify`", "its verify_timeout")
    };
    let how = match (&exit.status, exit.over_memory) {
        _ if exit.timed_out => format!("passed {limit} of {}", run.check_timeout()),
        (_, Some(_)) => "passed the memory_limit".into(),
        (Status::Code(0), ..) if run.uncommitted && exit.checkout.is_none() => {
            format!("failed: {}", exit.git_error.as_deref().unwrap_or("the commit could not be read"))
        }
        (Status::Code(0), ..) => return None,
        (Status::Code(code), ..) => format!("exited with code {code}{complaint}"),
        (Status::Signal(signal), ..) => format!("was killed by signal {signal}"),
        (Status::Unstartable { error, .. }, ..) if run.uncommitted => format!("failed: {error}"),
        (Status::Unstartable { error, .. }, ..) => format!("could not be started: {error}"),
        (Status::Lost(_) | Status::NeverStarted, ..) => format!("was cut short {INTERRUPTIONS} times"),
    };
    Some(format!("the result was rejected, since {step} {how}"))
}
