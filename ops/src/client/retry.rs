//! How long a run waits for a board that cannot be written just now. Giving up would cost its work.

use std::time::{Duration, Instant};

use board::{Code, Error};
use home::Home;

/// Long enough for a person to answer an alert, and shorter than the usual lease.
const LONGEST: Duration = Duration::from_secs(600);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The tries of one write.
pub struct Retry {
    began: Instant,
}

impl Retry {
    pub fn begin() -> Self {
        Self { began: Instant::now() }
    }

    /// How long to pause before another try, unless `error` is final or the time is up. Each of these
    /// errors means that nothing was changed.
    pub fn pause_after(&self, error: &Error, home: &Home) -> Option<Duration> {
        // SQLite has no words of its own for a file that it cannot make, or a sync that found no room.
        let no_room = || {
            home.shared_address(&home.config()).is_ok_and(|shared| shared.is_none())
                && sys::free_space(home.path()).is_some_and(|room| room.bytes == 0 || room.files == Some(0))
        };
        let may_pass = matches!(error.code, Code::DiskFull | Code::BoardBusy)
            || (error.code == Code::BoardUnavailable && no_room());
        let waited = self.began.elapsed();
        (may_pass && waited < LONGEST).then(|| (waited / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE))
    }
}
