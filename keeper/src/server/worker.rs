//! One worker's process tree, from its start until the last of it is gone.
//!
//! | Phase | the worker exits | a stop, a limit or the fence | only detached processes are left, or the grace ends | no child is left |
//! | --- | --- | --- | --- | --- |
//! | running | waiting | stopping | | ended |
//! | waiting | | stopping | stopping | ended |
//! | stopping | | | | ended |

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

use board::{Exit, Span, Status};
use dispatcher::Report;
use sys::{Process, Reaped};
use workspaces::machine_fault;

use super::inspection::{Inspection, Next};
use super::leftovers::{Leftovers, Stopped};
use super::output::Output;
use super::start;
use super::stopping::Stopping;
use super::token_file::TokenFile;
use super::usage::UsageSampler;
use crate::fence::Fence;
use crate::jobs::channel::Channel;
use crate::jobs::preparer;
use crate::program;
use crate::protocol::Launch;

/// A tree that is past its memory limit may be growing fast, so it gets no longer than this to leave.
const MEMORY_GRACE: Span = Span::seconds(1);

enum Phase {
    Running,
    /// For what the worker left behind.
    Waiting(Box<Leftovers>),
    Stopping(Stopping),
}

pub struct Worker {
    pub launch: Launch,
    pub process: Process,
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
    stopped: Stopped,
    gauge: UsageSampler,
    /// How much memory it held, when that was past its limit.
    over_memory: Option<u64>,
    /// When it last wrote, if that has not been reported, and when output last was.
    unreported_output: Option<Instant>,
    output_reported: Instant,
}

impl Worker {
    pub fn start(mut launch: Launch, token_file: &mut TokenFile) -> Result<Self, Status> {
        // The order may have been long on its way, as from a daemon that was stopped just after its commit.
        if launch.fence.as_mut().and_then(Fence::lapsed).is_some() {
            return Err(Status::NeverStarted);
        }
        let output = Output::new(&launch).map_err(|error| machine_fault("make a pipe", error))?;
        let preparer = preparer::channel_for(&launch)?;
        let process = start::start(&launch, preparer.as_ref(), token_file, output.writers())
            .inspect_err(|_| start::clear_up(&launch))?;
        let now = Instant::now();
        Ok(Self {
            gauge: UsageSampler::new(launch.memory_limit, now),
            over_memory: None,
            timeout_at: launch.timeout.map(|timeout| now + Duration::from(timeout)),
            launch,
            process,
            output,
            preparer,
            phase: Phase::Running,
            status: None,
            paused: None,
            timed_out: false,
            interrupted: false,
            stopped: Stopped::default(),
            unreported_output: None,
            output_reported: now,
        })
    }

