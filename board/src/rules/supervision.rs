//! A supervised run from claim to exit: what the dispatcher records of it.
//!
//! Reports about processes may be repeated or late, so each of these does nothing if its news is old.

use super::ending::End;
use crate::store::RunQuery;
use crate::{
    BlockCause, Exit, Fault, HoldCause, Host, LaunchId, Name, Reason, RenewOn, Result, Run, RunState,
};
use crate::{Seat, Span, Status, Submission, Time, Trouble, Tx, What, text};

/// The exit code for "rate-limited; try later" (`EX_TEMPFAIL`).
const RATE_LIMITED: i32 = 75;
/// The exit code for "this needs a decision" (`EX_CONFIG`).
const NEEDS_DECISION: i32 = 78;

/// How long after SIGKILL was due an order to stop is repeated.
const STOP_AGAIN: Span = Span::seconds(2);

impl Tx<'_> {
    /// Gives a parked run that has its answer a seat again. Its brief carries the answer.
    pub fn unpark(&self, run: &mut Run, host: &Host) -> Result<()> {
        run.relaunch(host);
        (run.pid, run.resumed_for) = (None, run.question.take().filter(|_| run.limits.shell));
        run.stopwatch.start(self.now);
        run.stopwatch.told = run.stopwatch.turns;
        self.begin_probe(run)?;
        self.tell_run(&Name::drover(), run, What::Unparked {})?;
        self.renew(run)
    }

    fn park(&self, run: &mut Run, outage: Option<&Outage>) -> Result<()> {
        run.seat = Seat::Parked;
        run.stopwatch.stop(self.now);
        outage
            .into_iter()
            .try_for_each(|outage| self.hold(run, outage.cause, &outage.reason, outage.ends))?;
        self.end_probe(run, outage.is_none())?;
        self.tell_run(&Name::drover(), run, What::Parked {})?;
        self.store.put_run(run)
    }

    /// Notes that a run's keeper is being told whether its timeout is counting.
    pub fn order_clock(&self, run: &mut Run) -> Result<()> {
        run.stopwatch.told = run.stopwatch.turns;
        self.store.put_run(run)
    }

    /// The run of `launch`, while the processes of that launch have not been recorded as gone.
    pub fn launched(&self, launch: LaunchId) -> Result<Option<Run>> {
        let run = self.store.runs(&RunQuery::Id(launch.run))?.pop();
        Ok(run.filter(|run| run.seat == Seat::Taken && run.launch() == launch))
    }

    /// The worker has started.
    pub fn record_start(&self, mut run: Run, pid: u32, workspace: &str) -> Result<()> {
        self.note_start(&mut run, pid, workspace)?;
        self.store.put_run(&run)
    }

    /// As `record_start`, for a caller that goes on to record more of the run.
    pub fn note_start(&self, run: &mut Run, pid: u32, workspace: &str) -> Result<()> {
        if run.is_checking() || run.pid.replace(pid) == Some(pid) {
            return Ok(());
        }
        run.workspace = Some(workspace.to_owned());
        self.tell_run(&Name::drover(), run, What::Started { pid, workspace: workspace.to_owned() })
    }

    /// The worker wrote something, `ago`.
    pub fn record_output(&self, mut run: Run, ago: Span) -> Result<()> {
        let until = self.now - ago + run.limits.lease;
        if !run.state.is_live() || run.limits.renew_on != RenewOn::Output || until <= run.lease_expires_at {
            return Ok(());
        }
        run.lease_expires_at = until;
        self.store.put_run(&run)
    }

    /// The keeper is stopping the worker for passing its timeout.
    pub fn record_timeout(&self, mut run: Run) -> Result<()> {
        let end = End::timed_out(&run);
        if run.state.is_live() { self.end_run(&Name::drover(), &mut run, end) } else { Ok(()) }
    }

    /// The worker has exited, so its silence while the rest of its tree is stopped means nothing.
    pub fn record_worker_exit(&self, run: Run) -> Result<()> {
        self.store.put_run(&Run { exited: true, ..run })
    }

    /// These processes have outlived SIGKILL.
    pub fn record_survivors(&self, mut run: Run, pids: &[u32]) -> Result<()> {
        if run.survivors == pids {
            return Ok(());
        }
        run.survivors = pids.to_vec();
        self.store.put_run(&run)?;
        self.tell_run(&Name::drover(), &run, What::Survivors { pids: pids.to_vec() })
    }

    /// The worker's whole process tree is gone. If its run is still live, the exit decides how it ends.
    pub fn record_exit(&self, mut run: Run, exit: &Exit) -> Result<()> {
        let Some(news) = &exit.agent else { return self.close_launch(run, exit) };
        let (id, spent) = (run.id, self.note_agent_news(&mut run, news)?);
        self.close_launch(run, exit)?;
        if spent { self.enforce_budget(&mut self.run(id)?) } else { Ok(()) }
    }

    fn close_launch(&self, mut run: Run, exit: &Exit) -> Result<()> {
        run.note_checkout(exit);
        run.survivors.clear();
        run.cpu = [run.cpu, exit.cpu]
            .into_iter()
            .flatten()
            .reduce(|a, b| Span::from_millis(a.millis() + b.millis()));
        run.peak_memory = run.peak_memory.max(exit.peak_memory);
        if run.is_checking() {
            return self.record_check(run, exit);
        }
        // An agent calls its model once more after asking, and a refusal then must not cost it the question.
        let outage = Outage::of(exit);
        if run.question.is_some()
            && matches!(exit.status, Status::Code(code) if code == 0 || outage.is_some())
            && !exit.timed_out
            && exit.over_memory.is_none()
        {
            return self.park(&mut run, outage.as_ref());
        }
        let by = Name::drover();
        let mut task = self.task(run.task)?;
        run.seat = Seat::Free;
        let (started, exit_code, signal) = match exit.status {
            Status::Code(code) => (true, Some(code), None),
            Status::Signal(signal) => (true, None, Some(signal)),
            Status::Lost(_) | Status::Unstartable { fault: Fault::Task, .. } => (true, None, None),
            Status::NeverStarted | Status::Unstartable { fault: Fault::Profile, .. } => (false, None, None),
        };
        (run.exit_code, run.signal) = (exit_code, signal);
        if !started && run.launches == 1 {
            task.tries = task.tries.saturating_sub(1);
        }
        self.note_changes(&mut run, &task, exit.changed.as_deref())?;
        self.tell_run(&by, &run, What::Exited { exit_code: run.exit_code, signal: run.signal })?;
        if run.state.is_live() {
            let end = judge(&run, exit);
            self.end(&by, &mut run, &mut task, end)?;
            run.ended_at = Some(exit.at.max(run.started_at).min(self.now));
        }
        if run.state != RunState::Submitted && !exit.output.is_empty() {
            run.last_output = Some(exit.output.clone());
            task.quote_output(&exit.output);
        }
        let resets_at = outage.as_ref().and_then(|outage| outage.ends);
        let trouble = match &exit.status {
            Status::Unstartable { fault: Fault::Profile, error } => Some((HoldCause::Broken, error.as_str())),
            _ if run.reason == Some(Reason::RateLimited) && !run.limits.shell => {
                Some((HoldCause::RateLimited, run.detail.as_deref().unwrap_or_default()))
            }
            _ => outage.as_ref().map(|outage| (outage.cause, outage.reason.as_str())),
        };
        trouble.into_iter().try_for_each(|(cause, reason)| self.hold(&run, cause, reason, resets_at))?;
        let heard_out = started
            && run.state != RunState::Cancelled
            && !matches!(run.reason, Some(Reason::Shutdown | Reason::Lost));
        self.end_probe(&run, heard_out && trouble.is_none())?;
        self.conclude(&by, &mut run, &mut task)
    }

    /// Judges a live run whose lease has run out.
    pub fn judge_lease(&self, run: &mut Run) -> Result<()> {
        match run.limits.renew_on {
            // Its keeper would have said if the process had gone.
            RenewOn::Alive => self.renew(run),
            RenewOn::Output | RenewOn::Heartbeat => {
                let end = End::silent(run);
                self.end_run(&Name::drover(), run, end)
            }
        }
    }

    fn renew(&self, run: &mut Run) -> Result<()> {
        run.renew(self.now);
        self.store.put_run(run)
    }

    /// Notes that an ended run's processes are being ordered to stop, and when to order it again.
    pub fn order_stop(&self, run: &mut Run) -> Result<()> {
        if !std::mem::replace(&mut run.stop_ordered, true) {
            self.tell_run(&Name::drover(), run, What::Stopping { kill_grace: run.limits.kill_grace })?;
        }
        run.stop_at = Some(self.now + run.limits.kill_grace + STOP_AGAIN);
        self.store.put_run(run)
    }

    /// Gives every live worker a fresh lease, because the daemon was not watching or the clock lied.
    pub fn refresh_leases(&self, cause: &str) -> Result<()> {
        for mut run in self.seated_runs()? {
            if run.state.is_live() {
                // A word to its keeper may have died with the last daemon.
                run.stopwatch.told = 0;
                self.renew(&mut run)?;
                self.tell_run(&Name::drover(), &run, What::LeaseRefreshed { cause: cause.to_owned() })?;
            } else {
                // An order to stop may have died with the last daemon.
                let latest: Time = if run.stop_ordered { self.now } else { self.now + run.limits.exit_grace };
                run.stop_at = run.stop_at.min(Some(latest));
                self.store.put_run(&run)?;
            }
        }
        Ok(())
    }

    /// Adds to every lease the time for which workers may have been unable to renew it.
    pub fn extend_leases(&self, lost: Span) -> Result<()> {
        for mut run in self.seated_runs()?.into_iter().filter(|run| run.state.is_live()) {
            run.lease_expires_at = (run.lease_expires_at + lost).min(self.now + run.limits.lease);
            self.store.put_run(&run)?;
        }
        Ok(())
    }

    /// Releases every supervised run at no cost to its task, and has all their processes stopped now.
    pub fn shut_down(&self) -> Result<()> {
        for mut run in self.seated_runs()? {
            if run.state.is_live() && !run.exited {
                let end = End::Without(Reason::Shutdown, "the fleet was stopped".into());
                self.end_run(&Name::drover(), &mut run, end)?;
            } else if !run.stop_ordered && !run.state.is_live() {
                run.stop_at = Some(self.now);
                self.store.put_run(&run)?;
            }
        }
        Ok(())
    }

    /// The runs that have processes on this host, or are about to.
    pub fn seated_runs(&self) -> Result<Vec<Run>> {
        self.store.runs(&RunQuery::Seated(self.here))
    }
}

