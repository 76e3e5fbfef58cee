//! `drover heartbeat`

use board::{Request, Result};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Heartbeat {
    /// How far the work has got
    note: Option<String>,
}

impl Heartbeat {
    pub fn run(self, session: &mut Session) -> Result<()> {
        let answer = session.write_quietly(&Request::Heartbeat { note: self.note })?;
        if session.worker_is_quiet()? { Ok(()) } else { session.report(&answer) }
    }
}
