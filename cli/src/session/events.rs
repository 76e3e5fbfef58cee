//! Following the board's events.

use ops::board::store::EventQuery;
use ops::board::{Event, Result, TaskId};

use crate::session::Session;

const PAGE: usize = 2000;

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
