//! The daemon's own rounds of `gc`. Each has a thread, so that neither a tick nor a log waits for git.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use board::{Board, Name, Result, text};
use home::Home;
use home::gc::{EmptyFolders, Forgotten, Round};
use profiles::Config;

/// Rounds come four times in the shorter retention, within these bounds.
const FASTEST: Duration = Duration::from_secs(10);
const SLOWEST: Duration = Duration::from_secs(3600);
/// A daemon that is often restarted must still get to its first round.
const FIRST_WITHIN: Duration = Duration::from_secs(60);
/// The rest between two steps, which leaves the board and the disk to the workers.
const PAUSE: Duration = Duration::from_millis(20);
/// How long a daemon that is leaving waits for the step that is under way.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

pub struct GcSchedule {
    since: Instant,
    latest: Option<JoinHandle<()>>,
    leaving: Arc<AtomicBool>,
    empty_folders: EmptyFolders,
}

impl GcSchedule {
    pub fn new(home: &Home) -> Self {
        Self {
            since: Instant::now(),
            latest: None,
            leaving: Arc::default(),
            empty_folders: EmptyFolders::new(home),
        }
    }

    /// How long until it must be tended.
    pub fn due_in(&self, config: &Config) -> Duration {
        self.next_round_in(config).min(self.empty_folders.due_in().unwrap_or(Duration::MAX))
    }

    fn next_round_in(&self, config: &Config) -> Duration {
        let retention = config.settings.retention;
        let shortest = retention.workspaces.age().into_iter().chain(retention.tasks).min();
        let every = shortest.map_or(SLOWEST, |age| (Duration::from(age) / 4).clamp(FASTEST, SLOWEST));
        every
            .min(if self.latest.is_some() { SLOWEST } else { FIRST_WITHIN })
            .saturating_sub(self.since.elapsed())
    }

    /// Removes the empty folders of tasks that have ended. Then begins a round, if one is due and the last is over.
    pub fn maintain(&mut self, home: &Home, config: &Config, board: &mut Board) {
        self.empty_folders.maintain(home, config, board, false);
        if !self.next_round_in(config).is_zero() {
            return;
        }
        self.since = Instant::now();
        if self.is_busy() {
            return;
        }
        let (home, config, leaving) = (home.clone(), config.clone(), self.leaving.clone());
        let work = move || {
            if let Err(error) = run_round(&home, &config, &leaving) {
                tracing::warn!("cannot clear up: {error}; the next round tries again");
            }
        };
        self.latest = std::thread::Builder::new().name("gc".into()).spawn(work).ok();
    }

    fn is_busy(&self) -> bool {
        self.latest.as_ref().is_some_and(|round| !round.is_finished())
    }

    pub fn finish(&mut self, home: &Home, config: &Config, board: &mut Board) {
        self.leaving.store(true, Ordering::Relaxed);
        self.empty_folders.maintain(home, config, board, true);
        let began = Instant::now();
        while self.is_busy() && began.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(PAUSE);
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
