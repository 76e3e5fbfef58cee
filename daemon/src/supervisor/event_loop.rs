//! The daemon's loop: wait for something to happen, tick, and carry out the orders.

mod leaving;
mod reloading;
mod step;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use board::store::sqlite::Identity;
use board::{Board, Code, Error, Host, Name, Result};
use dispatcher::Mode;
use profiles::{Config, Stamp};

use crate::alerts::Alerts;
use crate::board_files::Overwrites;
use crate::clerk::Clerk;
use crate::keepers::Keepers;
use crate::launch::Launcher;
use crate::log::Log;
use crate::presence::Presence;
use crate::signals::Signals;
use crate::systemd::Systemd;
use crate::tenancy::Tenancy;
use crate::watch::Watch;
use crate::{Home, control, os};

/// The longest sleep. It bounds how late a lost poke or an edited profile is noticed.
const BEAT: Duration = Duration::from_millis(1250);
/// News that frees no seat waits this long for company, since each commit costs a sync.
const UNHURRIED: Duration = Duration::from_millis(3);
/// Half the pause after a tick that failed. It doubles, up to a limit, while the failures last.
const TRY_AGAIN: Duration = Duration::from_millis(125);
/// How to run.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Exit once nothing runs and nothing could start without a person or a start time.
    pub until_idle: bool,
    /// Say nothing on stderr, and close it once ready.
    pub detached: bool,
}

/// Runs the daemon until it is told to stop. Returns the number of the last event before it started.
pub fn run(home: &Home, options: Options) -> Result<u64> {
    os::seal_descriptors();
    let systemd = Systemd::take(options.detached);
    os::can_signal().map_err(|error| {
        Code::DaemonFailed.error(format!("{}; {}", os::cannot_signal(&error), os::HOW_TO_SIGNAL))
    })?;
    let presence = Presence::take(home)?;
    let stamp = Stamp::take(home.path());
    let config = Config::load(home.path());
    if let Some(error) = config.settings_error.as_ref().filter(|_| config.settings_unknown) {
        return Code::InvalidSettings.fail(error);
    }
    let home = &home.for_daemon(&config)?;
    let log = Log::start(home.daemon_log(), config.settings.logs.line_log_size(), !options.detached);
    let runtime = crate::runtime()?;
    let outcome = runtime.block_on(async {
        Supervisor::start(home, options, presence, (stamp, config), &log).await?.serve(systemd).await
    });
    // An inquest may be waiting on a process for ever. The next daemon takes it up.
    runtime.shutdown_background();
    if let Err(error) = &outcome {
        log.last_word(error);
    }
    outcome
}

struct Supervisor<'a> {
    home: &'a Home,
    options: Options,
    log: &'a Log,
    presence: Presence,
    signals: Signals,
    calls: tokio::net::UnixDatagram,
    stamp: Stamp,
    reloaded: Instant,
    config: Config,
    /// Why profiles are held, as it follows from `config`.
    missing_secrets: BTreeMap<Name, String>,
    board: Board,
    overwrites: Option<Overwrites>,
    host: Host,
    tenancy: Option<Tenancy>,
    keepers: Keepers,
    launcher: Launcher,
    clerk: Clerk,
    alerts: Alerts,
    watch: Watch,
    metronome: os::Metronome,
    /// The limit on open files that workers get.
    open_files: u64,
    mode: Mode,
    /// Exit after the next tick, whatever is running.
    leave: bool,
    /// The board may hold a seated run that no keeper answers for.
    unaccounted: bool,
    /// The last event that the clerk was told of.
    seq: u64,
    /// Why the last tick failed.
    trouble: Option<Error>,
    pause: Duration,
    /// The workers were stopped while the board could not be written, after this many of the reports.
    abandoned_after: Option<usize>,
}

