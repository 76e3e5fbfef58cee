//! One worker's process tree, from its start until the last of it is gone.
//!
//! | Phase | the worker exits | a stop, a limit or the fence | only detached processes are left, or the grace ends | no child is left |
//! | --- | --- | --- | --- | --- |
//! | running | waiting | stopping | | ended |
//! | waiting | | stopping | stopping | ended |
//! | stopping | | | | ended |

use std::collections::BTreeSet;
use std::os::fd::{AsFd, BorrowedFd};

use std::time::{Duration, Instant};

use board::{Exit, Span, Status};
use dispatcher::Report;
use sys::{ProcessTree, Spawn};
use workspaces::machine_fault;

use super::leftovers::{Leftovers, Stopped};
use super::output::Output;
use super::stopping::Stopping;
use super::token_file::TokenFile;
use crate::agent::DriverJob;
use crate::fence::Fence;
use crate::jobs::channel::Channel;
use crate::jobs::confined;
use crate::program::Program;
use crate::protocol::Launch;
use crate::{KeepersFolder, preparer, program};

/// A tree that is past its memory limit may be growing fast, so it gets no longer than this to leave.
const MEMORY_GRACE: Span = Span::seconds(1);
const SAMPLE_UNDER_A_LIMIT: Duration = Duration::from_millis(200);
const FIRST_SAMPLE: Duration = Duration::from_secs(1);
const SAMPLE_OTHERWISE: Duration = Duration::from_secs(10);

enum Phase {
    Running,
    /// For what the worker left behind.
    Waiting(Box<Leftovers>),
    Stopping(Stopping),
}

pub struct Worker {
    pub launch: Launch,
    pub tree: ProcessTree,
    pub output: Output,
    /// To the preparer, if the worker has one.
    preparer: Option<Channel>,
    phase: Phase,
    /// How the worker's own process ended. Others of its tree may live on.
    status: Option<Status>,
    timeout_at: Option<Instant>,
    /// What is left of its timeout, while that is not counting.
    paused: Option<Duration>,
    timed_out: bool,
    /// Something other than the worker's own exit began its end.
    interrupted: bool,
    /// That was the signal to its keeper.
    shut_down: bool,
    stopped: Stopped,
    /// When the tree's memory is next sampled.
    sample_at: Instant,
    /// How much memory it held, when that was past its limit.
    over_memory: Option<u64>,
    /// When it last wrote, if that has not been reported, and when output last was.
    unreported_output: Option<Instant>,
    output_reported: Instant,
    /// The hosts that its sandbox has refused, and how many of them have been reported.
    denied: (Vec<String>, usize),
}

impl Worker {
    pub fn start(mut launch: Launch, token_file: &mut Option<TokenFile>) -> Result<Self, Status> {
        // The order may have been long on its way, as from a daemon that was stopped just after its commit.
        if launch.fence.as_mut().and_then(Fence::lapsed).is_some() {
            return Err(Status::NeverStarted);
        }
        let output = Output::new(&launch).map_err(|error| machine_fault("make a pipe", error))?;
        let preparer =
            (launch.preparation.is_some() || launch.confinement.is_some() || launch.wants_baseline())
                .then(|| Channel::with_job(&launch));
        let preparer = preparer.transpose().map_err(|error| machine_fault("prepare the workspace", error))?;
        let tree = TokenFile::publish(token_file, &launch.token, &launch.token_file)
            .map_err(|error| machine_fault("write the token's file", error))
            .and_then(|()| spawn(&launch, preparer.as_ref(), output.writers()))
            .inspect_err(|_| clear_up(&launch))?;
        let now = Instant::now();
        Ok(Self {
            sample_at: now + launch.limits.memory.map_or(FIRST_SAMPLE, |_| SAMPLE_UNDER_A_LIMIT),
            over_memory: None,
            timeout_at: launch.timeout.map(|timeout| now + Duration::from(timeout)),
            launch,
            tree,
            output,
            preparer,
            phase: Phase::Running,
            status: None,
            paused: None,
            timed_out: false,
            interrupted: false,
            shut_down: false,
            stopped: Stopped::default(),
            unreported_output: None,
            output_reported: now,
            denied: (Vec::new(), 0),
        })
    }

