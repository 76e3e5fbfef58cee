//! `drover report`

use daemon::Announcement;
use ops::board::{Code, Name, Result};
use ops::input::Since;
use ops::operations::MorningReport;

use super::notify;
use crate::print::report;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Report {
    /// From this time, or for the last DURATION [default: 12h]
    #[arg(long, value_name = "TIME|DURATION", value_parser = |given: &str| Since::try_from(given.to_owned()))]
    since: Option<Since>,
    /// Write it in Markdown, with longer lists
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    /// Send it to this receiver as well. Exit with 1 if it is not taken
    #[arg(long, value_name = "NAME")]
    notify: Option<Name>,
}

impl Report {
    pub fn run(self, session: &mut Session) -> Result<()> {
        // A schedule's command is a run, and is the operator's own.
        if self.notify.is_some()
            && !session.own_run()?.is_some_and(|run| run.limits.shell && run.state.is_live())
        {
            session.require_operator("send a report")?;
        }
        let receivers =
            self.notify.as_ref().map(|name| notify::receivers(session, Some(name))).transpose()?;
        let found = session.perform(MorningReport { since: self.since })?;
        let text = if self.markdown { report::markdown(&found) } else { report::plain(&found) };
        session.out.either(&found, &text)?;
        for receiver in receivers.iter().flatten() {
            let what = Announcement { kind: "report", data: serde_json::json!(found), text: text.clone() };
            if let Some(error) = notify::send(session, receiver, what)? {
                let name = &receiver.subscription.name;
                return Code::AlertUndelivered.fail(format!("the report did not reach {name}: {error}"));
            }
        }
        Ok(())
    }
}
