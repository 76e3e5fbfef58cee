//! Keeping one sender going for each receiver in the settings.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use board::{Result, Tx};
use home::Home;
use profiles::Config;

use super::sender::{Sender, Shared};

/// How long a courier that has been called off gets to clear up.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// The daemon's side of the routes. Nothing here waits, but `finish`.
pub struct Alerts {
    depot: Arc<Shared>,
    routes: Vec<Sender>,
    /// The routes have yet to follow a change in the settings.
    outdated: bool,
    /// The tick in hand gave the receivers their cursors.
    enlisting: bool,
}

impl Alerts {
    pub fn new(home: &Home) -> Self {
        Self { depot: Arc::new(Shared::new(home)), routes: Vec::new(), outdated: true, enlisting: false }
    }

    pub fn reconfigured(&mut self) {
        self.outdated = true;
    }

    /// Comes first in a tick, so that a new receiver gets all of that tick's events.
    pub fn enlist(&mut self, tx: &Tx<'_>) -> Result<()> {
        self.enlisting |= self.outdated || self.depot.cursor_missing.swap(false, Ordering::SeqCst);
        if self.enlisting { tx.enlist_receivers() } else { Ok(()) }
    }

    /// A tick has been committed, with `news` if the board has new events.
    pub fn ticked(&mut self, config: &Config, news: bool) {
        if std::mem::take(&mut self.outdated) {
            self.follow(config);
        }
        if std::mem::take(&mut self.enlisting) || news {
            self.routes.iter().for_each(Sender::wake);
        }
    }

    fn follow(&mut self, config: &Config) {
        let receivers = &config.settings.notify;
        self.routes.retain(|route| {
            let same = receivers.iter().find(|receiver| receiver.subscription.key == route.key);
            match same {
                Some(receiver) => route.update(receiver, config.secrets()),
                None => route.call_off(),
            }
            same.is_some()
        });
        for receiver in receivers {
            if self.routes.iter().any(|route| route.key == receiver.subscription.key) {
                continue;
            }
            let name = &receiver.subscription.name;
            match Sender::start(&self.depot, receiver, config.secrets()) {
                Ok(route) => {
                    let on = receiver.subscription.on.join(", ");
                    let address = board::text::line(&receiver.address.to_string(), 200);
                    tracing::info!("receiver `{name}` ({address}) is told of: {on}");
                    self.routes.push(route);
                }
                Err(error) => {
                    tracing::error!("cannot start a thread for receiver `{name}`: {error}");
                    self.outdated = true;
                }
            }
        }
    }

    /// Gives each receiver one more try at what it is owed, for at most `grace` and while `patient`.
    pub fn finish(self, grace: Duration, mut patient: impl FnMut() -> bool) {
        let wait = |longest: Duration, go_on: &mut dyn FnMut() -> bool| {
            let deadline = Instant::now() + longest;
            while !self.routes.iter().all(Sender::is_over) && Instant::now() < deadline && go_on() {
                std::thread::sleep(LOOK_AGAIN);
            }
        };
        self.routes.iter().for_each(Sender::close);
        wait(grace, &mut patient);
        for route in self.routes.iter().filter(|route| !route.is_over()) {
            tracing::warn!(
                "receiver `{}` has not taken all its alerts; the next daemon sends them",
                route.name()
            );
            route.call_off();
        }
        wait(CANCEL_TIMEOUT, &mut || true);
    }
}
