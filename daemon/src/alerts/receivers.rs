//! Keeping one sender going for each receiver in the settings.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use board::rules::alerts;
use board::{Result, WriteTx};
use home::Home;
use profiles::Config;

use super::sender::{Sender, Shared};

/// How long a cancelled delivery gets to clear up.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);
const LOOK_AGAIN: Duration = Duration::from_millis(5);

/// The daemon's side of the senders. Nothing here waits, but `finish`.
pub struct Alerts {
    shared: Arc<Shared>,
    senders: Vec<Sender>,
    /// The senders have yet to follow a change in the settings.
    outdated: bool,
    /// The tick in hand gave the receivers their cursors.
    adding_cursors: bool,
}

impl Alerts {
    pub fn new(home: &Home) -> Self {
        let shared = Arc::new(Shared::new(home));
        Self { shared, senders: Vec::new(), outdated: true, adding_cursors: false }
    }

    pub fn reconfigured(&mut self) {
        self.outdated = true;
    }

    /// Comes first in a tick, so that a new receiver gets all of that tick's events.
    pub fn add_cursors(&mut self, tx: &WriteTx<'_>) -> Result<()> {
        self.adding_cursors |= self.outdated || self.shared.cursor_missing.swap(false, Ordering::SeqCst);
        if self.adding_cursors { alerts::register_receivers(tx) } else { Ok(()) }
    }

    /// A tick has been committed, with `news` if the board has new events.
    pub fn ticked(&mut self, config: &Config, news: bool) {
        if std::mem::take(&mut self.outdated) {
            self.follow(config);
        }
        if std::mem::take(&mut self.adding_cursors) || news {
            self.senders.iter().for_each(Sender::wake);
        }
    }

    fn follow(&mut self, config: &Config) {
        let receivers = &config.settings.notify;
        self.senders.retain(|sender| {
            let same = receivers.iter().find(|receiver| receiver.subscription.key == sender.key);
            match same {
                Some(receiver) => sender.update(receiver, config.secrets()),
                None => sender.cancel(),
            }
            same.is_some()
        });
        for receiver in receivers {
            if self.senders.iter().any(|sender| sender.key == receiver.subscription.key) {
                continue;
            }
            let name = &receiver.subscription.name;
            match Sender::start(&self.shared, receiver, config.secrets()) {
                Ok(sender) => {
                    let on = receiver.subscription.on.join(", ");
                    let address = board::text::line(&receiver.address.to_string(), 200);
                    tracing::info!("receiver `{name}` ({address}) is told of: {on}");
                    self.senders.push(sender);
                }
                Err(error) => {
                    tracing::error!("cannot start a thread for receiver `{name}`: {error}");
                    self.outdated = true;
                }
            }
        }
    }

    /// Gives each receiver one more try at what it is owed, for at most `grace` and while `keep_waiting`.
    pub fn finish(self, grace: Duration, mut keep_waiting: impl FnMut() -> bool) {
        let all_over = || self.senders.iter().all(Sender::is_over);
        self.senders.iter().for_each(Sender::close);
        sys::wait_until(grace, LOOK_AGAIN, || all_over() || !keep_waiting());
        for sender in self.senders.iter().filter(|sender| !sender.is_over()) {
            let name = sender.name();
            tracing::warn!("receiver `{name}` has not taken all its alerts; the next daemon sends them");
            sender.cancel();
        }
        sys::wait_until(CANCEL_TIMEOUT, LOOK_AGAIN, all_over);
    }
}
