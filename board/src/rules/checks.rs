//! Verifying a result. The check is one more launch of the same run, once its worker's processes are gone.
//!
//! Between the two the run is parked and first in line, so the seat that it frees is the seat that it gets.

use super::excerpt;
use crate::{
    BlockCause, Check, Exit, Fault, Host, Name, Reason, Result, Run, Seat, Span, Status, Task, Tx, What,
};

/// A check that is cut short this often is taken to be the cause.
const INTERRUPTIONS: u32 = 10;
const LONGEST_PAUSE: Span = Span::minutes(5);

impl Tx<'_> {
    /// Takes in a result that was just submitted: it counts now, or once it has been checked.
    pub(super) fn receive_result(&self, run: &mut Run, task: &mut Task) -> Result<()> {
        if run.limits.verify.is_none() {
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
        let (Some(Check::Pending { interruptions, .. }), Some(verify)) =
            (run.check.clone(), run.limits.verify.clone())
        else {
            return Ok(());
        };
        run.relaunch(host);
        run.check = Some(Check::Running { interruptions });
        run.check_launch = Some(run.launches);
        self.tell_run(&Name::drover(), run, What::Verifying { command: excerpt(&verify.command) })?;
        self.store.put_run(run)
    }

    /// The whole process tree of a check is gone.
    pub(super) fn record_check(&self, mut run: Run, exit: &Exit) -> Result<()> {
        let (by, mut task) = (Name::drover(), self.task(run.task)?);
        run.seat = Seat::Free;
        let Some(Check::Running { interruptions }) = run.check else {
            return self.conclude(&by, &mut run, &mut task);
        };
        let interruption = match &exit.status {
            // However it answers the signal, that says nothing of the result.
            _ if run.stop_ordered => Some(("the fleet was stopped", 0)),
            Status::NeverStarted => Some(("drover was stopped before it could start", 0)),
            Status::Lost(why) | Status::Unstartable { fault: Fault::Profile, error: why } => {
                Some((why.as_str(), 1))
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
            (None, None) => {
                run.check = Some(Check::Passed);
                self.tell_run(&by, &run, What::Verified {})?;
                self.count_result(&run, &mut task)?;
            }
            (None, Some(detail)) => {
                run.check = Some(Check::Rejected { detail: detail.clone(), output: exit.output.clone() });
                self.tell_run(&by, &run, What::Rejected { detail: excerpt(&detail) })?;
                self.charge_task(&by, &run, &mut task, Reason::Exit, &detail)?;
                // Spending that was let pass for the sake of this result must not buy another attempt.
                if let Some(reason) = self.past_own_budget(&run, &task).filter(|_| task.block.is_none()) {
                    self.set_block(&by, &mut task, BlockCause::Budget, reason)?;
                }
                task.quote_output(&exit.output);
                self.pass_ownership(&run, &mut task)?;
            }
        }
        self.end_probe(&run, false)?;
        self.conclude(&by, &mut run, &mut task)
    }

    /// Gives up on the results of `task` that have not been verified, and stops their checks.
    pub(super) fn drop_unverified(&self, by: &Name, task: &mut Task, detail: &str) -> Result<()> {
        let mut unverified = self.open_runs(task)?.into_iter().filter(Run::awaits_check);
        unverified.try_for_each(|mut run| self.drop_result(by, &mut run, task, detail))
    }

    pub(super) fn drop_result(&self, by: &Name, run: &mut Run, task: &mut Task, detail: &str) -> Result<()> {
        run.check = Some(Check::Dropped);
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
    let how = match (&exit.status, &run.limits.verify, exit.over_memory) {
        (_, Some(verify), _) if exit.timed_out => format!("passed its verify_timeout of {}", verify.timeout),
        (_, _, Some(_)) => "passed the memory_limit".into(),
        (Status::Code(0), ..) => return None,
        (Status::Code(code), ..) => format!("exited with code {code}{complaint}"),
        (Status::Signal(signal), ..) => format!("was killed by signal {signal}"),
        (Status::Unstartable { error, .. }, ..) => format!("could not be started: {error}"),
        (Status::Lost(_) | Status::NeverStarted, ..) => format!("was cut short {INTERRUPTIONS} times"),
    };
    Some(format!("the result was rejected, since `verify` {how}"))
}
