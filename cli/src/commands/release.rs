//! `drover release`

use board::{Request, Result};

use crate::session::Session;

#[derive(clap::Args)]
pub struct Release {
    /// Why, for the next attempt
    reason: String,
}

impl Release {
    pub fn run(self, session: &mut Session) -> Result<()> {
        crate::announce::ending(session, |changed| Request::Release { reason: self.reason, changed })
    }
}
