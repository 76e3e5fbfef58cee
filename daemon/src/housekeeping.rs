//! The thread that does the daemon's housekeeping, so that no tick waits for it: it writes the
//! workers' logs, prunes the runs', puts their ends on a shared board, sums up past runs, and sets off the rounds of `gc`.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use board::rules::tallies;
use board::{Board, Code, Name, Result, RunId, text};
use home::gc::{EmptyFolders, Forgotten, Round};
use home::log_ends::LiveLogs;
use home::{Home, worker_logs};
use logs::Pruner;
use profiles::Config;

use crate::threads;

/// Notices that arrive within this time are handled together.
const GATHER: Duration = Duration::from_millis(40);
/// How often sizes are checked while logs grow, or while writing them fails.
const WHILE_BUSY: Duration = Duration::from_secs(1);
const WHILE_IDLE: Duration = Duration::from_secs(60);
/// How long to wait for a reader that is writing the workers' logs. It may have been stopped.
const LOCK_TIMEOUT: Duration = Duration::from_millis(500);
const BACKLOG: usize = 16 * 1024;

/// Rounds of `gc` come four times in the shorter retention, within these bounds.
const FASTEST: Duration = Duration::from_secs(10);
const SLOWEST: Duration = Duration::from_secs(3600);
/// A daemon that is often restarted must still get to its first round.
const FIRST_WITHIN: Duration = Duration::from_secs(60);
/// The rest between two steps, which leaves the board and the disk to the workers.
const PAUSE: Duration = Duration::from_millis(20);
/// How long a daemon that is leaving waits for the step that is under way.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

pub enum Notice {
    /// The board has new events.
    Events,
    Began(RunId),
    Finished(RunId),
    Forgotten(RunId),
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
            let mut housekeeping = Housekeeping {
                live_logs: LiveLogs::new(live.iter().copied().map(RunId)),
                pruner: Pruner::open(home.run_logs(), live),
                empty_folders: EmptyFolders::new(&home),
                home,
                config,
                board,
                round: None,
                last_round_due: Instant::now(),
                sum_at: Instant::now() + WHILE_BUSY,
                may_have_runs_to_sum: true,
                leaving: Arc::default(),
            };
            housekeeping.work(&inbox);
        };
        Ok(Self { notices, thread: threads::spawn("housekeeping", work)? })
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
    empty_folders: EmptyFolders,
    /// The latest round of `gc`. Each has a thread, so that no log waits for git.
    round: Option<JoinHandle<()>>,
    last_round_due: Instant,
    sum_at: Instant,
    /// The board has changed since its tallies were last found complete.
    may_have_runs_to_sum: bool,
    leaving: Arc<AtomicBool>,
}

impl Housekeeping {
    fn work(&mut self, inbox: &Receiver<Notice>) {
        let mut pruned: Option<Instant> = None;
        let (mut grown, mut behind, mut failing) = (false, false, false);
        loop {
            let wait = if self.pruner.has_live() || behind || grown { WHILE_BUSY } else { WHILE_IDLE };
            let wait = wait.min(self.next_round_in()).min(self.empty_folders.due_in().unwrap_or(wait));
            let first = inbox.recv_timeout(wait);
            let is_last = matches!(first, Err(RecvTimeoutError::Disconnected));
            if first.is_ok() {
                std::thread::park_timeout(GATHER);
            }
            for notice in first.into_iter().chain(inbox.try_iter()) {
                grown |= self.take(notice);
            }
            // Pruning measures every live log, so it keeps its own pace.
            if is_last || pruned.is_none_or(|at| at.elapsed() >= WHILE_BUSY / 4) {
                self.prune();
                (pruned, grown) = (Some(Instant::now()), false);
            }
            let limit = self.config.settings.logs.line_log_size();
            let written = worker_logs::catch_up_within(&self.home, &mut self.board, limit, LOCK_TIMEOUT);
            behind = written != Ok(true);
            if let (Err(error), false) = (&written, std::mem::replace(&mut failing, written.is_err())) {
                tracing::warn!("{error}; they will catch up");
            }
            // Whoever writes the workers' logs says that the board is out of reach, and the next round tries again.
            if written.is_ok() {
                let _ = self.live_logs.send(&self.home, &mut self.board, is_last);
                behind |= !is_last && self.sum_up_runs();
            }
            self.leaving.store(is_last, Ordering::Relaxed);
            self.empty_folders.maintain(&self.home, &self.config, &mut self.board, is_last);
            if is_last {
                sys::wait_until(EXIT_TIMEOUT, PAUSE, || self.round_is_over());
                return;
            }
            if self.next_round_in().is_zero() {
                self.begin_round();
            }
        }
    }

