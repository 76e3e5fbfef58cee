//! `drover submit`

use board::{Request, Result, limits};

use crate::session::Session;
use crate::task_options::text_or_stdin;

#[derive(clap::Args)]
pub struct Submit {
    /// What was done, for people and for the tasks that come after it; `-` reads stdin
    summary: Option<String>,
}

impl Submit {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let summary = self.summary.map(|summary| text_or_stdin(summary, limits::SUMMARY)).transpose()?;
        session.decide(&Request::Submit { summary })
    }
}
