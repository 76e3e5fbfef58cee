//! Starting up, and then: wait for something to happen, tick, and carry out the orders.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use board::{Board, Code, Error, Host, Name, Result, text};
use dispatcher::{Mode, Watchlist};
use home::{DaemonLock, Home};
use keeper::Keepers;
use profiles::Config;
use stores::sqlite::FileIds;
use sys::{DaemonSignals, Systemd};

use super::config_watch::ConfigWatch;
use crate::alerts::receivers::Alerts;
use crate::clock::ClockMonitor;
use crate::handovers::Handovers;
use crate::housekeeping::Housekeeper;
use crate::landing::Landers;
use crate::launch::launcher::Launcher;
use crate::lease::LeaseHolder;
use crate::log::Log;
use crate::overwrites::OverwriteDetector;
use crate::relay::Relay;

/// The longest sleep. It bounds how late a lost poke or an edited profile is noticed.
pub const LONGEST_SLEEP: Duration = Duration::from_millis(1250);
/// News that frees no seat waits this long for company, since each commit costs a sync.
pub const BATCH_DELAY: Duration = Duration::from_millis(3);
/// Half the pause after a tick that failed. It doubles, up to a limit, while the failures last.
pub const TRY_AGAIN: Duration = Duration::from_millis(125);
/// The errors that may pass, so that a tick is tried again.
const TEMPORARY: [Code; 4] = [Code::BoardBusy, Code::DiskFull, Code::BoardUnavailable, Code::Io];

/// How to run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Exit once nothing runs and nothing could start without a person or a start time.
    pub until_idle: bool,
    /// Say nothing on stderr, and close it once ready.
    pub detached: bool,
}

pub struct Supervisor<'a> {
    pub home: &'a Home,
    pub options: Options,
    pub log: &'a Log,
    pub lock: DaemonLock,
    pub signals: DaemonSignals,
    pub commands: tokio::net::UnixDatagram,
    pub config_watch: ConfigWatch,
    pub reloaded: Instant,
    pub config: Config,
    /// Why profiles are held, as it follows from `config`.
    pub missing_secrets: BTreeMap<Name, String>,
    pub board: Board,
    pub watchlist: Option<Watchlist>,
    pub relay: Option<Relay>,
    pub handovers: Handovers,
    pub overwrites: Option<OverwriteDetector>,
    pub host: Host,
    pub lease: Option<LeaseHolder>,
    pub keepers: Keepers,
    pub launcher: Launcher,
    pub housekeeper: Housekeeper,
    pub alerts: Alerts,
    pub landers: Landers,
    pub clock: ClockMonitor,
    pub timer: sys::IntervalTimer,
    pub wakefulness: sys::Wakefulness,
    /// The limit on open files that workers get.
    pub open_files: u64,
    pub mode: Mode,
    /// Exit after the next tick, whatever is running.
    pub leave: bool,
    /// How many services ran here at the last tick.
    pub services: u32,
    /// The board may hold a seated run that no keeper answers for.
    pub unaccounted: bool,
    /// The last event that the housekeeper was told of.
    pub seq: u64,
    /// Why the last tick failed.
    pub trouble: Option<Error>,
    pub pause: Duration,
    /// The workers were stopped while the board could not be written, after this many of the reports.
    pub abandoned_after: Option<usize>,
}

/// Runs the daemon until it is told to stop. Returns the number of the last event before it started.
pub fn run(home: &Home, options: Options) -> Result<u64> {
    sys::close_inherited_on_exec();
    let systemd = Systemd::take(options.detached);
    sys::can_signal().map_err(|error| {
        Code::DaemonFailed.error(format!("{}; {}", sys::cannot_signal(&error), sys::HOW_TO_SIGNAL))
    })?;
    let lock = DaemonLock::take(home)?;
    let config_watch = ConfigWatch::start(home.path());
    let config = home.config();
    if let Some(error) = config.settings_error.as_ref().filter(|_| config.settings_unknown) {
        return Code::InvalidSettings.fail(error);
    }
    let home = &home.for_daemon(&config)?;
    let log = Log::start(home.daemon_log(), config.settings.logs.line_log_size(), !options.detached);
    if let Err(error) = sys::Cgroups::take() {
        tracing::warn!("its cgroup is delegated but cannot be used, so memory is sampled: {error}");
    }
    let runtime = sys::runtime().map_err(|error| Error::io("start the event loop", error))?;
    let outcome = runtime.block_on(async {
        Supervisor::start(home, options, lock, (config_watch, config), &log).await?.serve(systemd).await
    });
    // A recovery may be waiting on a process for ever. The next daemon takes it up.
    runtime.shutdown_background();
    if let Err(error) = &outcome {
        log.log_exit(error);
    }
    outcome
}

