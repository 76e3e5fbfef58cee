//! The daemon's loop: wait for something to happen, tick, and carry out the orders.

use std::time::{Duration, Instant};

use board::store::sqlite::{Role, Sqlite};
use board::{Board, Code, Error, Host, Name, Result, Time, What};
use dispatcher::{Disruption, Input, Mode, Orders, Outlook, Report};
use profiles::{Config, Stamp};

use crate::alerts::Alerts;
use crate::clerk::{Clerk, Note};
use crate::control::{self, Call};
use crate::keepers::Keepers;
use crate::launch::Launcher;
use crate::log::Log;
use crate::presence::Presence;
use crate::signals::Signals;
use crate::systemd::Systemd;
use crate::watch::{Reading, Watch};
use crate::{Home, os, surroundings};

/// The longest sleep. It bounds how late a lost poke or an edited profile is noticed.
const BEAT: Duration = Duration::from_millis(1250);
/// News that frees no seat waits this long for company, since each commit costs a sync.
const UNHURRIED: Duration = Duration::from_millis(3);
/// The pause after a tick that failed.
const TRY_AGAIN: Duration = Duration::from_millis(250);
/// How long a daemon that is leaving waits for its idle keepers to go first.
const FAREWELL: Duration = Duration::from_secs(2);
/// How long a daemon that was told to stop goes on sending alerts.
const LAST_ALERTS: Duration = Duration::from_secs(5);
/// The same for one that ran out of work. Nobody is waiting for it, and the next may be a day away.
const LAST_ALERTS_WHEN_IDLE: Duration = Duration::from_secs(15);
/// A board up to this size is checked page by page at start. In a larger one, damage is found when it is read.
const CHECKED_BYTES: u64 = 64 << 20;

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
    let presence = Presence::take(home)?;
    let stamp = Stamp::take(home.path());
    let config = Config::load(home.path());
    if let Some(error) = config.settings_error.as_ref().filter(|_| config.settings_unknown) {
        return Code::InvalidSettings.fail(error);
    }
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
    board: Board,
    host: Host,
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
    /// The workers were stopped while the board could not be written, after this many of the reports.
    abandoned_after: Option<usize>,
}

impl<'a> Supervisor<'a> {
    async fn start(
        home: &'a Home,
        options: Options,
        presence: Presence,
        (stamp, config): (Stamp, Config),
        log: &'a Log,
    ) -> Result<Self> {
        let signals = Signals::install().map_err(|error| Error::io("handle signals", error))?;
        let store = Sqlite::open(&home.database(), Role::Daemon)?;
        if home.database().metadata().is_ok_and(|file| file.len() <= CHECKED_BYTES) {
            store.check()?;
        }
        let mut board =
            Board::new(Box::new(store), surroundings::real(home, config.secrets()), config.fleet());
        logs::create_private_dir(&home.keepers())
            .map_err(|error| Error::io(format_args!("create {}", home.keepers().display()), error))?;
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
        // A board that was restored or made anew knows nothing of the old one's workers.
        keepers.stop_all_but(&seated);
        if !seated.is_empty() {
            tracing::info!(
                "adopting run {}",
                board::text::list(&seated.iter().map(|run| run.id).collect::<Vec<_>>(), 50)
            );
        }
        let clerk = Clerk::start(home, &config, seated.iter().map(|run| run.id.0).collect())?;
        let (host, watch, mode) = (os::host(), Watch::default(), Mode::Dispatch);
        let supervisor = Self {
            home,
            options,
            log,
            presence,
            signals,
            calls,
            stamp,
            config,
            board,
            host,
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
            let sleep = match self.presence.check().and_then(|()| self.step()) {
                Ok((_, now_seated)) if self.is_finished(now_seated)? => {
                    seated = now_seated;
                    break Ok(());
                }
                Ok((sleep, now_seated)) => {
                    seated = now_seated;
                    sleep
                }
                Err(error)
                    if !matches!(
                        error.code,
                        Code::BoardBusy | Code::DiskFull | Code::BoardUnavailable | Code::Io
                    ) =>
                {
                    break Err(error);
                }
                Err(_) if self.leave => break Ok(()),
                Err(error) => self.suffer(error),
            };
            if std::mem::take(&mut waiting_parent) {
                os::close_stderr().map_err(|error| Error::io("detach", error))?;
            }
            let sleep = systemd.looped(self.trouble.as_ref(), sleep);
            self.wait(sleep).await;
        };
        systemd.stopping();
        self.farewell(outcome.is_ok(), seated).await;
        outcome.map(|()| began)
    }