    pub fn read(&mut self, ready: &[bool]) {
        if ready.contains(&true) {
            self.output.read(ready);
            self.unreported_output = Some(Instant::now());
            if let Phase::Waiting(leftovers) = &mut self.phase {
                leftovers.note_output();
            }
        }
    }

    /// Stops or starts the timeout's clock, unless a later word has been heard.
    pub fn set_clock(&mut self, turn: u32, counting: bool) {
        if turn <= self.launch.clock_turn {
            return;
        }
        self.launch.clock_turn = turn;
        let left = self.time_left();
        (self.timeout_at, self.paused) =
            if counting { (left.map(|left| Instant::now() + left), None) } else { (None, left) };
    }

    fn time_left(&self) -> Option<Duration> {
        self.paused.or(self.timeout_at.map(|at| at.saturating_duration_since(Instant::now())))
    }

    /// Sends SIGTERM to the whole tree, unless that has been done.
    pub fn stop(&mut self) {
        self.interrupted = true;
        self.begin_stopping();
    }

    fn begin_stopping(&mut self) {
        let mut terminated = BTreeSet::new();
        let driver = self.acp_driver().filter(|_| matches!(self.phase, Phase::Running));
        match &mut self.phase {
            Phase::Running => {}
            Phase::Waiting(leftovers) => (self.stopped, terminated) = leftovers.end(&self.tree),
            Phase::Stopping(_) => return,
        }
        let grace = self.launch.kill_grace.into();
        self.phase = Phase::Stopping(match driver {
            Some(driver) => Stopping::begin_with(driver, grace),
            None => Stopping::begin(&self.tree, grace, terminated),
        });
    }

    /// An ACP agent may go on with its turn while it shuts down, unless its driver has cancelled that before its commands die.
    fn acp_driver(&self) -> Option<sys::Process> {
        self.launch.agent.as_ref().filter(|invocation| invocation.agent.speaks_acp())?;
        let wanted = format!("drover {}", DriverJob::ARGUMENT);
        self.tree.processes().into_iter().find(|process| process.command_line() == wanted)
    }

    /// Stops it because the keeper itself must go. However it then exits, that is no result.
    pub fn abandon(&mut self) {
        if self.was_terminated_by_another() && !matches!(self.phase, Phase::Stopping(_)) {
            self.status = None;
        }
        self.shut_down |= self.give_up("its keeper was told to terminate, as when the machine shuts down");
    }

    /// Whether it has died of a SIGTERM that its keeper did not send.
    pub fn was_terminated_by_another(&self) -> bool {
        const TERM: i32 = sys::Signal::SIGTERM as i32;
        !self.interrupted && [Status::Signal(TERM), Status::Code(128 + TERM)].map(Some).contains(&self.status)
    }

    /// Returns whether that is now how it ended.
    fn give_up(&mut self, why: &str) -> bool {
        let was_stopping = matches!(self.phase, Phase::Stopping(_));
        self.stop();
        let is_cut_short = !was_stopping && (self.status.is_none() || self.stopped_busy_process());
        if is_cut_short {
            self.status = Some(Status::Lost(why.into()));
        }
        is_cut_short
    }

    fn stopped_busy_process(&self) -> bool {
        self.stopped.named.iter().any(|leftover| leftover.busy)
    }

    pub fn has_exited_by_itself(&self) -> bool {
        self.status.is_some() && !self.timed_out && self.over_memory.is_none()
    }

    /// The worker's status, once nothing that the rest of its tree does can change what it means.
    pub fn settled_status(&self) -> Option<&Status> {
        let settled = matches!(self.phase, Phase::Stopping(_))
            && !self.stopped_busy_process()
            && !self.shut_down
            && self.has_exited_by_itself();
        self.status.as_ref().filter(|_| settled)
    }