/// What an agent said was wrong, unless a limit cut it short.
fn agent_trouble(exit: &Exit) -> Option<&Trouble> {
    exit.agent.as_ref()?.trouble.as_ref().filter(|_| !exit.timed_out && exit.over_memory.is_none())
}

/// An agent's trouble that the profile's next run would meet too, however this one ended.
struct Outage {
    cause: HoldCause,
    reason: String,
    ends: Option<Time>,
}

impl Outage {
    fn of(exit: &Exit) -> Option<Self> {
        let trouble = agent_trouble(exit)?;
        let (cause, ends) = match trouble {
            Trouble::RateLimited { resets_at, .. } => (HoldCause::RateLimited, *resets_at),
            Trouble::Unauthenticated { .. } => (HoldCause::Unauthenticated, None),
            Trouble::Failed { .. } => return None,
        };
        Some(Self { cause, reason: trouble.sentence(), ends })
    }
}

/// How a run ends whose worker left without saying.
fn judge(run: &Run, exit: &Exit) -> End {
    let complaint = Some(exit.complaint.as_str()).filter(|line| !line.is_empty());
    let with_complaint = |what: String| complaint.map_or(what.clone(), |line| format!("{what}: {line}"));
    if let Some((held, limit)) = exit.over_memory.zip(run.limits.memory_limit) {
        let detail = format!(
            "its processes held {}, past the memory_limit of {}",
            text::rough_size(held),
            text::rough_size(limit)
        );
        return End::Without(Reason::Memory, detail);
    }
    if let Some(trouble) = agent_trouble(exit) {
        let said = trouble.sentence();
        return match trouble {
            Trouble::RateLimited { .. } => End::Without(Reason::RateLimited, said),
            Trouble::Unauthenticated { .. } => End::BrokenProfile(said),
            Trouble::Failed { .. } => End::Without(Reason::Exit, said),
        };
    }
    match &exit.status {
        _ if exit.timed_out => End::timed_out(run),
        Status::Code(0) if run.limits.require_submit => {
            let call =
                if exit.agent.is_some() { "`kanban_complete` or `drover submit`" } else { "`drover submit`" };
            End::Without(Reason::NoResult, format!("it exited with code 0 but did not call {call}"))
        }
        Status::Code(0) => End::Submitted(Submission {
            summary: Some(exit.stdout.clone()).filter(|summary| !summary.is_empty()),
            ..Submission::default()
        }),
        Status::Code(RATE_LIMITED) => End::Without(
            Reason::RateLimited,
            with_complaint(format!("rate-limited (exit code {RATE_LIMITED})")),
        ),
        Status::Code(NEEDS_DECISION) => End::Blocked(
            BlockCause::Worker,
            complaint.map_or_else(
                || format!("it exited with code {NEEDS_DECISION} and gave no reason"),
                str::to_owned,
            ),
        ),
        Status::Code(code) => End::Without(Reason::Exit, with_complaint(format!("exit code {code}"))),
        Status::Signal(signal) => End::Without(Reason::Signal, format!("killed by signal {signal}")),
        Status::Lost(why) => End::Without(Reason::Lost, why.clone()),
        Status::NeverStarted => {
            End::Without(Reason::Shutdown, "drover was stopped before the worker could start".into())
        }
        Status::Unstartable { fault: Fault::Task, error } => End::Without(Reason::Spawn, error.clone()),
        Status::Unstartable { fault: Fault::Profile, error } => End::BrokenProfile(error.clone()),
    }
}