    fn heed_signals(&mut self) {
        if self.signals.terminate.take() {
            self.heed(Call::Leave);
        }
        if self.signals.interrupt.take() {
            // A second Ctrl-C leaves the keepers to finish the stopping.
            self.heed(if self.mode == Mode::Kill { Call::Leave } else { Call::Kill });
        }
        let mut byte = [0];
        while self.calls.try_recv(&mut byte).is_ok() {
            Call::from_byte(byte[0]).into_iter().for_each(|call| self.heed(call));
        }
    }

    fn heed(&mut self, call: Call) {
        let (mode, how) = match call {
            Call::Poke => return,
            Call::Leave => (Mode::Drain, "and leaving the workers running for the next daemon"),
            Call::Drain => (Mode::Drain, "once the workers have finished"),
            Call::Kill => (Mode::Kill, "once the workers have been stopped"),
        };
        if mode > self.mode || (call == Call::Leave && !self.leave) {
            tracing::info!("stopping, {how}");
        }
        self.mode = self.mode.max(mode);
        self.leave |= call == Call::Leave;
    }

    /// The files are looked at before every tick, so a task that is added after an edit never runs on the old profile.
    fn reload(&mut self) {
        let stamp = Stamp::take(self.home.path());
        let asked = self.signals.reload.take() || stamp != self.stamp;
        // An error may be mended outside these files, as by creating a skill.
        if !asked && (self.config.errors.is_empty() || self.reloaded.elapsed() < BEAT / 2) {
            return;
        }
        (self.stamp, self.reloaded) = (stamp, Instant::now());
        let mut config = Config::load(self.home.path());
        if config.settings_unknown {
            (config.settings, config.settings_unknown) = (self.config.settings.clone(), false);
        }
        if !asked && config == self.config {
            return;
        }
        self.board.reconfigure(surroundings::real(self.home, config.secrets()), config.fleet());
        self.log.set_limit(config.settings.logs.line_log_size());
        self.clerk.note(Note::Reconfigured(Box::new(config.clone())));
        self.alerts.reconfigured();
        self.config = config;
        self.announce_config();
    }

    fn announce_config(&self) {
        let names: Vec<&Name> = self.config.profiles.keys().collect();
        tracing::info!(
            "profiles: {}; at most {} workers",
            board::text::list(&names, 100),
            self.config.settings.max_workers
        );
        self.config
            .problems()
            .iter()
            .for_each(|problem| tracing::error!("{}", board::text::line(problem, 2000)));
        // An agent's keys are alternatives, to each other and to a login.
        for profile in self.config.profiles.values().filter(|profile| profile.agent.is_none()) {
            for name in profile
                .secrets
                .iter()
                .filter(|name| std::env::var_os(name).is_none() && !profile.env.contains_key(*name))
            {
                tracing::warn!(
                    "profile `{}` lists the secret {name}, which is not in the daemon's environment",
                    profile.name
                );
            }
        }
        if let Err(error) = self.config.remember(self.home.path()) {
            tracing::warn!("cannot keep a copy of the good profiles: {error}");
        }
    }

    /// One tick and its orders. Returns how long to sleep at most, and how many runs have processes.
    fn step(&mut self) -> Result<(Duration, u32)> {
        self.reload();
        if self.unaccounted {
            let seated = self.board.read(|tx| tx.seated_runs())?;
            self.unaccounted = !self.keepers.account_for(&seated, &self.host.boot);
        }
        let (orders, reading, seq) = self.board.write(|tx| {
            self.alerts.enlist(tx)?;
            // After the time was read: a stop that came before it is then surely seen.
            self.watch.interrupted |= self.signals.continued.take();
            let reading = Reading::at(tx.now);
            let disruption = self.watch.disruption(reading);
            match disruption {
                Some(Disruption::Restart) => tx.tell_fleet(
                    &Name::drover(),
                    None,
                    What::DaemonStarted {
                        pid: std::process::id(),
                        died_after: self.presence.died_after,
                        host: tx.here.map(|_| self.host.name.clone()),
                    },
                )?,
                Some(Disruption::ClockStep(millis)) => tracing::warn!("the clock stepped by {millis} ms"),
                Some(Disruption::Stall | Disruption::Delay(_)) | None => {}
            }
            crate::log_ends::keep(self.home, tx, &self.keepers.reports)?;
            // What came before the stop stands; what the stop caused must cost no task a failure.
            if let Some(reports) = self.abandoned_after {
                dispatcher::record(tx, &self.keepers.reports[..reports])?;
                tx.shut_down()?;
            }
            let input =
                Input { host: &self.host, mode: self.mode, reports: &self.keepers.reports, disruption };
            Ok((dispatcher::tick(tx, &input)?, reading, tx.last_seq()?))
        })?;
        self.abandoned_after = None;
        let flushed = self.carry_out(&orders);
        self.alerts.ticked(&self.config, self.seq != seq);
        if std::mem::replace(&mut self.seq, seq) != seq {
            self.clerk.note(Note::Events);
        }
        if self.trouble.take().is_some() {
            tracing::info!("the board is working again");
        }
        self.presence.ticked(self.mode != Mode::Dispatch);
        let sleep = match orders.wake_at {
            _ if !self.keepers.reports.is_empty() => Duration::ZERO,
            _ if !flushed => UNHURRIED,
            Some(at) => BEAT.min(at.since(Time::now()).into()),
            None => BEAT,
        };
        self.watch.committed(reading, sleep);
        Ok((sleep, orders.seated))
    }