    pub fn read(&mut self, ready: [bool; 2]) {
        if ready.contains(&true) {
            self.output.read(ready);
            self.unreported_output = Some(Instant::now());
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
        let mut told = BTreeSet::new();
        match &mut self.phase {
            Phase::Running => {}
            Phase::Waiting(leftovers) => (self.stopped, told) = leftovers.end(),
            Phase::Stopping(_) => return,
        }
        self.phase = Phase::Stopping(Stopping::begin(self.launch.kill_grace.into(), told));
    }

    /// Stops it because the keeper itself must go. However it then exits, that is no result.
    pub fn abandon(&mut self) {
        self.give_up("its keeper was told to terminate, as when the machine shuts down");
    }

    fn give_up(&mut self, why: &str) {
        let was_stopping = matches!(self.phase, Phase::Stopping(_));
        self.stop();
        if !was_stopping && (self.status.is_none() || self.was_cut()) {
            self.status = Some(Status::Lost(why.into()));
        }
    }

    fn was_cut(&self) -> bool {
        self.stopped.named.iter().any(|leftover| leftover.busy)
    }

    pub fn has_exited_by_itself(&self) -> bool {
        self.status.is_some() && !self.timed_out && self.over_memory.is_none()
    }

    /// The worker's status, once nothing that the rest of its tree does can change what it means.
    pub fn settled_status(&self) -> Option<&Status> {
        let settled =
            matches!(self.phase, Phase::Stopping(_)) && !self.was_cut() && self.has_exited_by_itself();
        self.status.as_ref().filter(|_| settled)
    }

    /// Stops it if the host's lease is running out, with no more grace than that leaves.
    fn heed_fence(&mut self, now: Instant) {
        let Some(grace) = self.launch.fence.as_mut().and_then(Fence::lapsed) else { return };
        self.launch.fence = None;
        self.give_up(
            "its host was out of touch with the board for longer than host_lease, so its keeper stopped it",
        );
        if let Phase::Stopping(stopping) = &mut self.phase {
            stopping.hurry(now + grace);
        }
    }

    /// Reaps what has exited, and returns whether the whole tree is gone. The keeper is a subreaper,
    /// so every orphan of the tree becomes its child, and having no children is the proof.
    pub fn reap(&mut self) -> bool {
        loop {
            match sys::reap_any() {
                Reaped::Child(pid, status, used) => {
                    self.gauge.add(used);
                    if pid == self.process.pid {
                        let signal = Status::Signal(status.signal().unwrap_or_default());
                        self.status.get_or_insert(status.code().map_or(signal, Status::Code));
                    }
                }
                Reaped::NoChildren => return true,
                Reaped::NoneYet => break,
            }
        }
        match &mut self.phase {
            Phase::Running if self.status.is_some() => {
                let grace =
                    Duration::from(self.launch.exit_grace).min(self.time_left().unwrap_or(Duration::MAX));
                let (outputs, secrets) = (self.output.inodes(), self.output.secrets().clone());
                self.phase =
                    Phase::Waiting(Box::new(Leftovers::new(self.process.pid, outputs, secrets, grace)));
            }
            Phase::Stopping(stopping) => stopping.tell_orphans(),
            Phase::Running | Phase::Waiting(_) => {}
        }
        false
    }

    /// When `attend` next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let phase = match &self.phase {
            Phase::Running => self.timeout_at.map_or(self.gauge.look_at, |at| at.min(self.gauge.look_at)),
            Phase::Waiting(leftovers) => leftovers.deadline().min(self.gauge.look_at),
            Phase::Stopping(stopping) => stopping.deadline(),
        };
        let agent = self.output.agent.as_ref().and_then(|agent| agent.report_at());
        let fence = self.launch.fence.as_ref().map(|fence| Instant::now() + fence.look_in());
        [phase].into_iter().chain(self.output_report_at()).chain(agent).chain(fence).min()
    }

    fn output_report_at(&self) -> Option<Instant> {
        self.unreported_output
            .and(self.launch.report_output_every)
            .map(|every| self.output_reported + Duration::from(every))
    }

    /// Does what is due, and returns any news.
    pub fn attend(&mut self, now: Instant) -> Option<Report> {
        self.heed_fence(now);
        match &mut self.phase {
            Phase::Running if self.timeout_at.is_some_and(|at| at <= now) => {
                self.timed_out = true;
                self.stop();
                return Some(Report::TimedOut);
            }
            Phase::Running => self.heed_memory(now),
            Phase::Waiting(leftovers) => {
                if leftovers.attend(now) {
                    self.begin_stopping();
                } else if let Some(awaited) = leftovers.news(now) {
                    return Some(Report::Leftovers(awaited));
                } else {
                    self.heed_memory(now);
                }
            }
            Phase::Stopping(stopping) => {
                if let Some(pids) = stopping.attend(now) {
                    return Some(Report::Survivors(pids));
                }
            }
        }
        if let Some(news) = self.output.agent.as_mut().and_then(|agent| agent.report(now)) {
            return Some(Report::Agent(news));
        }
        self.output_report_at().filter(|&at| at <= now)?;
        self.output_reported = now;
        self.unreported_output
            .take()
            .map(|at| Report::Output { ago: now.saturating_duration_since(at).into() })
    }

    fn heed_memory(&mut self, now: Instant) {
        self.over_memory = self.gauge.look(now);
        if self.over_memory.is_some() {
            self.launch.kill_grace = self.launch.kill_grace.min(MEMORY_GRACE);
            self.stop();
        }
    }

    /// Its exit, once `reap` has found the tree gone.
    pub fn finish(self) -> Next {
        let time_left = if self.interrupted { Some(Duration::ZERO) } else { self.time_left() };
        let status = self.status.unwrap_or_else(|| Status::Lost("its exit status could not be read".into()));
        if self.preparer.is_some() {
            // It may not have existed at the start, and relative programs are looked for from it.
            let _ = std::env::set_current_dir(&self.launch.dir);
        }
        let status = program::reinterpret(&self.launch, status);
        let stopped = match self.phase {
            Phase::Waiting(leftovers) => leftovers.into_stopped(),
            Phase::Running | Phase::Stopping(_) => self.stopped,
        };
        let mut exit = Exit {
            stopped_left_out: stopped.count - stopped.named.len(),
            stopped: stopped.named,
            over_memory: self.over_memory,
            cpu: Some(self.gauge.cpu.into()),
            peak_memory: Some(self.gauge.peak_memory),
            ..self.output.finish(status, self.timed_out)
        };
        if let Some(channel) = &self.preparer {
            exit = preparer::complete(channel, &self.launch, exit);
        }
        start::clear_up(&self.launch);
        Inspection::after(&self.launch, exit, time_left)
    }
}