    /// Stops it if the host's lease is running out, with no more grace than that leaves.
    fn check_fence(&mut self, now: Instant) {
        let Some(grace) = self.launch.fence.as_mut().and_then(Fence::lapsed) else { return };
        self.launch.fence = None;
        self.give_up(
            "its host was out of touch with the board for longer than host_lease, so its keeper stopped it",
        );
        if let Phase::Stopping(stopping) = &mut self.phase {
            stopping.shorten(now + grace);
        }
    }

    /// Reaps what has exited, and returns whether the whole tree is gone.
    pub fn reap(&mut self) -> bool {
        let is_gone = self.tree.is_empty();
        if let Some(channel) = self.preparer.as_ref().filter(|_| self.launch.confinement.is_some()) {
            self.denied.0 = confined::denied(channel);
            self.status = self.status.take().or_else(|| confined::worker_status(channel));
        }
        if let Some(status) = self.tree.status() {
            self.status.get_or_insert(workspaces::status_of(status));
        }
        if is_gone {
            return true;
        }
        match &mut self.phase {
            Phase::Running if self.status.is_some() => {
                let grace =
                    Duration::from(self.launch.exit_grace).min(self.time_left().unwrap_or(Duration::MAX));
                let (outputs, secrets) = (self.output.inodes(), self.output.secrets.clone());
                self.phase = Phase::Waiting(Box::new(Leftovers::new(
                    &self.tree,
                    outputs,
                    secrets,
                    grace,
                    self.launch.confinement.as_ref().is_some_and(|it| it.role.is_some()),
                )));
            }
            Phase::Stopping(stopping) => stopping.terminate_orphans(&self.tree),
            Phase::Running | Phase::Waiting(_) => {}
        }
        false
    }

    /// When `advance` next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let phase = match &self.phase {
            Phase::Running => self.timeout_at.map_or(self.sample_at, |at| at.min(self.sample_at)),
            Phase::Waiting(leftovers) => leftovers.deadline().min(self.sample_at),
            Phase::Stopping(stopping) => stopping.deadline(),
        };
        let agent = self.output.agent.as_ref().and_then(|agent| agent.report_at(Instant::now()));
        let fence = self.launch.fence.as_ref().map(|fence| Instant::now() + fence.next_check_in());
        [phase].into_iter().chain(self.output_report_at()).chain(agent).chain(fence).min()
    }

    fn output_report_at(&self) -> Option<Instant> {
        let every = self.unreported_output.and(self.launch.report_output_every)?;
        Some(self.output_reported + Duration::from(every))
    }

    /// Does what is due, and returns any news.
    pub fn advance(&mut self, now: Instant) -> Option<Report> {
        self.check_fence(now);
        match &mut self.phase {
            Phase::Running if self.timeout_at.is_some_and(|at| at <= now) => {
                self.timed_out = true;
                self.stop();
                return Some(Report::TimedOut);
            }
            Phase::Running => self.check_memory(now),
            Phase::Waiting(leftovers) => {
                if leftovers.advance(&self.tree, now) {
                    self.begin_stopping();
                } else if let Some(awaited) = leftovers.report(now) {
                    return Some(Report::Leftovers(awaited));
                } else {
                    self.check_memory(now);
                }
            }
            Phase::Stopping(stopping) => {
                if let Some(pids) = stopping.advance(&self.tree, now) {
                    return Some(Report::Survivors(pids));
                }
            }
        }
        if std::mem::replace(&mut self.denied.1, self.denied.0.len()) < self.denied.0.len() {
            return Some(Report::Denied(self.denied.0.clone()));
        }
        if let Some(report) = self.output.agent.as_mut().and_then(|agent| agent.report(now)) {
            return Some(Report::Agent(report));
        }
        self.output_report_at().filter(|&at| at <= now)?;
        self.output_reported = now;
        Some(Report::Output { ago: now.saturating_duration_since(self.unreported_output.take()?).into() })
    }

    fn check_memory(&mut self, now: Instant) {
        if now < self.sample_at {
            return;
        }
        // Each sample also makes a searched tree remember its processes, before they can detach.
        let otherwise = if self.tree.is_searched() { FIRST_SAMPLE } else { SAMPLE_OTHERWISE };
        self.sample_at = now + self.launch.limits.memory.map_or(otherwise, |_| SAMPLE_UNDER_A_LIMIT);
        self.over_memory = self.tree.sample_memory(self.launch.limits.memory);
        if self.over_memory.is_some() {
            self.launch.kill_grace = self.launch.kill_grace.min(MEMORY_GRACE);
            self.stop();
        } else if self.launch.limits.memory.is_none() {
            // There may be thousands of keepers, and starting or sampling a worker takes more than waiting for it.
            sys::release_spare_memory();
        }
    }

    /// Its launch, its exit and what is left of its timeout, once `reap` has found the tree gone.
    pub fn finish(self) -> (Launch, Exit, Option<Duration>) {
        let time_left = if self.interrupted { Some(Duration::ZERO) } else { self.time_left() };
        let status = self.status.unwrap_or_else(|| Status::Lost("its exit status could not be read".into()));
        if self.preparer.is_some() {
            // It may not have existed at the start, and relative programs are looked for from it.
            let _ = std::env::set_current_dir(&self.launch.dir);
        }
        let status = program::reinterpret(&self.launch, status);
        let stopped = match self.phase {
            Phase::Waiting(leftovers) => leftovers.stopped,
            Phase::Running | Phase::Stopping(_) => self.stopped,
        };
        let mut exit = Exit {
            stopped_left_out: stopped.count - stopped.named.len(),
            stopped: stopped.named,
            shut_down: self.shut_down,
            over_memory: self.over_memory.or_else(|| self.tree.cgroup()?.memory_limit_reached()),
            cpu: Some(self.tree.usage.cpu.into()),
            peak_memory: Some(self.tree.usage.peak_memory),
            ..self.output.finish(status, self.timed_out, self.interrupted)
        };

        if let Some(channel) = &self.preparer {
            exit = preparer::complete(channel, &self.launch, exit);
        }
        if let Some(most) = self
            .launch
            .limits
            .processes
            .filter(|_| self.tree.cgroup().is_some_and(sys::Cgroup::has_refused_a_process))
        {
            exit.complaint = format!("it reached its process_limit of {most}; {}", exit.complaint)
                .trim_end_matches("; ")
                .into();
        }
        clear_up(&self.launch);
        (self.launch, exit, time_left)
    }
}

