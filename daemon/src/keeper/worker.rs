//! One worker's process tree, from its start until the last of it is gone.
//!
//! | Phase | the worker exits | a stop, a limit or the fence | the grace ends | no child is left |
//! | --- | --- | --- | --- | --- |
//! | running | terminating | terminating | | ended |
//! | terminating | | | killing | ended |
//! | killing | | | sweep again | ended |

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use board::{Exit, Span, Status};
use dispatcher::Report;

use super::fence::Fence;
use super::gauge::Gauge;
use super::output::Output;
use super::start;
use super::token_file::TokenFile;
use super::wire::Launch;
use crate::files::Baseline;
use crate::os::{self, Process, Reaped};

/// A tree that is past its memory limit may be growing fast, so it gets no longer than this to leave.
const MEMORY_GRACE: Span = Span::seconds(1);
const SWEEP_EVERY: Duration = Duration::from_millis(25);
/// A process that SIGKILL has not ended in this time is reported, and swept at this slower pace.
pub(crate) const SURVIVOR_AFTER: Duration = Duration::from_secs(2);

enum Phase {
    Running { timeout_at: Option<Instant> },
    Terminating { kill_at: Instant, told: BTreeSet<Process> },
    Killing { since: Instant, sweep_at: Instant, survivors: Vec<u32> },
}

