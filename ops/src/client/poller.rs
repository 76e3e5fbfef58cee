//! Waiting for the board or a log to change.

use std::time::{Duration, Instant};

use board::Span;

const SHORTEST: Duration = Duration::from_millis(2);
const LONGEST: Duration = Duration::from_millis(100);

/// Looks often at first, and less often the longer that nothing happens.
pub struct Poller {
    pause: Duration,
    deadline: Option<Instant>,
}

impl Poller {
    pub fn new(timeout: Option<Span>) -> Self {
        Self { pause: SHORTEST, deadline: timeout.map(|timeout| Instant::now() + Duration::from(timeout)) }
    }

    /// Sleeps until it is time to look again. Returns false if the timeout has passed.
    pub fn wait(&mut self) -> bool {
        let left =
            self.deadline.map_or(LONGEST, |deadline| deadline.saturating_duration_since(Instant::now()));
        std::thread::sleep(self.pause.min(left));
        self.pause = (self.pause * 5 / 4).min(LONGEST);
        !left.is_zero()
    }
}