/// Starts the worker, or the `preparer` that is to become it. The keeper stays in the worker's folder until it ends.
fn spawn(
    launch: &Launch,
    preparer: Option<&Channel>,
    [stdout, stderr]: [BorrowedFd<'_>; 2],
) -> Result<ProcessTree, Status> {
    let refused = |error| program::refused(launch, error);
    let within = KeepersFolder::cgroup(&launch.mark).map(|cgroup| (cgroup, launch.limits));
    if let Some(channel) = preparer {
        return channel.spawn(preparer::ARGUMENT, launch, [stdout, stderr], within).map_err(refused);
    }
    workspaces::enter(&launch.dir, launch.dir_fault)?;
    let mut program = Program::find(launch)?;
    let stdin = program.open_stdin()?;
    let set: Vec<String> = program.more_env.iter().map(|(name, value)| format!("{name}={value}")).collect();
    let kept = |variable: &&String| {
        program.more_env.iter().all(|(name, _)| variable.split('=').next() != Some(name))
    };
    let env: Vec<&String> = launch.env.iter().filter(kept).chain(&set).chain([&launch.mark]).collect();
    let (argv, stdio): (Vec<&String>, _) = (program.argv.iter().collect(), [stdin.as_fd(), stdout, stderr]);
    ProcessTree::spawn(
        &Spawn { program: program.executable(), argv: &argv, env: &env, stdio },
        &launch.mark,
        within,
    )
    .map_err(refused)
}

/// The worker's folder must be free to be deleted or unmounted, and a worker that never started has left its brief.
fn clear_up(launch: &Launch) {
    launch.stdin.iter().for_each(|brief| drop(std::fs::remove_file(brief)));
    let _ = std::env::set_current_dir("/");
}