impl<'a> Supervisor<'a> {
    async fn start(
        home: &'a Home,
        options: Options,
        mut presence: Presence,
        (stamp, config): (Stamp, Config),
        log: &'a Log,
    ) -> Result<Self> {
        let signals = Signals::install().map_err(|error| Error::io("handle signals", error))?;
        let mut board = home.daemon_board(&config)?;
        let overwrites = board.here().is_none().then(|| {
            presence.opened(Identity::of(&home.database()));
            Overwrites::watch(home)
        });
        let (calls, launcher) = (control::listen(home)?, Launcher::new(home));
        // The launch folder must be free to be deleted or unmounted.
        let _ = std::env::set_current_dir("/");
        let open_files = os::limit_open_files(None);
        tracing::info!(
            "daemon {} started as pid {} in {}",
            env!("CARGO_PKG_VERSION"),
            std::process::id(),
            home.path().display()
        );

        presence
            .died_after
            .iter()
            .for_each(|at| tracing::warn!("the daemon before this one died, and last ticked at {at}"));
        let mut keepers = Keepers::adopt(home).await;
        let seated = board.read(|tx| tx.seated_runs())?;
        keepers.sweep(&seated);
        if !seated.is_empty() {
            tracing::info!(
                "adopting run {}",
                board::text::list(&seated.iter().map(|run| run.id).collect::<Vec<_>>(), 50)
            );
        }
        let clerk = Clerk::start(home, &config, seated.iter().map(|run| run.id.0).collect())?;
        let shared = home.shared_address(&config)?.zip(board.here());
        let tenancy =
            shared.map(|(address, here)| Tenancy::take(home, &config, address, here, &board)).transpose()?;
        let (host, watch, mode) = (crate::host(&config), Watch::default(), Mode::Dispatch);
        keepers.await_inquests(&seated, &host.boot).await;
        let supervisor = Self {
            home,
            options,
            log,
            presence,
            signals,
            calls,
            stamp,
            missing_secrets: config.missing_secrets(),
            config,
            board,
            overwrites: overwrites.flatten(),
            host,
            tenancy,
            keepers,
            launcher,
            clerk,
            alerts: Alerts::new(home),
            watch,
            metronome: os::Metronome::start(BEAT).map_err(|error| Error::io("start a timer", error))?,
            open_files,
            mode,
            reloaded: Instant::now(),
            leave: false,
            unaccounted: true,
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
            self.heed_signals();
            let sleep = match self.turn(&mut seated) {
                Ok(None) => break Ok(()),
                Ok(Some(sleep)) => sleep,
                Err(error)
                    if !matches!(
                        error.code,
                        Code::BoardBusy | Code::DiskFull | Code::BoardUnavailable | Code::Io
                    ) =>
                {
                    break Err(error);
                }
                Err(_) if self.leave => break Ok(()),
                Err(error) => {
                    self.presence.tried();
                    self.suffer(error)
                }
            };
            if std::mem::take(&mut waiting_parent) {
                os::close_stderr().map_err(|error| Error::io("detach", error))?;
            }
            let sleep = systemd.looped(self.trouble.as_ref(), sleep);
            self.wait(sleep).await;
        };
        systemd.stopping();
        if let Err(error) = &outcome {
            self.presence.failed(error);
        }
        self.farewell(outcome.is_ok(), seated).await;
        outcome.map(|()| began)
    }

    /// Ticks, and returns how long to sleep, or `None` if it is time to go.
    fn turn(&mut self, seated: &mut u32) -> Result<Option<Duration>> {
        self.presence.check()?;
        if self.overwrites.as_mut().is_some_and(Overwrites::happened) && self.board.is_in_place() {
            return Err(self.home.disown_log());
        }
        if !control::is_reachable(self.home) {
            // Commands fall back on signals, so a daemon that cannot have its socket back still works.
            let _ = control::listen(self.home).map(|calls| self.calls = calls);
        }
        let turned = self.step().and_then(|(sleep, now_seated)| {
            *seated = now_seated;
            Ok((!self.is_finished(now_seated)?).then_some(sleep))
        });
        turned.map_err(|error| match error.code {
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
        let next_beat = Instant::now() + BEAT;
        let mut deadline = next_beat - BEAT.saturating_sub(longest);
        if longest.is_zero() {
            return tokio::task::yield_now().await;
        }
        loop {
            tokio::select! {
                biased;
                urgent = self.keepers.hear() => if urgent && self.trouble.is_none() {
                    return;
                } else if !self.keepers.reports.is_empty() && self.trouble.is_none() {
                    deadline = deadline.min(Instant::now() + UNHURRIED);
                },
                _ = self.calls.readable() => return,
                () = self.signals.rung() => return,
                () = self.metronome.beat() => return,
                () = tokio::time::sleep_until(deadline.into()), if deadline < next_beat => return,
            }
        }
    }
}
