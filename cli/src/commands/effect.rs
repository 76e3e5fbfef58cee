//! `drover effect`

use ops::board::{Result, TaskId};
use ops::operations;

use crate::session::Session;

#[derive(clap::Args)]
pub struct Effect {
    /// The task
    id: TaskId,
    /// The name that was given to `once`
    name: String,
    /// It did happen, so it is never tried again
    #[arg(long, required_unless_present = "did_not_happen", conflicts_with = "did_not_happen")]
    happened: bool,
    /// It did not happen, so the next run tries it
    #[arg(long)]
    did_not_happen: bool,
}

impl Effect {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::SettleEffect {
            task: self.id,
            name: self.name,
            happened: self.happened,
        })
    }
}
