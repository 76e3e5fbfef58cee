//! `drover release`

use ops::board::Result;
use ops::operations;

use crate::session::Session;
use crate::task_options::prose;

#[derive(clap::Args)]
pub struct Release {
    /// Why, for the next attempt
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    reason: String,
}

impl Release {
    pub fn run(self, session: &mut Session) -> Result<()> {
        crate::announce::ending(session, operations::Release { reason: self.reason })
    }
}
