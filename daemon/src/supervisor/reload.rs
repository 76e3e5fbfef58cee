//! Taking up edited settings and profiles.

use std::time::Instant;

use board::{Name, text};
use sys::Signal;

use super::event_loop::{LONGEST_SLEEP, Supervisor};
use crate::housekeeping::Notice;

impl Supervisor<'_> {
    /// The files are looked at before every tick, so a task that is added after an edit never runs on the old profile.
    pub fn reload(&mut self) {
        let asked = self.signals.take(Signal::SIGHUP) | self.config_watch.take_change(self.home.path());
        // An error may be mended outside these files, as by creating a skill.
        if !asked && (self.config.errors.is_empty() || self.reloaded.elapsed() < LONGEST_SLEEP / 2) {
            return;
        }
        self.reloaded = Instant::now();
        let mut config = self.home.config();
        if config.settings_unknown {
            (config.settings, config.settings_unknown) = (self.config.settings.clone(), false);
        }
        if !asked && config == self.config {
            return;
        }
        self.board.reconfigure(
            home::rule_context(self.home, home::known_secrets(self.home, &config)),
            config.fleet(),
        );
        self.log.set_limit(config.settings.logs.line_log_size());
        self.housekeeper.notify(Notice::Reconfigured(Box::new(config.clone())));
        self.alerts.reconfigured();
        self.watchlist = None;
        self.relay.iter().for_each(|relay| relay.reconfigure(&config));
        self.lease.iter_mut().for_each(|lease| lease.reconfigure(&config));
        self.host.name = home::host(&config).name;
        let boards = [&config, &self.config].map(|config| config.settings.board.as_ref());
        let [new, old] = boards.map(|url| stores::postgres::Address::parse(url?.reveal()).ok());
        if new != old {
            tracing::warn!(
                "`board` has changed in drover.toml; this daemon keeps to its board until it is restarted"
            );
        }
        (self.missing_secrets, self.config) = (config.missing_secrets(), config);
        self.announce_config();
    }

    pub fn announce_config(&self) {
        let names: Vec<&Name> = self.config.profiles.keys().collect();
        let (names, most) = (text::list(&names, 100), self.config.settings.max_workers);
        tracing::info!("profiles: {names}; at most {most} workers");
        for problem in self.home.problems(&self.config) {
            tracing::error!("{}", text::line(&problem, 2000));
        }
        for (profile, reason) in &self.missing_secrets {
            tracing::warn!("profile `{profile}` is held: {reason}");
        }
        if let Err(error) = self.config.remember(self.home.path()) {
            tracing::warn!("cannot keep a copy of the good profiles: {error}");
        }
    }
}
