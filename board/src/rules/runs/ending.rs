//! The end of a run, and what it costs its task.
//!
//! The board ends a run; only the kernel ends a process. So ending a run and closing it are two
//! steps, and the task stays `running` in between.

use crate::task::{Backoff, Verdict};
use crate::text::excerpt;
use crate::{
    BlockCause, Check, Ending, Name, Reason, Result, Run, RunState, Seat, Span, Submission, Task, Tx, What,
    text,
};

const LONGEST_BACKOFF: Span = Span::minutes(10);
const RELEASES_IN_A_ROW: u32 = 10;
const LONGEST_RATE_LIMIT: Span = Span::hours(24);

/// How a run ends.
pub(super) enum End {
    Submitted(Submission),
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

impl Tx<'_> {
    /// Ends a live run, and charges its task. The caller stores both, through `conclude`.
    pub(super) fn end(&self, by: &Name, run: &mut Run, task: &mut Task, end: End) -> Result<()> {
        run.ended_at = Some(self.now);
        // A worker that ended its own run gets time to leave.
        run.stop_at = Some(if *by == run.actor { self.now + run.limits.exit_grace } else { self.now });
        if run.seat == Seat::Parked {
            run.seat = Seat::Free;
        }
        self.record_end(by, run, task, end)?;
        if task.spec.opened && run.state != RunState::Submitted {
            task.verdict = Some(Verdict::Cancelled { by: by.clone(), reason: run.detail.clone() });
        }
        self.withdraw_question(run)?;
        self.pass_ownership(run, task)
    }

    fn record_end(&self, by: &Name, run: &mut Run, task: &mut Task, end: End) -> Result<()> {
        match end {
            End::Submitted(Submission { summary, data, artifacts }) => {
                run.state = RunState::Submitted;
                self.tell_run(by, run, What::Submitted { summary: summary.as_deref().map(excerpt) })?;
                (run.summary, run.data, run.artifacts) = (summary, data, artifacts);
                self.receive_result(run, task)
            }
            End::Blocked(cause, reason) => {
                run.state = RunState::Blocked;
                run.detail = Some(reason.clone());
                self.tell_run(by, run, What::RunBlocked { reason: excerpt(&reason) })?;
                self.set_block(by, task, cause, reason)
            }
            End::BrokenProfile(error) => self.end_without_result(by, run, Reason::Spawn, &error),
            End::Without(reason, detail) => {
                self.end_without_result(by, run, reason, &detail)?;
                self.charge_task(by, run, task, reason, &detail)
            }
        }
    }

    fn end_without_result(&self, by: &Name, run: &mut Run, reason: Reason, detail: &str) -> Result<()> {
        run.state = reason.state();
        run.reason = Some(reason);
        run.detail = Some(detail.to_owned());
        let ending = Ending { reason, detail: excerpt(detail) };
        let what = match run.state {
            RunState::Released => What::Released(ending),
            RunState::Expired => What::Expired(ending),
            RunState::Cancelled => What::RunCancelled(ending),
            RunState::Failed
            | RunState::Working
            | RunState::WaitingOnOwner
            | RunState::Submitted
            | RunState::Blocked => What::Failed(ending),
        };
        self.tell_run(by, run, what)
    }

