//! A supervised run from claim to exit: what the dispatcher records of it.
//!
//! Reports about processes may be repeated or late, so each of these does nothing if its news is old.

use super::ending::End;
use super::excerpt;
use crate::store::RunQuery;
use crate::{
    BlockCause, Code, Exit, Fault, HoldCause, LaunchId, Name, Reason, RenewOn, Result, Run, RunLimits,
};
use crate::{RunState, Seat, Span, Status, Task, Time, Token, Tx, What, text};

/// The exit code for "rate-limited; try later" (`EX_TEMPFAIL`).
const RATE_LIMITED: i32 = 75;
/// The exit code for "this needs a decision" (`EX_CONFIG`).
const NEEDS_DECISION: i32 = 78;

/// How long after SIGKILL was due an order to stop is repeated.
const STOP_AGAIN: Span = Span::seconds(2);

/// The machine that a run's processes are on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Host {
    /// For people to read: nothing depends on it, since it can change.
    pub name: String,
    pub boot: String,
}

impl Tx<'_> {
    /// Claims a task for a profile. The dispatcher has found it a seat.
    pub fn claim_for(&self, profile: &Name, task: &mut Task, host: &Host) -> Result<Run> {
        let (Some(policy), Some(_)) = (self.fleet.policies.get(profile), task.queue()) else {
            return Code::WrongState.fail(format!("task {} cannot be claimed by `{profile}`", task.id));
        };
        let limits =
            RunLimits { timeout: task.spec.timeout.or(policy.limits.timeout), ..policy.limits.clone() };
        let run = Run {
            seat: Seat::Taken,
            boot: Some(host.boot.clone()),
            ..self.new_run(profile, task, limits, &host.name)?
        };
        self.begin_probe(&run)?;
        self.open_run(&run, task)?;
        Ok(run)
    }

    fn new_run(&self, actor: &Name, task: &Task, limits: RunLimits, host: &str) -> Result<Run> {
        let id = self.store.next_run_id()?;
        Ok(Run {
            id,
            task: task.id,
            actor: actor.clone(),
            token: Token::new(id, self.surroundings.random()),
            attempt: task.tries + 1,
            state: RunState::Working,
            reason: None,
            detail: None,
            note: None,
            summary: None,
            last_output: None,
            exit_code: None,
            signal: None,
            workspace: None,
            host: host.to_owned(),
            boot: None,
            pid: None,
            started_at: self.now,
            heartbeat_at: None,
            lease_expires_at: self.now + limits.lease,
            ended_at: None,
            limits,
            seat: Seat::Free,
            launches: 1,
            stop_at: None,
            stop_ordered: false,
            survivors: Vec::new(),
            published: 0,
        })
    }

    fn open_run(&self, run: &Run, task: &mut Task) -> Result<()> {
        task.tries += 1;
        task.open.push(run.id);
        task.worker = Some(run.actor.clone());
        self.store.put_run(run)?;
        let what =
            What::Claimed { title: excerpt(&task.spec.title), attempt: run.attempt, lease: run.limits.lease };
        self.tell_run(&run.actor, run, what)?;
        self.settle(&run.actor, task)
    }

    /// The run of `launch`, while the processes of that launch have not been recorded as gone.
    pub fn launched(&self, launch: LaunchId) -> Result<Option<Run>> {
        let run = self.store.runs(&RunQuery::Id(launch.run))?.pop();
        Ok(run.filter(|run| run.seat == Seat::Taken && run.launch() == launch))
    }

    /// The worker has started.
    pub fn record_start(&self, mut run: Run, pid: u32, workspace: &str) -> Result<()> {
        if run.pid == Some(pid) {
            return Ok(());
        }
        run.pid = Some(pid);
        run.workspace = Some(workspace.to_owned());
        self.store.put_run(&run)?;
        self.tell_run(&Name::drover(), &run, What::Started { pid, workspace: workspace.to_owned() })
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
        let end = timed_out(&run);
        if run.state.is_live() { self.end_run(&Name::drover(), &mut run, end) } else { Ok(()) }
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
        let by = Name::drover();
        let mut task = self.task(run.task)?;
        run.seat = Seat::Free;
        run.survivors.clear();
        let started = match exit.status {
            Status::Code(code) => run.exit_code.replace(code).is_none(),
            Status::Signal(signal) => run.signal.replace(signal).is_none(),
            Status::Lost(_) | Status::Unstartable { fault: Fault::Task, .. } => true,
            Status::NeverStarted | Status::Unstartable { fault: Fault::Profile, .. } => false,
        };
        if !started {
            task.tries = task.tries.saturating_sub(1);
        }
        self.tell_run(&by, &run, What::Exited { exit_code: run.exit_code, signal: run.signal })?;
        if run.state.is_live() {
            let end = judge(&run, exit);
            self.end(&by, &mut run, &mut task, end)?;
            run.ended_at = Some(exit.at.max(run.started_at).min(self.now));
        }
        if run.state != RunState::Submitted && !exit.output.is_empty() {
            run.last_output = Some(exit.output.clone());
            if let Some(block) = task.block.as_mut().filter(|block| block.cause == BlockCause::Attempts) {
                block.reason =
                    format!("{}\nIts output ended:\n{}", block.reason, last_lines(&exit.output, 10));
            }
        }
        if let Status::Unstartable { fault: Fault::Profile, error } = &exit.status {
            self.hold(&run, HoldCause::Broken, error)?;
        } else if run.reason == Some(Reason::RateLimited) && !run.limits.shell {
            self.hold(&run, HoldCause::RateLimited, run.detail.as_deref().unwrap_or_default())?;
        } else {
            self.end_probe(
                &run,
                started && run.state != RunState::Cancelled && run.reason != Some(Reason::Shutdown),
            )?;
        }
        self.conclude(&by, &mut run, &mut task)
    }

    /// Judges a live run whose lease has run out.
    pub fn judge_lease(&self, run: &mut Run) -> Result<()> {
        let silence = match run.limits.renew_on {
            // Its keeper would have said if the process had gone.
            RenewOn::Alive => return self.renew(run),
            RenewOn::Output => "no output or heartbeat",
            RenewOn::Heartbeat => "no heartbeat",
        };
        let detail =
            format!("{silence} for {}, so the lease ran out and the task is reclaimed", run.limits.lease);
        self.end_run(&Name::drover(), run, End::Without(Reason::Lease, detail))
    }

    fn renew(&self, run: &mut Run) -> Result<()> {
        run.lease_expires_at = self.now + run.limits.lease;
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

    /// Releases every supervised run at no cost to its task, and has all their processes stopped now.
    pub fn shut_down(&self) -> Result<()> {
        for mut run in self.seated_runs()? {
            if run.state.is_live() {
                let end = End::Without(Reason::Shutdown, "the fleet was stopped".into());
                self.end_run(&Name::drover(), &mut run, end)?;
            } else if !run.stop_ordered {
                run.stop_at = Some(self.now);
                self.store.put_run(&run)?;
            }
        }
        Ok(())
    }

    /// The runs that have processes, or are about to.
    pub fn seated_runs(&self) -> Result<Vec<Run>> {
        Ok(self.store.runs(&RunQuery::Open)?.into_iter().filter(|run| run.seat == Seat::Taken).collect())
    }
}