pub(super) struct Worker {
    pub launch: Launch,
    pub process: Process,
    pub output: Output,
    phase: Phase,
    /// How the worker's own process ended. Others of its tree may live on.
    pub status: Option<Status>,
    /// What is left of its timeout, while that is not counting.
    paused: Option<Duration>,
    pub timed_out: bool,
    gauge: Gauge,
    /// How much memory it held, when that was past its limit.
    pub over_memory: Option<u64>,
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
        let output = Output::new(&launch).map_err(|error| start::machine_fault("make a pipe", error))?;
        if launch.wants_baseline() && launch.preparation.is_none() {
            Baseline::take(&launch.dir, &launch.files).save(&launch.baseline);
        }
        let process =
            start::start(&launch, token_file, output.writers()).inspect_err(|_| start::leave_folder())?;
        let now = Instant::now();
        let phase =
            Phase::Running { timeout_at: launch.timeout.map(|timeout| now + Duration::from(timeout)) };
        Ok(Self {
            gauge: Gauge::new(launch.memory_limit, now),
            over_memory: None,
            launch,
            process,
            output,
            phase,
            status: None,
            paused: None,
            timed_out: false,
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
        let (Phase::Running { timeout_at }, true) = (&mut self.phase, turn > self.launch.clock_turn) else {
            return;
        };
        self.launch.clock_turn = turn;
        let now = Instant::now();
        let left = self.paused.take().or(timeout_at.take().map(|at| at.saturating_duration_since(now)));
        if counting { *timeout_at = left.map(|left| now + left) } else { self.paused = left }
    }

    /// Sends SIGTERM to the whole tree, unless that has been done.
    pub fn stop(&mut self) {
        if let Phase::Running { .. } = self.phase {
            let tree = os::descendants(true);
            tree.iter().for_each(|process| process.terminate());
            self.phase = Phase::Terminating {
                kill_at: Instant::now() + Duration::from(self.launch.kill_grace),
                told: tree.into_iter().collect(),
            };
        }
    }

    /// Stops it because the keeper itself must go. However it then exits, that is no result.
    pub fn abandon(&mut self) {
        self.give_up("its keeper was told to terminate, as when the machine shuts down");
    }

    fn give_up(&mut self, why: &str) {
        if let Phase::Running { .. } = self.phase {
            self.status.get_or_insert(Status::Lost(why.into()));
        }
        self.stop();
    }

    /// Stops it if the host's lease is running out, with no more grace than that leaves.
    fn heed_fence(&mut self, now: Instant) {
        let Some(grace) = self.launch.fence.as_mut().and_then(Fence::lapsed) else { return };
        self.launch.fence = None;
        self.give_up(
            "its host was out of touch with the board for longer than host_lease, so its keeper stopped it",
        );
        if let Phase::Terminating { kill_at, .. } = &mut self.phase {
            *kill_at = (*kill_at).min(now + grace);
        }
    }

    /// Reaps what has exited, and returns whether the whole tree is gone. The keeper is a subreaper,
    /// so every orphan of the tree becomes its child, and having no children is the proof.
    pub fn reap(&mut self) -> bool {
        loop {
            match os::reap_any() {
                Reaped::Child(pid, status, used) => {
                    self.gauge.add(used);
                    if pid == self.process.pid {
                        self.status.get_or_insert(status);
                    }
                }
                Reaped::NoChildren => return true,
                Reaped::NoneYet => break,
            }
        }
        match &mut self.phase {
            Phase::Running { .. } if self.status.is_some() => self.stop(),
            // A process forked while the tree was being signalled is an orphan by now.
            Phase::Terminating { told, .. } => os::descendants(false)
                .into_iter()
                .filter(|&orphan| told.insert(orphan))
                .for_each(Process::terminate),
            Phase::Running { .. } | Phase::Killing { .. } => {}
        }
        false
    }

    /// When `attend` next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let phase = match self.phase {
            Phase::Running { timeout_at } => timeout_at.into_iter().chain([self.gauge.look_at]).min(),
            Phase::Terminating { kill_at, .. } => Some(kill_at),
            Phase::Killing { sweep_at, .. } => Some(sweep_at),
        };
        let agent = self.output.agent.as_ref().and_then(|agent| agent.report_at());
        let fence = self.launch.fence.as_ref().map(|fence| Instant::now() + fence.look_in());
        phase.into_iter().chain(self.output_report_at()).chain(agent).chain(fence).min()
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
            Phase::Running { timeout_at: Some(at) } if *at <= now => {
                self.timed_out = true;
                self.stop();
                return Some(Report::TimedOut);
            }
            Phase::Running { .. } => {
                self.over_memory = self.gauge.look(now);
                if self.over_memory.is_some() {
                    self.launch.kill_grace = self.launch.kill_grace.min(MEMORY_GRACE);
                    self.stop();
                }
            }
            Phase::Terminating { kill_at, .. } if *kill_at <= now => {
                // Survivors are timed from the signal itself, however late a busy machine lets it be sent.
                os::descendants(true).into_iter().for_each(Process::kill);
                let since = Instant::now();
                self.phase = Phase::Killing { since, sweep_at: since + SWEEP_EVERY, survivors: Vec::new() }
            }
            Phase::Killing { since, sweep_at, survivors } if *sweep_at <= now => {
                let tree = os::descendants(true);
                tree.iter().for_each(|process| process.kill());
                let overdue = now - *since >= SURVIVOR_AFTER;
                *sweep_at = now + if overdue { SURVIVOR_AFTER } else { SWEEP_EVERY };
                let pids: Vec<u32> = tree.iter().map(|process| process.pid).take(100).collect();
                if overdue && !pids.is_empty() && *survivors != pids {
                    survivors.clone_from(&pids);
                    return Some(Report::Survivors(pids));
                }
            }
            Phase::Terminating { .. } | Phase::Killing { .. } => {}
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

    /// Its exit, once `reap` has found the tree gone.
    pub fn finish(self) -> Exit {
        let status = self.status.unwrap_or_else(|| Status::Lost("its exit status could not be read".into()));
        if self.launch.preparation.is_some() {
            // It did not exist at the start, and relative programs are looked for from it.
            let _ = std::env::set_current_dir(&self.launch.dir);
        }
        let status = start::reinterpret(&self.launch, status);
        let changed = Baseline::load(&self.launch.baseline).map(|baseline| baseline.changed());
        let mut exit = Exit {
            changed,
            over_memory: self.over_memory,
            cpu: Some(self.gauge.cpu.into()),
            peak_memory: Some(self.gauge.peak_memory),
            ..self.output.finish(status, self.timed_out)
        };
        if let Some(preparation) = &self.launch.preparation {
            exit = preparation.complete(&self.launch, exit);
        }
        start::leave_folder();
        exit
    }
}