    /// Works for a short while, at most once in `WHILE_BUSY`. Returns whether there may be more to do.
    fn sum_up_runs(&mut self) -> bool {
        if self.may_have_runs_to_sum && self.sum_at <= Instant::now() {
            let summed = self.store_sums();
            self.sum_at = Instant::now() + WHILE_BUSY;
            if let Some(error) = summed.err().filter(|error| error.code == Code::BoardDamaged) {
                tracing::warn!("cannot sum up past runs: {error}");
                self.sum_at += SLOWEST;
            }
        }
        self.may_have_runs_to_sum && self.sum_at <= Instant::now() + WHILE_BUSY
    }

    fn store_sums(&mut self) -> Result<()> {
        let began = Instant::now();
        while self.may_have_runs_to_sum && began.elapsed() < WHILE_BUSY / 2 {
            match self.board.read(tallies::sum_up)? {
                Some(new) => self.board.write_within(Some(LOCK_TIMEOUT), |tx| tallies::store(tx, &new))?,
                None => self.may_have_runs_to_sum = false,
            }
        }
        Ok(())
    }

    fn next_round_in(&self) -> Duration {
        let retention = self.config.settings.retention;
        let shortest = retention.workspaces.age().into_iter().chain(retention.tasks).min();
        let every = shortest.map_or(SLOWEST, |age| (Duration::from(age) / 4).clamp(FASTEST, SLOWEST));
        let every = if self.round.is_some() { every } else { every.min(FIRST_WITHIN) };
        every.saturating_sub(self.last_round_due.elapsed())
    }

    fn round_is_over(&self) -> bool {
        self.round.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// If the last is not over, this one is skipped.
    fn begin_round(&mut self) {
        self.last_round_due = Instant::now();
        if self.round_is_over() {
            let (home, config, leaving) = (self.home.clone(), self.config.clone(), self.leaving.clone());
            let warn = |error| tracing::warn!("cannot clear up: {error}; the next round tries again");
            self.round =
                threads::spawn("gc", move || run_round(&home, &config, &leaving).unwrap_or_else(warn)).ok();
        }
    }

    /// Returns whether there may now be something to prune.
    fn take(&mut self, notice: Notice) -> bool {
        self.may_have_runs_to_sum = true;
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
            Notice::Forgotten(run) => self.pruner.remove(run.0),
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

fn run_round(home: &Home, config: &Config, leaving: &AtomicBool) -> Result<()> {
    let keep_going = || {
        std::thread::sleep(PAUSE);
        !leaving.load(Ordering::Relaxed)
    };
    let retention = config.settings.retention;
    let round =
        Round { home, config, retention, by: Name::drover(), dry_run: false, keep_going: &keep_going };
    let report = round.run(&mut home.board(config, Vec::new())?)?;
    if !report.removed.is_empty() || report.forgotten != Forgotten::default() {
        tracing::info!(
            "removed {} and forgot {}; `drover gc --dry-run` says what is kept",
            text::count(report.removed.len(), "workspace"),
            text::count(report.forgotten.tasks, "task")
        );
    }
    Ok(())
}