    pub(super) fn charge_task(
        &self,
        by: &Name,
        run: &Run,
        task: &mut Task,
        reason: Reason,
        detail: &str,
    ) -> Result<()> {
        let limited_since = task.rate_limited_since.take();
        match reason {
            Reason::RateLimited if !run.limits.shell => {
                let since = *task.rate_limited_since.insert(limited_since.unwrap_or(self.now));
                if self.now.since(since) < LONGEST_RATE_LIMIT {
                    return Ok(());
                }
                self.set_block(
                    by,
                    task,
                    BlockCause::RateLimited,
                    format!("it has met nothing but rate limits since {since}"),
                )
            }
            Reason::Question => self.set_block(by, task, BlockCause::Question, detail.to_owned()),
            Reason::Worker | Reason::RateLimited => {
                task.releases += 1;
                if task.releases < RELEASES_IN_A_ROW {
                    self.back_off(run, task, task.releases);
                    return Ok(());
                }
                let reason = format!("released {RELEASES_IN_A_ROW} times in a row; the last time: {detail}");
                self.set_block(by, task, BlockCause::Releases, reason)
            }
            Reason::Lease
            | Reason::Exit
            | Reason::Signal
            | Reason::Timeout
            | Reason::Memory
            | Reason::NoResult
            | Reason::Spawn
            | Reason::Lost => {
                task.releases = 0;
                task.failures += 1;
                // A machine that goes down takes many runs at once, and says nothing about their profile.
                if reason != Reason::Lost {
                    self.note_failure(run, detail)?;
                }
                if task.failures < task.spec.attempts.unwrap_or(run.limits.attempts) {
                    self.back_off(run, task, task.failures);
                    return Ok(());
                }
                let reason =
                    format!("gave up after {}: {detail}", text::count(task.failures, "failed attempt"));
                self.set_block(by, task, BlockCause::Attempts, reason)
            }
            Reason::Shutdown
            | Reason::Budget
            | Reason::Cancel
            | Reason::Reclaim
            | Reason::Reassign
            | Reason::Block => {
                task.rate_limited_since = limited_since;
                Ok(())
            }
        }
    }

    /// Jitter adds up to a fifth, so that tasks which failed together do not return together.
    fn back_off(&self, run: &Run, task: &mut Task, nth: u32) {
        let base = run.limits.backoff.doubled(nth - 1, LONGEST_BACKOFF);
        let jitter = base.millis() * (self.surroundings.random() % 200) as i64 / 1000;
        let length = Span::from_millis(base.millis() + jitter).min(LONGEST_BACKOFF.max(base));
        task.backoff = (length > Span::ZERO).then_some(Backoff { until: self.now + length, length });
    }

    /// Stores a run and its task. If nothing of the run is left, it lets go of the task.
    pub(super) fn conclude(&self, by: &Name, run: &mut Run, task: &mut Task) -> Result<()> {
        self.put_back(run, task)?;
        self.settle(by, task)
    }

    pub(super) fn put_back(&self, run: &mut Run, task: &mut Task) -> Result<()> {
        if run.seat == Seat::Free {
            run.stop_at = None;
            run.seat = if run.awaits_check() { Seat::Parked } else { Seat::Free };
        }
        if !run.is_open() {
            task.open.retain(|&open| open != run.id);
            task.claims.retain(|(claim, _)| *claim != run.id || run.has_result());
            self.free_locks(run, task)?;
        }
        self.store.put_run(run)
    }

    /// Ends one live run and stores the outcome.
    pub(super) fn end_run(&self, by: &Name, run: &mut Run, end: End) -> Result<()> {
        let mut task = self.task(run.task)?;
        self.end(by, run, &mut task, end)?;
        self.conclude(by, run, &mut task)
    }

    /// Ends a pulled run whose time is up. It ended at its deadline, however much later that is
    /// noticed, and its task's backoff counts from then. For a check, it is only its pause that ends.
    pub(super) fn lapse(&self, run: &mut Run) -> Result<()> {
        if let Some(Check::Pending { not_before, .. }) = &mut run.check {
            *not_before = None;
            return self.store.put_run(run);
        }
        let deadline = run.due_at().unwrap_or(self.now);
        let end = if run.timeout_at() == Some(deadline) { End::timed_out(run) } else { End::silent(run) };
        let (by, mut task) = (Name::drover(), self.task(run.task)?);
        self.end(&by, run, &mut task, end)?;
        run.ended_at = Some(deadline);
        task.backoff = task.backoff.map(|backoff| Backoff { until: deadline + backoff.length, ..backoff });
        self.conclude(&by, run, &mut task)
    }

    /// Ends every live run of `task` on a person's orders, and every check. The caller settles the task.
    pub(super) fn interrupt(&self, by: &Name, task: &mut Task, reason: Reason, detail: &str) -> Result<()> {
        for mut run in self.live_runs(task)? {
            self.end(by, &mut run, task, End::Without(reason, detail.to_owned()))?;
            self.put_back(&mut run, task)?;
        }
        self.drop_unverified(by, task, detail)
    }

    pub(super) fn live_runs(&self, task: &Task) -> Result<Vec<Run>> {
        Ok(self.open_runs(task)?.into_iter().filter(|run| run.state.is_live()).collect())
    }
}
