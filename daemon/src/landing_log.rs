//! The log that the merge queues and the forges' watchers share.

use board::{Time, text};
use home::Home;
use logs::{LineWriter, Secrets};
use profiles::Config;

pub struct LandingLog {
    pub writer: LineWriter,
    /// What starts each line: a target, or a profile.
    pub label: String,
    pub secrets: Secrets,
}

impl LandingLog {
    pub fn new(home: &Home, config: &Config, secrets: Secrets) -> Self {
        let writer = LineWriter { path: home.landing_log(), limit: config.settings.logs.line_log_size() };
        Self { writer, label: String::new(), secrets }
    }

    /// A log that cannot be written stops nothing.
    pub fn say(&self, line: &str) {
        let line = format!("{} {}: {}\n", Time::now(), self.label, text::printable(&self.secrets.mask(line)));
        let _ = self.writer.append(line.as_bytes());
    }
}
