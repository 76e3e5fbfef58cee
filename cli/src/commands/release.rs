//! `drover release`

use ops::board::Result;
use ops::operations;

use crate::input::task_options::prose;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Release {
    /// Why, for the next attempt
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    reason: String,
}

impl Release {
    pub fn run(self, session: &mut Session) -> Result<()> {
        crate::session::announce::ending(session, operations::Release { reason: self.reason })
    }
}
