//! `drover resolve`

use ops::board::{CommentId, Result};
use ops::operations;

use crate::input::task_options::prose;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Resolve {
    /// The review note
    comment: CommentId,
    /// What was done about it
    #[arg(allow_hyphen_values = true, value_parser = prose)]
    text: String,
}

impl Resolve {
    pub fn run(self, session: &mut Session) -> Result<()> {
        session.perform_and_report(operations::Resolve { comment: self.comment, text: self.text })
    }
}