    /// Returns whether the keepers have been sent all of it.
    fn carry_out(&mut self, orders: &Orders) -> bool {
        let (ended, unaccounted) = self.keepers.recorded();
        self.unaccounted |= unaccounted;
        for run in &orders.stop {
            self.unaccounted |= !self.keepers.stop(run.launch());
        }
        orders.clocks.iter().for_each(|run| self.keepers.set_clock(run));
        for start in &orders.start {
            match self.launcher.prepare(&self.config, start) {
                Ok(launch) => self.keepers.start(launch, self.open_files),
                Err(status) => self.keepers.fail(start.run.launch(), status),
            }
        }
        ended.iter().for_each(|launch| self.clerk.note(Note::Finished(launch.run)));
        orders.start.iter().for_each(|start| self.clerk.note(Note::Began(start.run.id)));
        self.keepers.tend(false)
    }

    fn is_finished(&mut self, seated: u32) -> Result<bool> {
        if self.leave || seated > 0 {
            return Ok(self.leave);
        }
        Ok(self.mode != Mode::Dispatch
            || (self.options.until_idle && self.board.read(dispatcher::outlook)? == Outlook::Idle))
    }

    /// A tick failed for a reason that may pass. The keepers' reports are kept for the next.
    fn suffer(&mut self, error: Error) -> Duration {
        if self.trouble.as_ref() != Some(&error) {
            tracing::error!("{error}; the workers carry on, and the daemon keeps trying");
        }
        // A busy board is ordinary. If it lasts, the missing ticks say so.
        if error.code != Code::BoardBusy {
            self.presence.troubled(&error);
            // A commit that reports failure may have happened all the same.
            self.unaccounted = true;
        }
        // Each tells of its worker's latest output, so only the last of each is needed.
        let mut heard = std::collections::BTreeSet::new();
        let later = self.keepers.reports.split_off(self.abandoned_after.unwrap_or(0)).into_iter().rev();
        let kept: Vec<_> = later
            .filter(|(launch, report)| !matches!(report, Report::Output { .. }) || heard.insert(*launch))
            .collect();
        self.keepers.reports.extend(kept.into_iter().rev());
        // It may be a worker that is filling the disk.
        if self.mode == Mode::Kill && self.abandoned_after.is_none() {
            tracing::warn!("stopping the workers now; the daemon exits once it has recorded that");
            self.abandoned_after = Some(self.keepers.reports.len());
            self.keepers.abandon();
        }
        self.trouble = Some(error);
        TRY_AGAIN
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

    /// Sees the idle keepers out, and brings the logs up to date.
    async fn farewell(mut self, orderly: bool, seated: u32) {
        let grace = if self.mode == Mode::Dispatch && orderly { LAST_ALERTS_WHEN_IDLE } else { LAST_ALERTS };
        self.mode = self.mode.max(Mode::Drain);
        let deadline = Instant::now() + FAREWELL;
        while orderly && Instant::now() < deadline && (!self.keepers.tend(true) || self.keepers.any_leaving())
        {
            let _ = tokio::time::timeout(UNHURRIED, self.keepers.hear()).await;
            if self.keepers.reports.is_empty() {
                self.keepers.recorded();
            } else if self.step().is_err() {
                break;
            }
        }
        if orderly {
            let _ = self.board.write(|tx| {
                tx.tell_fleet(
                    &Name::drover(),
                    None,
                    What::DaemonStopped {
                        left_running: seated,
                        host: tx.here.map(|_| self.host.name.clone()),
                    },
                )
            });
        }
        self.alerts.finish(grace, || {
            if orderly {
                self.presence.ticked(true);
            }
            !(self.signals.terminate.take() || self.signals.interrupt.take())
        });
        if orderly {
            self.presence.stopped();
            tracing::info!("stopped, with {} still running", board::text::count(seated, "worker"));
        }
        self.clerk.finish();
    }
}
