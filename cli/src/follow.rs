//! Waiting for the board or a log to change.

use std::time::{Duration, Instant};

use board::store::EventQuery;
use board::{Event, Result, Span, TaskId};

use crate::session::Session;

const SHORTEST: Duration = Duration::from_millis(2);
const LONGEST: Duration = Duration::from_millis(100);
const PAGE: usize = 2000;

/// Looks often at first, and less often the longer that nothing happens.
pub struct Pace {
    pause: Duration,
    deadline: Option<Instant>,
}

impl Pace {
    pub fn new(timeout: Option<Span>) -> Self {
        Self { pause: SHORTEST, deadline: timeout.map(|timeout| Instant::now() + Duration::from(timeout)) }
    }

    /// Sleeps until it is time to look again. Returns false if the timeout has passed.
    pub fn rest(&mut self) -> bool {
        let left =
            self.deadline.map_or(LONGEST, |deadline| deadline.saturating_duration_since(Instant::now()));
        std::thread::sleep(self.pause.min(left));
        self.pause = (self.pause * 5 / 4).min(LONGEST);
        !left.is_zero()
    }
}

/// A place in the board's events. No transaction stays open between pages, so a reader that is
/// slow or stopped holds nothing up.
pub struct Events {
    pub after: u64,
    pub task: Option<TaskId>,
}

impl Events {
    /// Gives each event that is new to `take`.
    pub fn read(
        &mut self,
        session: &mut Session,
        mut take: impl FnMut(&mut Session, Event) -> Result<()>,
    ) -> Result<()> {
        loop {
            let page = session
                .read(|tx| tx.events(&EventQuery { after: self.after, task: self.task, limit: PAGE }))?;
            let last_page = page.len() < PAGE;
            for event in page {
                self.after = event.seq;
                take(session, event)?;
            }
            if last_page {
                return session.out.flush();
            }
        }
    }
}