impl<'a> Supervisor<'a> {
    async fn start(
        home: &'a Home,
        options: Options,
        mut lock: DaemonLock,
        (config_watch, config): (ConfigWatch, Config),
        log: &'a Log,
    ) -> Result<Self> {
        let signals = DaemonSignals::install().map_err(|error| Error::io("handle signals", error))?;
        let mut board = home.daemon_board(&config, home::known_secrets(home, &config))?;
        let overwrites = board.here().is_none().then(|| {
            lock.opened(FileIds::of(&home.database()));
            OverwriteDetector::watch(home)
        });
        let (commands, launcher) = (home::bind_daemon_socket(home)?, Launcher::new(home));
        // The launch folder must be free to be deleted or unmounted.
        let _ = std::env::set_current_dir("/");
        let open_files = sys::limit_open_files(None);
        let (version, pid) = (env!("CARGO_PKG_VERSION"), std::process::id());
        tracing::info!("daemon {version} started as pid {pid} in {}", home.path().display());
        if let Some(at) = lock.died_after {
            tracing::warn!("the daemon before this one died, and last ticked at {at}");
        }
        let mut keepers = Keepers::adopt(home.keepers()).await;
        let seated = board.read(|tx| tx.seated_runs())?;
        home.keepers().remove_stale_files(&seated);
        let live: Vec<_> = seated.iter().map(|run| run.id).collect();
        if !live.is_empty() {
            tracing::info!("adopting run {}", text::list(&live, 50));
        }
        let housekeeper = Housekeeper::start(home, &config, live.iter().map(|run| run.0).collect())?;
        let shared = home.shared_address(&config)?.zip(board.here());
        let relay = shared
            .as_ref()
            .map(|(address, _)| Relay::start(home, &config, address.to_string()))
            .transpose()?;
        let handovers = Handovers::start(home, shared.is_none() && sys::KEEPS_UNREAD_AT_SHUTDOWN)?;
        let lease = shared
            .map(|(address, here)| LeaseHolder::take(home, &config, address, here, &board))
            .transpose()?;
        let (host, clock, mode) = (home::host(&config), ClockMonitor::default(), Mode::Dispatch);
        keepers.await_recoveries(&seated, &host.boot).await;
        let supervisor = Self {
            home,
            options,
            log,
            lock,
            signals,
            commands,
            config_watch,
            watchlist: None,
            missing_secrets: config.missing_secrets(),
            config,
            board,
            overwrites: overwrites.flatten(),
            host,
            lease,
            relay,
            handovers,
            keepers,
            launcher,
            housekeeper,
            alerts: Alerts::new(home),
            landers: Landers::new(home),
            clock,
            timer: sys::IntervalTimer::start(LONGEST_SLEEP)
                .map_err(|error| Error::io("start a timer", error))?,
            wakefulness: sys::Wakefulness::default(),
            open_files,
            mode,
            reloaded: Instant::now(),
            leave: false,
            unaccounted: true,
            services: 0,
            seq: 0,
            trouble: None,
            pause: TRY_AGAIN,
            abandoned_after: None,
        };
        supervisor.announce_config();
        Ok(supervisor)
    }

    async fn serve(mut self, mut systemd: Systemd) -> Result<u64> {
        let began = self.board.read(|tx| tx.last_seq())?;
        let mut waiting_parent = self.options.detached;
        let mut seated = 0;
        let outcome = loop {
            self.handle_signals();
            let sleep = match self.checked_tick(&mut seated) {
                Ok(None) => break Ok(()),
                Ok(Some(sleep)) => sleep,
                Err(error) if !TEMPORARY.contains(&error.code) => break Err(error),
                Err(_) if self.leave => break Ok(()),
                Err(error) => {
                    self.lock.tried();
                    self.handle_tick_error(error)
                }
            };
            if std::mem::take(&mut waiting_parent) {
                sys::close_stderr().map_err(|error| Error::io("detach", error))?;
            }
            let trouble = self.trouble.as_ref().map(|error| text::line(&error.message, 300));
            let sleep = systemd.looped(trouble, sleep);
            self.wait(sleep).await;
        };
        systemd.stopping();
        if let Err(error) = &outcome {
            self.lock.failed(error);
        }
        self.shut_down(outcome.is_ok(), seated).await;
        outcome.map(|()| began)
    }

    /// Ticks, and returns how long to sleep, or `None` if it is time to go.
    fn checked_tick(&mut self, seated: &mut u32) -> Result<Option<Duration>> {
        self.lock.check()?;
        if self.overwrites.as_mut().is_some_and(OverwriteDetector::happened) && self.board.is_in_place() {
            return Err(self.home.set_log_aside());
        }
        if !home::has_daemon_socket(self.home) {
            // Commands fall back on signals, so a daemon that cannot have its socket back still works.
            let _ = home::bind_daemon_socket(self.home).map(|commands| self.commands = commands);
        }
        let ticked = self.tick().and_then(|(sleep, now_seated)| {
            *seated = now_seated;
            Ok((!self.is_finished(now_seated)?).then_some(sleep))
        });
        ticked.map_err(|error| match error.code {
            Code::BoardReplaced => self.home.rescue(&self.board, &error).unwrap_or_else(|unsaved| unsaved),
            // Only when it begins, since finding the holder takes a while.
            Code::BoardBusy => match self.trouble.clone().filter(|last| last.code == Code::BoardBusy) {
                Some(last) => last,
                None => self.home.name_lock_holder(error),
            },
            _ => error,
        })
    }

    async fn wait(&mut self, longest: Duration) {
        let next_tick = Instant::now() + LONGEST_SLEEP;
        let mut deadline = next_tick - LONGEST_SLEEP.saturating_sub(longest);
        if longest.is_zero() {
            return tokio::task::yield_now().await;
        }
        loop {
            tokio::select! {
                biased;
                urgent = self.keepers.receive() => if urgent && self.trouble.is_none() {
                    return;
                } else if !self.keepers.reports.is_empty() && self.trouble.is_none() {
                    deadline = deadline.min(Instant::now() + BATCH_DELAY);
                },
                _ = self.commands.readable() => return,
                () = self.handovers.arrived() => return,
                () = self.signals.arrived() => return,
                () = self.timer.tick() => return,
                () = tokio::time::sleep_until(deadline.into()), if deadline < next_tick => return,
            }
        }
    }
}
