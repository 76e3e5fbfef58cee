//! The thread that does the daemon's housekeeping, so that no tick waits for it: it writes the
//! workers' logs, prunes the runs', puts their ends on a shared board, and sets off the rounds of `gc`.

use std::collections::BTreeSet;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use board::{Board, Result, RunId};
use home::log_ends::LiveLogs;
use home::{Home, worker_logs};
use logs::Pruner;
use profiles::Config;

use super::gc_schedule::GcSchedule;

/// Notices that arrive within this time are handled together.
const GATHER: Duration = Duration::from_millis(40);
/// How often sizes are checked while logs grow, or while writing them fails.
const WHILE_BUSY: Duration = Duration::from_secs(1);
const WHILE_IDLE: Duration = Duration::from_secs(60);
/// How long to wait for a reader that is writing the workers' logs. It may have been stopped.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);
const BACKLOG: usize = 16 * 1024;

pub enum Notice {
    /// The board has new events.
    Events,
    Began(RunId),
    Finished(RunId),
    Reconfigured(Box<Config>),
}

pub struct Housekeeper {
    notices: SyncSender<Notice>,
    thread: JoinHandle<()>,
}

impl Housekeeper {
    /// `live` are the runs that may be writing already.
    pub fn start(home: &Home, config: &Config, live: BTreeSet<u64>) -> Result<Self> {
        let (notices, inbox) = sync_channel(BACKLOG);
        let (home, config, board) = (home.clone(), config.clone(), home.board(config, Vec::new())?);
        let work = move || {
            let live_logs = LiveLogs::new(live.iter().copied().map(RunId));
            Housekeeping {
                pruner: Pruner::open(home.run_logs(), live),
                live_logs,
                home,
                config,
                board,
                failing: false,
            }
            .work(&inbox)
        };
        let thread = crate::spawn_thread("housekeeping", work)?;
        Ok(Self { notices, thread })
    }

    /// A housekeeper that is this far behind is stuck, and the next daemon takes stock afresh.
    pub fn notify(&self, notice: Notice) {
        let _ = self.notices.try_send(notice);
    }

    /// Waits for the logs to be brought up to date.
    pub fn finish(self) {
        drop(self.notices);
        self.thread.thread().unpark();
        let _ = self.thread.join();
    }
}

struct Housekeeping {
    home: Home,
    config: Config,
    board: Board,
    pruner: Pruner,
    live_logs: LiveLogs,
    failing: bool,
}

impl Housekeeping {
    fn work(mut self, inbox: &Receiver<Notice>) {
        let mut pruned: Option<Instant> = None;
        let mut gc_schedule = GcSchedule::new(&self.home);
        let (mut grown, mut behind) = (false, false);
        loop {
            let wait = if self.pruner.has_live() || behind || grown { WHILE_BUSY } else { WHILE_IDLE };
            let first = inbox.recv_timeout(wait.min(gc_schedule.due_in(&self.config)));
            let last_round = matches!(first, Err(RecvTimeoutError::Disconnected));
            if first.is_ok() {
                std::thread::park_timeout(GATHER);
            }
            for notice in first.into_iter().chain(inbox.try_iter()) {
                grown |= self.take(notice);
            }
            // Pruning measures every live log, so it keeps its own pace.
            if last_round || pruned.is_none_or(|at| at.elapsed() >= WHILE_BUSY / 4) {
                self.prune();
                (pruned, grown) = (Some(Instant::now()), false);
            }
            let limit = self.config.settings.logs.line_log_size();
            let written = worker_logs::catch_up_within(&self.home, &mut self.board, limit, LOCK_TIMEOUT);
            behind = written != Ok(true);
            if let (Err(error), false) = (&written, std::mem::replace(&mut self.failing, written.is_err())) {
                tracing::warn!("{error}; they will catch up");
            }
            // Whoever writes the workers' logs says that the board is out of reach, and the next round tries again.
            if written.is_ok() {
                let _ = self.live_logs.send(&self.home, &mut self.board, last_round);
            }
            if last_round {
                return gc_schedule.finish(&self.home, &self.config, &mut self.board);
            }
            gc_schedule.maintain(&self.home, &self.config, &mut self.board);
        }
    }

    /// Returns whether there may now be something to prune.
    fn take(&mut self, notice: Notice) -> bool {
        match notice {
            Notice::Events => return false,
            Notice::Began(run) => {
                self.pruner.begin(run.0);
                self.live_logs.begin(run);
            }
            Notice::Finished(run) => {
                self.pruner.finish(run.0);
                self.live_logs.finish(run);
                let baseline = self.home.baseline(run);
                if baseline.exists() && self.board.read(|tx| tx.run(run)).is_ok_and(|run| !run.is_open()) {
                    let _ = std::fs::remove_file(baseline);
                }
            }
            Notice::Reconfigured(config) => {
                self.board.reconfigure(home::rule_context(&self.home, Vec::new()), config.fleet());
                self.config = *config;
            }
        }
        true
    }

    fn prune(&mut self) {
        let limits = self.config.settings.logs;
        if let Err(error) = self.pruner.prune(limits.max_total_size, limits.keep.into()) {
            tracing::warn!("cannot remove an old log from {}: {error}", self.home.run_logs().display());
        }
    }
}
