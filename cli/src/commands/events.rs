//! `drover events`

use ops::board::{Result, TaskId};

use crate::session::Session;
use crate::session::events;
use ops::client::Poller;

#[derive(clap::Args)]
pub struct Events {
    /// Only the events of this task
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
    /// Only events after this sequence number
    #[arg(long, value_name = "SEQ", default_value_t = 0)]
    since: u64,
    /// Keep printing events as they happen
    #[arg(long, short)]
    follow: bool,
}

impl Events {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.read(|tx| self.task.map(|id| tx.task(id)).transpose())?;
        let mut events = events::Events { after: self.since, task: self.task };
        let mut poller = Poller::new(None);
        loop {
            events.read(session, |session, event| {
                if session.out.json {
                    return session.out.value(&event);
                }
                let worker =
                    event.worker.as_ref().filter(|_| event.task.is_none() || event.data.kind() == "claimed");
                session.out.line(format_args!(
                    "{}{}",
                    event.log_line(),
                    worker.map(|name| format!(" ({name})")).unwrap_or_default()
                ))
            })?;
            if !(self.follow && poller.wait()) {
                return Ok(());
            }
        }
    }
}
