//! `drover send`

use ops::board::{Code, Result, Span};

use crate::input::task_options::prose;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Send {
    /// An agent, a profile or `operator`. With --all, leave it out
    #[arg(value_name = "NAME", allow_hyphen_values = true, value_parser = prose)]
    first: String,
    /// The message
    #[arg(value_name = "TEXT", allow_hyphen_values = true, value_parser = prose)]
    second: Option<String>,
    /// To every enrolled agent
    #[arg(long)]
    all: bool,
    /// How long it waits to be read [default: 24h]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
}

impl Send {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let (to, text) = match (self.all, self.second) {
            (true, None) => (None, self.first),
            (false, Some(text)) => (Some(self.first.parse()?), text),
            (true, Some(_)) | (false, None) => {
                return Code::Usage.fail("give a name and the text, or --all and the text");
            }
        };
        let message = session.perform(ops::operations::Send { to, all: self.all, text, ttl: self.ttl })?;
        if session.worker_is_quiet()? { Ok(()) } else { session.report(&message) }
    }
}