/// How a run ends whose worker left without saying.
fn judge(run: &Run, exit: &Exit) -> End {
    let complaint = Some(exit.complaint.as_str()).filter(|line| !line.is_empty());
    let with_complaint = |what: String| complaint.map_or(what.clone(), |line| format!("{what}: {line}"));
    match &exit.status {
        _ if exit.timed_out => timed_out(run),
        Status::Code(0) if run.limits.require_submit => {
            End::Without(Reason::NoResult, "it exited with code 0 but did not call `drover submit`".into())
        }
        Status::Code(0) => End::Submitted(Some(exit.stdout.clone()).filter(|summary| !summary.is_empty())),
        Status::Code(RATE_LIMITED) => End::Without(
            Reason::RateLimited,
            with_complaint(format!("rate-limited (exit code {RATE_LIMITED})")),
        ),
        Status::Code(NEEDS_DECISION) => End::Blocked(complaint.map_or_else(
            || format!("it exited with code {NEEDS_DECISION} and gave no reason"),
            str::to_owned,
        )),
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

fn timed_out(run: &Run) -> End {
    End::Without(
        Reason::Timeout,
        format!("it passed its timeout of {}", run.limits.timeout.unwrap_or_default()),
    )
}

fn last_lines(output: &str, count: usize) -> String {
    let lines: Vec<_> = output.lines().map(|line| text::clip(line, 300)).collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}
